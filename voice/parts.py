"""The models that a process loads once, and the per-call components built from them."""

import importlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self

from livekit.agents.llm import LLM
from livekit.agents.stt import STT
from livekit.agents.tts import TTS

from health.scorer import Scorer
from voice import doctor
from voice.local.piper import Piper, PiperTTS
from voice.local.whisper import Whisper, WhisperSTT
from voice.scorers import create_call_scorer, create_scorer
from voice.settings import VoiceSettings


@dataclass(frozen=True)
class Parts:
    """One call's components. A fallback is the local model, or `None` if the primary is local."""

    stt: STT[Any]
    tts: TTS[Any]
    scorer: Scorer
    llm: LLM[Any] | None = None
    fallback_stt: STT[Any] | None = None
    fallback_tts: TTS[Any] | None = None


@dataclass(frozen=True)
class Models:
    """Holds nothing bound to an event loop, so calls on any thread can share it."""

    settings: VoiceSettings
    whisper: Whisper
    piper: Piper
    keyterms: Sequence[str] = ()
    """Names for a vendor's STT to expect, in descending order of priority."""

    @classmethod
    def load(cls, settings: VoiceSettings, *, keyterms: Sequence[str] = ()) -> Self:
        """Block to download and load the models. With remote models, call on the main thread."""
        if settings.get_remote_models():
            importlib.import_module("voice.vendors.plugins")
        create_scorer(settings).close()  # so that no call waits for the scorer's model
        whisper, piper = Whisper.load(settings.whisper_model), Piper.load(settings.piper_voice)
        return cls(settings, whisper, piper, keyterms)

    def describe(self) -> list[str]:
        return doctor.describe_settings(self.settings)

    async def verify(self) -> list[str]:
        """Return warnings to print. Raise `UserError` if a key is rejected."""
        return await doctor.verify_credentials(self.settings)

    @asynccontextmanager
    async def for_call(self) -> AsyncIterator[Parts]:
        whisper, piper = WhisperSTT(self.whisper), PiperTTS(self.piper)
        remote_stt = remote_llm = remote_tts = None
        async with AsyncExitStack() as stack:
            for remote in self.settings.get_remote_models():
                from voice.vendors.plugins import open_llm, open_stt, open_tts

                match remote.stage:
                    case "stt":
                        remote_stt = await stack.enter_async_context(
                            open_stt(remote, self.keyterms)
                        )
                    case "llm":
                        remote_llm = await stack.enter_async_context(open_llm(remote))
                    case "tts":
                        voice = self.settings.tts_voice
                        remote_tts = await stack.enter_async_context(open_tts(remote, voice))
            yield Parts(
                stt=remote_stt or whisper,
                tts=remote_tts or piper,
                scorer=create_call_scorer(self.settings),
                llm=remote_llm,
                fallback_stt=whisper if remote_stt else None,
                fallback_tts=piper if remote_tts else None,
            )
