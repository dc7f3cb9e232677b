"""Calls over the server's WebSocket."""
