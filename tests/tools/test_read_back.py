"""The audio gate on a tool, through the real session."""

import pytest

from tests.support.fakes import NOISY, QUIET, FakeScorer, FakeSTT, ToneTTS
from tests.support.tool_model import ToolModel, connect, wait_until
from voice.hearing import Utterance
from voice.parts import Parts
from voice.tools.agent import ToolAgent
from voice.tools.tool import Identifier, Tool
from voice.turns.listener import Turn
from voice.turns.settings import TurnSettings


def make_locker_agent(score, gate=None):
    opened = []

    async def open_locker(code: Identifier) -> str:
        opened.append(code)
        return "open"

    model = ToolModel(lambda text: [("open_locker", {"code": "k 42"})] if "K42" in text else [])
    parts = Parts(FakeSTT(), ToneTTS(word_s=0.005), FakeScorer(score), model)
    tools = [Tool(open_locker, gate=gate)]
    return ToolAgent(parts, TurnSettings(), instructions="", tools=tools, hold_s=0), opened


async def request_locker(client):
    await client.pause(5.5)
    await client.say("Open locker K four two please.")
    await client.agent.finished()


@pytest.mark.parametrize(
    ("score", "gate", "doubts"), [(QUIET, None, ()), (NOISY, "record", ("noisy audio",))]
)
async def test_clean_audio_or_record_policy_runs_without_read_back(score, gate, doubts):
    agent, opened = make_locker_agent(score, gate)
    async with connect(agent) as client:
        await request_locker(client)
    assert opened == ["K42"]
    assert agent.runner.calls[0].doubts == doubts


@pytest.mark.parametrize(("answer", "expected"), [("Yes, that's right.", ["K42"]), ("No.", [])])
async def test_change_in_noise_runs_only_after_yes(answer, expected):
    agent, opened = make_locker_agent(NOISY)
    async with connect(agent) as client:
        await request_locker(client)
        assert opened == []
        assert "K as in kilo" in " ".join(agent.parts.tts.texts)
        await client.pause(1)
        await client.say(answer, word_s=0.4)
        await agent.finished()
    assert opened == expected


async def test_yes_that_interrupts_values_repeats_read_back():
    agent, opened = make_locker_agent(NOISY)
    agent.parts.tts.word_s = 5
    async with connect(agent):
        agent.answer(Turn(Utterance.typed("Open locker K42.")))
        await wait_until(lambda: agent.session.agent_state == "speaking")
        agent.parts.tts.word_s = 0.005
        agent.answer(Turn(Utterance.typed("Yes.")))
        await agent.finished()
        assert opened == []
        assert agent.runner.read_back.was_played_by()
        agent.answer(Turn(Utterance.typed("Yes.")))
        await agent.finished()
    assert opened == ["K42"]
