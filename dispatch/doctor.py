"""The `doctor` and `download-files` commands."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import typer

from voice.errors import UserError

if TYPE_CHECKING:
    from voice.doctor import Finding

_STATUS_LABELS = {
    "ok": ("ok  ", "green"),
    "degraded": ("WARN", "yellow"),
    "broken": ("FAIL", "red"),
}


def doctor() -> None:
    """Check each configured component and report what to fix. Exits with 1 unless all pass."""
    all_passed = True
    for finding in _run_checks():
        label, color = _STATUS_LABELS[finding.status]
        typer.echo(f"{typer.style(label, fg=color)}  {finding.text}")
        all_passed &= finding.status == "ok"
    if not all_passed:
        raise typer.Exit(1)


def download_files() -> None:
    """Fetch every model that the settings need, so that nothing is downloaded at start-up."""
    from dispatch.worker.cli import download_filter
    from voice.local.piper import download_voice
    from voice.local.whisper_files import download_whisper
    from voice.scorers import create_scorer
    from voice.settings import VoiceSettings

    settings = VoiceSettings.load()
    download_voice(settings.piper_voice)
    download_whisper(settings.whisper_model)
    create_scorer(settings).close()
    download_filter()
    typer.echo("The models are on disk.")


def _run_checks() -> Iterator[Finding]:
    """Run every check, even after one fails."""
    import asyncio

    from dispatch.setting_names import find_unknown_settings
    from voice.doctor import Finding, check_components
    from voice.settings import VoiceSettings

    for setting in find_unknown_settings():
        yield Finding("broken" if setting.is_misspelling else "degraded", str(setting))
    try:
        yield from asyncio.run(check_components(VoiceSettings.load()))
    except UserError as error:
        yield Finding("broken", str(error))
    checks: list[Callable[[], Iterator[str]]] = [_check_intake, _check_storage, _check_livekit]
    for check in checks:
        try:
            yield from (Finding("ok", text) for text in check())
        except UserError as error:
            yield Finding("broken", str(error))


def _check_intake() -> Iterator[str]:
    from dispatch.settings import IntakeSettings

    path = IntakeSettings.load().service_area
    yield f"Service area: {path or 'none (ROADSIDE_SERVICE_AREA), so any road is accepted'}"


def _check_storage() -> Iterator[str]:
    from urllib.parse import urlsplit

    from dispatch.store import Store, StoreSettings

    settings = StoreSettings.load()
    # Opening the store with `webhook_url` would change the delivery setting for every process.
    with closing(Store.open(settings.model_copy(update={"webhook_url": None}))):
        yield f"Database: {settings.url.set(query={})}"
    if settings.endpoint:
        host = urlsplit(settings.webhook_url).hostname
        yield f"Webhook: signed, to {host!s} (settings checked, nothing sent)"
    else:
        yield "Webhook: none set here (ROADSIDE_WEBHOOK_URL)"


def _check_livekit() -> Iterator[str]:
    import asyncio

    from dispatch.worker.noise import NoiseFilters
    from dispatch.worker.settings import LiveKitSettings, WorkerSettings
    from voice.settings import VoiceSettings

    livekit = LiveKitSettings.load()
    if not livekit.url:
        yield "LiveKit: not used (LIVEKIT_URL), so calls come through `roadside serve` alone"
        return
    asyncio.run(livekit.verify())
    yield f"LiveKit: {livekit.url}"
    worker = WorkerSettings.load()
    NoiseFilters(worker, VoiceSettings.load(), livekit.url)
    yield f"Noise filter: browsers {worker.noise_filter}, phones {worker.phone_noise_filter}"
