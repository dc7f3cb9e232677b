"""Parses locations."""
