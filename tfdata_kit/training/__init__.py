"""Feeding models."""
