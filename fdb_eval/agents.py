"""The agents under test. All use the same models, tools, prompt and tool step limit."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from livekit.agents import Agent, AgentSession, RunContext, TurnHandlingOptions, inference, llm
from livekit.agents.voice.io import AudioInput, AudioOutput
from pydantic import ValidationError

from voice.hearing import Utterance
from voice.parts import Parts
from voice.tools.agent import ToolAgent
from voice.tools.bridge import build_session_tool
from voice.tools.realtime import RealtimeToolAgent
from voice.tools.runner import ToolRunner
from voice.tools.tool import Tool
from voice.turns.listener import Turn
from voice.turns.settings import TurnSettings

INSTRUCTIONS = (
    "You are a voice assistant that gets things done with tools. The user's words are speech: "
    "ignore hesitations, and where they correct themselves, use only what they said last. Do "
    "everything they ask, in order, without asking for confirmation or for optional details. "
    "Where a step needs an earlier result, use that result. Then give the outcome in a sentence."
)
MAX_TOOL_STEPS = 5

type AudioIO = tuple[AudioInput, AudioOutput] | None


@dataclass(frozen=True)
class AgentUnderTest:
    session: AgentSession[None]
    send_text: Callable[[str], object]
    is_busy: Callable[[], bool] = lambda: False
    """Whether the agent has pending work that the session's state does not show."""
    runner: ToolRunner | None = None


@asynccontextmanager
async def start_core_agent(
    parts: Parts, tools: Sequence[Tool], audio: AudioIO
) -> AsyncIterator[AgentUnderTest]:
    agent = ToolAgent(parts, TurnSettings.load(), instructions=INSTRUCTIONS, tools=tools)
    session = await agent.start(audio=audio, max_tool_steps=MAX_TOOL_STEPS)
    try:
        yield AgentUnderTest(
            session,
            lambda text: agent.answer(Turn(Utterance.typed(text))),
            lambda: agent.is_busy,
            agent.runner,
        )
    finally:
        await agent.stop()


@asynccontextmanager
async def start_stock_agent(
    parts: Parts, tools: Sequence[Tool], audio: AudioIO
) -> AsyncIterator[AgentUnderTest]:
    """Use the SDK's defaults, but pin local models wherever it could select LiveKit Cloud."""
    assert parts.llm
    session = AgentSession[None](
        stt=parts.stt,
        llm=parts.llm,
        tts=parts.tts,
        turn_handling=TurnHandlingOptions(
            turn_detection=inference.TurnDetector(version="v1-mini"), interruption={"mode": "vad"}
        ),
        max_tool_steps=MAX_TOOL_STEPS,
    )
    async with _run_session(session, _create_stock_agent(tools), audio):
        yield AgentUnderTest(session, lambda text: session.generate_reply(user_input=text))


@asynccontextmanager
async def start_realtime_agent(
    model: llm.RealtimeModel, parts: Parts, tools: Sequence[Tool], audio: AudioIO, *, is_stock: bool
) -> AsyncIterator[AgentUnderTest]:
    session = AgentSession[None](
        llm=model,
        tts=parts.tts,
        vad=inference.VAD(model="silero"),
        turn_handling={"turn_detection": "realtime_llm", "interruption": {"mode": "vad"}},
        max_tool_steps=MAX_TOOL_STEPS,
    )
    tool_agent = None if is_stock else RealtimeToolAgent(instructions=INSTRUCTIONS, tools=tools)
    try:
        async with _run_session(session, tool_agent or _create_stock_agent(tools), audio):
            yield AgentUnderTest(
                session,
                lambda text: session.generate_reply(user_input=text),
                lambda: bool(tool_agent and tool_agent.runner.is_busy),
                tool_agent.runner if tool_agent else None,
            )
    finally:
        await model.aclose()


@asynccontextmanager
async def _run_session(
    session: AgentSession[None], agent: Agent, audio: AudioIO
) -> AsyncIterator[None]:
    if audio:
        session.input.audio, session.output.audio = audio
    try:
        await session.start(agent, session_host=False, record=False)
        yield
    finally:
        await session.aclose()


def _create_stock_agent(tools: Sequence[Tool]) -> Agent:
    async def run_tool(tool: Tool, arguments: dict[str, Any], context: RunContext[Any]) -> Any:
        # Same as `function_tool`: validate the arguments, and return any error to the model.
        try:
            validated = tool.validate(arguments)
        except ValidationError as error:
            raise llm.ToolError(f"Error parsing arguments for `{tool.name}`: {error}") from None
        return await tool.function(**validated)

    return Agent(
        instructions=INSTRUCTIONS, tools=[build_session_tool(tool, run_tool) for tool in tools]
    )
