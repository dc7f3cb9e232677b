"""Training of the network that decides whether a second talker is speaking."""
