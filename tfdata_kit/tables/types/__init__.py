"""Gives each column one type, whatever format its cells came from."""
