"""Remote models: Deepgram, Cartesia, OpenAI and OpenAI-compatible servers.

LiveKit's plugins register themselves on import, which must happen on the main thread.
"""
