"""Trains the built-in scorer: `python -m sim.training`."""
