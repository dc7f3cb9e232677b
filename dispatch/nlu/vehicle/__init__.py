"""Parses vehicles."""
