"""The form engine: collects fields by voice, and verifies them before an action."""
