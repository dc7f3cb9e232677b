"""Synthesises and plays prompts, and reports which of them were played to the end."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from livekit import rtc
from livekit.agents import AgentSession, APIConnectOptions, APIStatusError, tts, utils

from voice.errors import describe_failure
from voice.prompt import Prompt

_NO_RETRIES = APIConnectOptions(max_retry=0, timeout=5.0)
_VENDOR_TIMEOUT_S = 4.0
# Cartesia returns 429 while a plan's 2 to 15 concurrent requests are in use, which is brief.
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
_RETRY_DELAYS_S = (0.1, 0.2, 0.3, 0.4, 0.5, 0.5)
_GAP_S = 0.15
# A track that failed to publish accepts audio indefinitely and plays none.
_PLAYOUT_TIMEOUT_S = 30.0

# Cacheable prompts are few, and shared by every call.
_audio_cache: dict[tuple[str, str, str], rtc.AudioFrame] = {}


class SynthesisError(Exception):
    """Every TTS engine failed."""


class SpeechSynthesizer:
    """A TTS, with its local fallback and a cache of prompts."""

    def __init__(
        self, engine: tts.TTS[Any], fallback: tts.TTS[Any] | None, on_failure: Callable[[str], None]
    ) -> None:
        self._engine = engine
        self._fallback = fallback
        self._on_failure = on_failure

    async def synthesize(self, prompt: Prompt) -> rtc.AudioFrame:
        engine = self._engine
        key = (engine.label, engine.model, prompt.text)
        if key in _audio_cache:
            return _audio_cache[key]
        try:
            async with asyncio.timeout(_VENDOR_TIMEOUT_S if self._fallback else None):
                audio = await _synthesize_with_retries(engine, prompt.text)
        except Exception as error:
            if engine is self._engine:
                self._on_failure(describe_failure(engine.provider, error))
                if not self._fallback:
                    raise SynthesisError from error
                self._engine, self._fallback = self._fallback, None
            return await self.synthesize(prompt)
        if prompt.is_cacheable:
            _audio_cache[key] = audio
        return audio


async def _synthesize_with_retries(engine: tts.TTS[Any], text: str) -> rtc.AudioFrame:
    delays_s = list(_RETRY_DELAYS_S)
    while True:
        try:
            async with engine.synthesize(text, conn_options=_NO_RETRIES) as stream:
                return await stream.collect()
        except APIStatusError as error:
            if error.status_code not in _TRANSIENT_STATUSES or not delays_s:
                raise
        # Jitter keeps concurrent calls from retrying at the same moment.
        await asyncio.sleep(delays_s.pop(0) * random.uniform(0.75, 1.25))


class PromptPlayer:
    def __init__(self, session: AgentSession[Any], synthesizer: SpeechSynthesizer) -> None:
        self._session = session
        self._synthesizer = synthesizer
        self._resumed = asyncio.Event()
        self._resumed.set()

    def pause(self) -> None:
        output = self._session.output.audio
        if output and output.can_pause and self._resumed.is_set():
            self._resumed.clear()
            output.pause()

    def resume(self) -> None:
        if self._session.output.audio and not self._resumed.is_set():
            self._resumed.set()
            self._session.output.audio.resume()

    def release(self) -> None:
        """End a pause whose speech was interrupted; the session resumes output for the next."""
        self._resumed.set()

    async def say(
        self,
        prompts: Sequence[Prompt],
        *,
        on_start: Callable[[], None],
        on_played: Callable[[Prompt], None],
    ) -> None:
        """Play `prompts`, synthesising each while the previous plays. Cancel this to interrupt."""
        syntheses: list[asyncio.Task[rtc.AudioFrame]] = []
        for prompt in prompts:
            syntheses.append(asyncio.create_task(self._synthesize_after(syntheses[-1:], prompt)))
        try:
            for index, prompt in enumerate(prompts):
                audio = await syntheses[index]
                # The session resumes its output for every new speech, so a pause is kept here.
                await self._resumed.wait()
                if index == 0:
                    on_start()
                handle = self._session.say(
                    prompt.text, audio=_split_frames(audio, after_gap=index > 0)
                )
                try:
                    async with asyncio.timeout(audio.duration + _PLAYOUT_TIMEOUT_S):
                        await handle.wait_for_playout()
                except TimeoutError:
                    handle.interrupt(force=True)
                    raise SynthesisError from None
                except asyncio.CancelledError:
                    handle.interrupt(force=True)
                    raise
                # Only the message in the history shows that the audio was played.
                if handle.interrupted or not handle.chat_items:
                    return
                on_played(prompt)
        finally:
            self.release()
            await utils.aio.cancel_and_wait(*syntheses)

    async def _synthesize_after(
        self, previous: list[asyncio.Task[rtc.AudioFrame]], prompt: Prompt
    ) -> rtc.AudioFrame:
        await asyncio.gather(*previous)
        return await self._synthesizer.synthesize(prompt)


async def _split_frames(audio: rtc.AudioFrame, *, after_gap: bool) -> AsyncIterator[rtc.AudioFrame]:
    rate, channels = audio.sample_rate, audio.num_channels
    if after_gap:
        yield rtc.AudioFrame.create(rate, channels, int(rate * _GAP_S))
    chunker = utils.audio.AudioByteStream(rate, channels, samples_per_channel=rate // 5)
    for frame in [*chunker.push(bytes(audio.data)), *chunker.flush()]:
        yield frame
