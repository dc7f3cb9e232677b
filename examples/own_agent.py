"""The audio gate in a stock LiveKit session: `await session.start(TowAgent(scorer, book), ...)`.

An address that was heard badly, or that the LLM invented, is read back before `send_truck` runs,
and a repeated call books one truck. See docs/tools.md.
"""

from collections.abc import Callable

from health.scorer import Scorer
from voice.stock import GatedAgent
from voice.tools.tool import Tool


class TowAgent(GatedAgent):
    def __init__(self, scorer: Scorer, book: Callable[[str], None]) -> None:
        super().__init__(
            scorer,
            instructions="Ask for the caller's address, then call send_truck.",
            tools=[Tool(self.send_truck)],
        )
        self.book = book

    async def send_truck(self, address: str) -> str:
        """Send a tow truck to the caller's address."""
        self.book(address)
        return "The truck is booked."
