"""The audio gate for a stock LiveKit `AgentSession`."""

from voice.stock.agent import GatedAgent

__all__ = ["GatedAgent"]
