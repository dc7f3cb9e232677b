"""Run an LLM's tool calls once, after the turn has ended, with values that the caller said."""
