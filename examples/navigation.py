"""An in-car navigation agent, which shows how to run your own tools on `ToolAgent`.

    OPENAI_API_KEY=... python examples/navigation.py "To the mall," "no wait, the office."

Each argument is a typed turn. To talk to it, give `agent.start` a `room` or an `audio` pair.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime

from voice.errors import UserError
from voice.hearing import Utterance
from voice.parts import Models, Parts
from voice.settings import VoiceSettings
from voice.tools.agent import ToolAgent
from voice.tools.tool import Call, Tool
from voice.turns.listener import Turn
from voice.turns.settings import TurnSettings


class Car:
    """A fake head unit, which takes `planning_s` to plan a route."""

    def __init__(self, planning_s: float = 1.5) -> None:
        self.route: str | None = None
        self._previous_route: str | None = None
        self._planning_s = planning_s

    async def navigate_to(self, destination: str) -> str:
        """Start guidance to a place, in place of any current route."""
        self._previous_route, self.route = self.route, destination
        await asyncio.sleep(self._planning_s)
        return f"Guiding to {destination}."

    async def cancel_navigation(self) -> str:
        """Stop guidance."""
        self._previous_route, self.route = self.route, None
        return "Guidance is off."

    async def get_eta(self) -> str:
        """Get the time left on the current route."""
        return f"{len(self.route) + 5} minutes to {self.route}." if self.route else "No route."

    async def restore_route(self, call: Call) -> None:
        if self.route == call.arguments.get("destination"):
            self.route = self._previous_route


def navigator(car: Car, parts: Parts, audit: Callable[[str], object]) -> ToolAgent:
    def record_call(call: Call) -> None:
        entry = {"tool": call.tool.name, "arguments": call.arguments, "state": call.state}
        audit(json.dumps({"at": datetime.now(UTC).isoformat(), **entry, "doubts": call.doubts}))

    return ToolAgent(
        parts,
        TurnSettings.load(),
        instructions="You are a car's navigation assistant. Use the tools, and reply briefly.",
        tools=[
            # A wrong route is cheap to correct, so doubtful audio is recorded and not read back.
            Tool(car.navigate_to, undo=car.restore_route, gate="record"),
            Tool(car.cancel_navigation, undo=car.restore_route, gate="record"),
            Tool(car.get_eta, changes=False, fresh_s=0),
        ],
        on_call=record_call,
    )


async def main(turns: list[str]) -> None:
    async with Models.load(VoiceSettings.load()).for_call() as parts:
        car = Car()
        agent = navigator(car, parts, audit=print)
        await agent.start()
        for text in turns:
            agent.answer(Turn(Utterance.typed(text)))
            await agent.finished()
        await agent.stop()
        print(f"Route: {car.route}")


if __name__ == "__main__":
    try:
        asyncio.run(main(sys.argv[1:]))
    except UserError as error:
        sys.exit(f"error: {error}")
