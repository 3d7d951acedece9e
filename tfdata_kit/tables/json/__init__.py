"""JSON lines: an object for each row."""
