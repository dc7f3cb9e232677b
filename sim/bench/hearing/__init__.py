"""Measures how many short answers become turns on a noisy telephone call."""
