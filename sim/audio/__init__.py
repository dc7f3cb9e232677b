"""Recordings, synthetic noise and the channel that mixes them."""
