"""A running call: its session, its persistence and its factory."""
