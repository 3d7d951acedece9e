"""Finds the layout of CSV text, and cuts it into cells."""
