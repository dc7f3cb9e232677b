"""Start-up requests that check a remote model's key, name, voice and shutdown date."""

import asyncio
from contextlib import aclosing, suppress
from datetime import date, datetime

import numpy as np
from livekit.agents import APIConnectOptions, llm

from health.scores import SAMPLE_RATE
from voice.pipe import to_frame
from voice.settings import RemoteModel
from voice.vendors.plugins import create_openai_client, open_llm, open_stt, open_tts

_TIMEOUT_S = 10.0
_NO_RETRY = APIConnectOptions(max_retry=0, timeout=_TIMEOUT_S)


async def probe_model(remote: RemoteModel, voice: str | None) -> None:
    """Send a minimal request as a call would. Raise the plugin's error, or `TimeoutError`."""
    async with asyncio.timeout(_TIMEOUT_S):
        match remote.stage:
            case "stt":
                await _probe_stt(remote)
            case "llm":
                chat = llm.ChatContext.empty()
                chat.add_message(role="user", content="Reply with the word OK.")
                async with open_llm(remote) as model:
                    # A server may support chat but reject tools, which every call requires.
                    await model.chat(
                        chat_ctx=chat, tools=[_unused_tool], conn_options=_NO_RETRY
                    ).collect()
            case "tts":
                async with (
                    open_tts(remote, voice) as engine,
                    engine.synthesize("OK.", conn_options=_NO_RETRY) as speech,
                ):
                    await speech.collect()


async def fetch_shutdown_date(remote: RemoteModel) -> date | None:
    """Return the model's `shutdown_date` from `GET /models`, or `None` if the server gives none."""
    if not remote.uses_openai_protocol:
        return None
    # A compatible server may lack the endpoint or return any body, and a restricted key may be
    # denied access to it. None of these affects a call.
    with suppress(Exception):
        async with asyncio.timeout(_TIMEOUT_S), create_openai_client(remote) as client:
            for model in (await client.models.list()).data:
                if model.id == remote.model and model.shutdown_date:
                    return datetime.fromisoformat(model.shutdown_date).date()
    return None


async def _probe_stt(remote: RemoteModel) -> None:
    silence = to_frame(np.zeros(SAMPLE_RATE // 2, np.int16))
    async with open_stt(remote) as engine:
        if not engine.capabilities.streaming:
            await engine.recognize(silence, conn_options=_NO_RETRY)
            return
        async with aclosing(engine.stream(conn_options=_NO_RETRY)) as stream:
            stream.push_frame(silence)
            stream.end_input()
            # Any event follows an accepted handshake. The stream itself ends only 5 s later.
            await anext(stream, None)


@llm.function_tool(name="unused")
async def _unused_tool() -> None:
    """Do not call this."""
