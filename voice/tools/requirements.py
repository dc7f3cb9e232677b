"""Check a tool agent's requirements. Imports no SDK, so that a command can fail fast."""

from voice.errors import UserError


def require_llm[T](model: T | None) -> T:
    """Return `model`, an LLM or the setting that selects one. Raise `UserError` if it is None."""
    if model is None:
        raise UserError(
            "No LLM is configured: set OPENAI_API_KEY, or for any OpenAI-compatible server "
            "ROADSIDE_LLM=MODEL@URL"
        )
    return model
