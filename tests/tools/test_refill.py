"""A pharmacy refill tool through the real `ToolAgent` session, with a scripted LLM."""

import datetime
from contextlib import asynccontextmanager
from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import Field

from tests.support.fakes import NOISY, QUIET, FakeScorer, FakeSTT, ToneTTS
from tests.support.tool_model import ToolModel, connect
from voice.forms.read_back import LEAD_IN, QUESTION
from voice.parts import Parts
from voice.tools.agent import ToolAgent
from voice.tools.tool import Date, Identifier, Tool
from voice.turns.settings import TurnSettings

type PrescriptionNumber = Annotated[Identifier, Field(pattern=r"^\d{7}$")]

BIRTH_DATE = datetime.date(1961, 3, 4)


@asynccontextmanager
async def start_call(annotation, score=QUIET):
    """`say(text, *values)` speaks a turn, after which the LLM calls the tool with each value."""
    executed, proposals = [], []

    async def refill(value):
        executed.append(value)

    refill.__annotations__ = {"value": annotation}
    model = ToolModel(lambda text: [("refill", {"value": value}) for value in proposals])
    parts = Parts(FakeSTT(), ToneTTS(word_s=0.005), FakeScorer(score), model)
    agent = ToolAgent(parts, TurnSettings(), instructions="", tools=[Tool(refill)], hold_s=0)

    async def say(text, *values):
        """Return the agent's reply."""
        proposals[:] = values
        await client.pause(1)
        text_count = len(parts.tts.texts)
        await client.say(text, word_s=0.4)
        await agent.finished()
        return " ".join(parts.tts.texts[text_count:])

    async with connect(agent) as client:
        await client.pause(5)
        yield SimpleNamespace(say=say, executed=executed, calls=agent.runner.calls)


async def test_corrected_code_is_read_back_and_old_code_never_runs():
    async with start_call(Identifier) as call:
        await call.say("4471902")
        reply = await call.say("sorry, it ends in three, not two", "4471902", "4471903")
        assert call.calls[0].output == 'Not run: the user took back "4471902" and said "4471903".'
        assert reply.startswith(LEAD_IN.text) and reply.endswith(QUESTION.text)
        assert "four four seven one, nine zero three" in reply
        assert call.executed == []
        await call.say("Yes, that's right.")
    assert call.executed == ["4471903"]


async def test_substituted_code_never_runs_without_yes():
    async with start_call(Identifier) as call:
        reply = await call.say("It is 4471902 plus one", "4471903")
        assert "nine zero two" in reply
        await call.say("No, that's wrong.", "4471902")
    assert [proposed.state for proposed in call.calls] == ["read_back", "read_back"]
    assert call.executed == []


@pytest.mark.parametrize(
    ("annotation", "proposal", "expected"),
    [(Date, "1961-03-04", "March 4, 1961"), (datetime.date, "March fourth, sixty-one", BIRTH_DATE)],
)
async def test_date_keeps_two_digit_year(annotation, proposal, expected):
    async with start_call(annotation) as call:
        await call.say("March fourth, sixty-one", proposal)
    assert call.executed == [expected]


async def test_calendar_date_is_read_back_in_words_and_runs_after_yes():
    async with start_call(datetime.date, NOISY) as call:
        reply = await call.say("March fourth, sixty-one", "1961-03-04")
        assert "March fourth, nineteen sixty-one" in reply
        await call.say("Yes, that's right.")
    assert call.executed == [BIRTH_DATE]


async def test_phone_number_dictated_with_oh_runs():
    async with start_call(Identifier) as call:
        await call.say("two oh two five five five oh one four seven", "2025550147")
    assert call.executed == ["2025550147"]


async def test_constrained_identifier_is_grounded_and_read_back_by_digit():
    async with start_call(PrescriptionNumber, NOISY) as call:
        await call.say("Refill my usual one", "1234567")
        assert call.calls[0].state == "refused"
        reply = await call.say("It is 4471902", "4471902")
    assert "four four seven one, nine zero two" in reply
    assert call.executed == []
