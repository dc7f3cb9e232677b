"""Describes and checks the components that `VoiceSettings` selects."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np

from health.scorer import WINDOW_SAMPLES
from voice.errors import UserError
from voice.scorers import create_scorer
from voice.settings import STAGES, RemoteModel, Stage, VoiceSettings, is_loopback_url

_STAGE_TITLES: dict[Stage, str] = {"stt": "Speech to text", "llm": "Understanding", "tts": "Voice"}
_DATA_SENT: dict[Stage, str] = {
    "stt": "callers' audio",
    "llm": "callers' words",
    "tts": "the agent's words, read-backs included,",
}
_FALLBACKS: dict[Stage, str] = {"stt": "Whisper", "llm": "the rules", "tts": "Piper"}
_VENDOR_NAMES = {"deepgram": "Deepgram ", "openai": "OpenAI ", "cartesia": "Cartesia ", None: ""}
_SHUTDOWN_WARNING_PERIOD = timedelta(days=60)


@dataclass(frozen=True)
class Finding:
    """A check's result. `degraded` is a warning at start-up, and `broken` aborts start-up."""

    status: Literal["ok", "degraded", "broken"]
    text: str


def describe_settings(settings: VoiceSettings) -> list[str]:
    return [*(_describe_stage(settings, stage) for stage in STAGES), _describe_scorer(settings)]


async def verify_credentials(settings: VoiceSettings) -> list[str]:
    """Return warnings to print. Raise `UserError` if a key is rejected."""
    checks = [_check_remote(settings, remote) for remote in settings.get_remote_models()]
    if settings.tyto_license:
        checks.append(asyncio.to_thread(_check_scorer, settings))
    findings = await asyncio.gather(*checks)
    if broken := [finding.text for finding in findings if finding.status == "broken"]:
        raise UserError("; ".join(dict.fromkeys(broken)))
    return [f"Warning: {finding.text}" for finding in findings if finding.status == "degraded"]


async def check_components(settings: VoiceSettings) -> list[Finding]:
    """Check every component, including the local fallbacks."""
    checks = [_check_remote(settings, remote) for remote in settings.get_remote_models()]
    return [*await asyncio.gather(*checks), _check_scorer(settings), _check_local_models(settings)]


def _describe_stage(settings: VoiceSettings, stage: Stage) -> str:
    remote = settings.get_remote_model(stage)
    if not remote:
        local_names = {
            "stt": f"Whisper ({settings.whisper_model})",
            "llm": "rules",
            "tts": f"Piper ({settings.piper_voice})",
        }
        return f"{_STAGE_TITLES[stage]}: {local_names[stage]}, on this machine"
    destination = (
        f"at {remote.host}, on this machine"
        if is_loopback_url(remote.url)
        else f"which sends {_DATA_SENT[stage]} off this machine to {remote.host}"
    )
    name = _VENDOR_NAMES[remote.vendor] + remote.model
    return f"{_STAGE_TITLES[stage]}: {name}, {destination}; falls back to {_FALLBACKS[stage]}"


def _describe_scorer(settings: VoiceSettings) -> str:
    if settings.tyto_license:
        return "Audio quality: Tyto, on this machine; reports usage, not audio, to ai-coustics"
    return "Audio quality: built-in scorer, on this machine"


async def _check_remote(settings: VoiceSettings, remote: RemoteModel) -> Finding:
    from voice.vendors.probe import fetch_shutdown_date

    finding, shutdown_date = await asyncio.gather(
        _check_request(settings, remote), fetch_shutdown_date(remote)
    )
    return _add_shutdown_date(finding, remote, shutdown_date) if shutdown_date else finding


def _add_shutdown_date(finding: Finding, remote: RemoteModel, shutdown_date: date) -> Finding:
    remaining = shutdown_date - datetime.now(UTC).date()
    if finding.status == "broken" or remaining > _SHUTDOWN_WARNING_PERIOD:
        return Finding(finding.status, f"{finding.text}; the model shuts down on {shutdown_date}")
    tense = "shuts" if remaining.days > 0 else "was shut"
    warning = f"{remote.model} {tense} down on {shutdown_date}: choose another model"
    # Keep the result of the request, which may have failed for an unrelated reason.
    return Finding("degraded", f"{remote.variable}: {warning}. {finding.text}")


