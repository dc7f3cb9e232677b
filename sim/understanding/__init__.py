"""Trains the model that reads turns."""
