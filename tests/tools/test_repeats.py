"""Further calls of one changing tool, through `ToolRunner` on cleanly heard words."""

import pytest

from tests.tools.clean_turns import add_turn
from voice.tools.repeats import REPEAT_DOUBT
from voice.tools.runner import ToolRunner
from voice.tools.tool import Tool


async def send_truck(address: str, town: str | None = None, is_urgent: bool = False):
    return {"booked_for": "Elm St 12"}


async def add_item(item: str, quantity: int = 1):
    pass


async def switch(device: str, is_on: bool):
    pass


async def find_items():
    return ["PR100", "PR200"]


async def run_steps(function, *steps):
    """A string is a caller's turn, and a dict is a call of `function`. Return the calls."""
    runner = ToolRunner([Tool(function), Tool(find_items, changes=False)], hold_s=0)
    await runner.call("find_items", {})
    for step in steps:
        if isinstance(step, str):
            add_turn(runner, step)
        else:
            await runner.call(function.__name__, step)
    return runner.calls[1:]


@pytest.mark.parametrize(
    "turns",
    [
        [],
        ["Thanks, how long will it be?"],
        ["So that's 12 Elm Street in Reston."],
        ["You know Elm Street? It's 12 Elm."],
    ],
)
@pytest.mark.parametrize(
    "arguments",
    [
        {"address": "12 Elm Street, Reston"},
        {"address": "12 Elm"},
        {"address": "12 Elm St"},
        {"address": "Elm Street, Reston"},
        {"address": "Elm St 12"},
        {"address": "12 Elm Street", "town": "Reston"},
    ],
)
async def test_varied_repeat_of_change_is_read_back(turns, arguments):
    first, second = await run_steps(
        send_truck,
        "I'm at 12 Elm Street in Reston.",
        {"address": "12 Elm Street"},
        *turns,
        arguments,
    )
    assert (first.state, second.state) == ("done", "read_back")
    assert REPEAT_DOUBT in second.doubts


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Please hurry.", {"address": "12 Elm Street", "is_urgent": True}),
        ("No wait, I forgot my keys.", {"address": "12 Elm"}),
    ],
)
async def test_change_that_is_still_in_effect_is_not_rerun_with_old_words(text, arguments):
    _, second = await run_steps(
        send_truck, "I'm at 12 Elm Street.", {"address": "12 Elm Street"}, text, arguments
    )
    assert (second.state, second.doubts) == ("read_back", (REPEAT_DOUBT,))


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        (add_item, ["Add two apples and three pears.",
                    {"item": "apples", "quantity": 2}, {"item": "pears", "quantity": 3}]),
        (add_item, ["Add two apples and two pears.",
                    {"item": "apples", "quantity": 2}, {"item": "pears", "quantity": 2}]),
        (add_item, ["Add two apples.", {"item": "apples", "quantity": 2},
                    "And three more.", {"item": "apples", "quantity": 3}]),
        (add_item, ["Add two of each.",
                    {"item": "PR100", "quantity": 2}, {"item": "PR200", "quantity": 2}]),
        (send_truck, ["Trucks to 12 Elm Street and 14 Elm Street, in Reston.",
                      {"address": "12 Elm Street", "town": "Reston"},
                      {"address": "14 Elm Street", "town": "Reston"}]),
        (switch, ["Heater on.", {"device": "heater", "is_on": True},
                  "Now turn the heater off.", {"device": "heater", "is_on": False}]),
    ],
)  # fmt: skip
async def test_separate_requests_run_without_read_back(function, steps):
    assert [call.state for call in await run_steps(function, *steps)] == ["done", "done"]


async def test_requested_repeat_runs_after_yes():
    runner = ToolRunner([Tool(add_item)], hold_s=0)
    for text in ("Add apples.", "Do it again.", "Yes."):
        add_turn(runner, text)
        await runner.call("add_item", {"item": "apples"})
        if runner.read_back:
            runner.read_back.played_s = 0.0
    assert [call.state for call in runner.calls] == ["done", "read_back", "done"]
