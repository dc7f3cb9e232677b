"""The LiveKit worker: browser and phone calls that arrive in rooms."""
