"""The datasets, with Monolith's arguments."""