async def _check_request(settings: VoiceSettings, remote: RemoteModel) -> Finding:
    from voice.vendors.probe import probe_model

    try:
        await probe_model(remote, settings.tts_voice)
    except Exception as error:  # The vendor's message is omitted: it may contain the key.
        return _diagnose_failure(remote, getattr(error, "status_code", -1))
    return Finding("ok", _describe_stage(settings, remote.stage))


def _diagnose_failure(remote: RemoteModel, status: int) -> Finding:
    response = f"{remote.host} (HTTP {status})"
    if status in (401, 403):
        problem = "refused by" if remote.key else "needed by"
        advice = f"set a working key, or {remote.variable}=local"
        return Finding("broken", f"{remote.key_variable}: {problem} {response}: {advice}")
    if status in (402, 429):
        problem = f"{remote.key_variable}: out of credit, or over a rate limit, at {response}"
    elif 400 <= status < 500:
        extra_checks = {"stt": "", "llm": " and supports tools", "tts": ", and ROADSIDE_TTS_VOICE"}
        problem = (
            f"{remote.variable}: request rejected by {response}: check the URL, the model's name "
            f"({remote.model}), that it has not been shut down{extra_checks[remote.stage]}"
        )
    elif 500 <= status < 600:
        problem = f"{remote.variable}: server error at {response}"
    else:
        problem = f"{remote.variable}: no usable response from {remote.url}: check that it is up"
    return Finding("degraded", f"{problem}. Until then, calls use {_FALLBACKS[remote.stage]}")


def _check_scorer(settings: VoiceSettings) -> Finding:
    try:
        scorer = create_scorer(settings)
    except UserError as error:
        return Finding("broken", str(error))
    try:
        scorer.assess(np.zeros(WINDOW_SAMPLES, np.int16))
        scorer.close()
    except Exception as error:  # aic-sdk's errors share no base class.
        return _diagnose_scorer_failure(settings, type(error).__name__)
    return Finding("ok", _describe_scorer(settings))


def _diagnose_scorer_failure(settings: VoiceSettings, reason: str) -> Finding:
    if not settings.tyto_license:
        problem = f"ROADSIDE_SCORER: the built-in scorer cannot score ({reason})"
        return Finding("degraded", f"{problem}. Until it can, calls read every field back")
    advice = "set a working licence, or ROADSIDE_SCORER=builtin"
    if reason.startswith("License"):
        return Finding("broken", f"AIC_SDK_LICENSE: refused ({reason}): {advice}")
    problem = f"Tyto cannot score ({reason})"
    # The SDK also raises this when usage reporting fails, and an outage must not stop start-up.
    if reason == "ProcessingNotAllowedError":
        problem = f"not authorised, or ai-coustics is unreachable ({reason}): {advice}"
    return Finding(
        "degraded", f"AIC_SDK_LICENSE: {problem}. Until then, calls use the built-in scorer"
    )


def _check_local_models(settings: VoiceSettings) -> Finding:
    from voice.local.piper import Piper
    from voice.local.whisper import Whisper

    try:
        speech = Piper.load(settings.piper_voice).synthesize(
            "The truck is on its way.", deterministic=True
        )
        words = Whisper.load(settings.whisper_model).transcribe(speech)
    except UserError as error:
        return Finding("broken", str(error))
    models = f"Whisper ({settings.whisper_model}) and Piper ({settings.piper_voice})"
    if not any("truck" in word.text.lower() for word in words):
        advice = "check ROADSIDE_WHISPER_MODEL and ROADSIDE_PIPER_VOICE"
        return Finding(
            "degraded", f"{models} failed a synthesis and transcription round trip: {advice}"
        )
    return Finding("ok", f"Local speech: {models}")
