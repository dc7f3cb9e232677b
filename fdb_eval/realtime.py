"""The speech-to-speech models that a run can use in place of STT, LLM and TTS."""

from collections.abc import Callable

from livekit.agents import NOT_GIVEN, llm
from pydantic import Field, SecretStr

from voice.environment import EnvSettings
from voice.errors import UserError

OPENAI_MODEL = "gpt-realtime-2.1"
# The plugin's default, gpt-4o-mini-transcribe, shuts down on 2027-02-26.
OPENAI_TRANSCRIPTION_MODEL = "gpt-transcribe"
GEMINI_MODEL = "gemini-3.8-live"


class RealtimeSettings(EnvSettings):
    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    google_api_key: SecretStr | None = Field(None, validation_alias="GOOGLE_API_KEY")
    realtime_model: str | None = None
    realtime_url: str | None = None


def create_realtime_factory(vendor: str) -> Callable[[], llm.RealtimeModel]:
    """Return a factory of per-session models. Raise `UserError` for a missing key or plugin."""
    settings = RealtimeSettings.load()
    if vendor == "openai":
        from livekit.plugins import openai
        from openai.types.realtime import AudioTranscription

        key = _require_key(settings.openai_api_key, "OPENAI_API_KEY")
        return lambda: openai.realtime.RealtimeModel(
            model=settings.realtime_model or OPENAI_MODEL,
            input_audio_transcription=AudioTranscription(model=OPENAI_TRANSCRIPTION_MODEL),
            api_key=key,
            base_url=settings.realtime_url or NOT_GIVEN,
        )
    try:
        from google.genai.types import HttpOptions
        from livekit.plugins import google
    except ImportError:
        raise UserError('Gemini Live is an optional extra: pip install ".[gemini]"') from None
    key = _require_key(settings.google_api_key, "GOOGLE_API_KEY")
    return lambda: google.realtime.RealtimeModel(
        model=settings.realtime_model or GEMINI_MODEL,
        api_key=key,
        http_options=HttpOptions(base_url=settings.realtime_url),
    )


def _require_key(key: SecretStr | None, variable: str) -> str:
    if key is None:
        raise UserError(f"This speech-to-speech model needs {variable}")
    return key.get_secret_value()
