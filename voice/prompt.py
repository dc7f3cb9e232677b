from dataclasses import dataclass


@dataclass(frozen=True)
class Prompt:
    """A sentence or two of plain text for the agent to say."""

    text: str
    """Enclose a Spanish sentence in "¿…?" or "¡…!", or the local voice reads it as English."""
    is_cacheable: bool = True
    """`text` holds no caller's data, so its audio may be reused in other calls."""
