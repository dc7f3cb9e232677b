"""The roadside policy on the form engine: safety, requests, the job and the handover."""

from dispatch.dialogue.policy import Dialogue

__all__ = ["Dialogue"]
