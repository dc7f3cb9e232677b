"""The scorer benchmark."""
