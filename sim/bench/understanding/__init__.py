"""Scores single turns of text through the real dialogue."""
