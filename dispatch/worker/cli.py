"""`dev`, `start` and `console`. The SDK has deprecated its own commands of these names."""

from enum import StrEnum
from typing import Annotated

import typer

from voice.errors import UserError


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


LogLevelOption = Annotated[LogLevel, typer.Option(case_sensitive=False, help="How much to log.")]
Device = Annotated[str | None, typer.Option(help="A number or part of a name from --list-devices.")]


def dev(log_level: LogLevelOption = LogLevel.INFO) -> None:
    """Answer calls in LiveKit rooms, with readable logs. Ctrl-C ends calls in progress."""
    _run_worker(log_level, devmode=True)


def start(log_level: LogLevelOption = LogLevel.INFO) -> None:
    """Answer calls in LiveKit rooms, with JSON logs. On a signal, calls in progress finish."""
    _run_worker(log_level, devmode=False)


def console(
    input_device: Device = None,
    output_device: Device = None,
    list_devices: Annotated[
        bool, typer.Option("--list-devices", help="List the sound devices, and exit.")
    ] = False,
) -> None:
    """Make a test call with this machine's microphone and speakers. Needs no LiveKit server."""
    try:
        import sounddevice
    except OSError:
        hint = "install PortAudio (libportaudio2 on Debian), or use `roadside serve`"
        raise UserError(f"no sound library: {hint}") from None
    if list_devices:
        print(sounddevice.query_devices())
        return

    import asyncio

    from dispatch.call.factory import CallFactory
    from dispatch.call.limits import CallLimitSettings
    from dispatch.worker.console import SoundCard, run_console_call

    sound_card = SoundCard(input_device, output_device)
    asyncio.run(run_console_call(CallFactory.load(CallLimitSettings.load()), sound_card))


def download_filter() -> None:
    """Download the configured noise filter's model, if it has one."""
    from dispatch.worker.noise import find_filter_variable, load_voice_focus_model
    from dispatch.worker.settings import WorkerSettings

    if find_filter_variable(WorkerSettings.load(), "ai-coustics"):
        load_voice_focus_model()


def _run_worker(log_level: LogLevel, *, devmode: bool) -> None:
    import asyncio

    from dispatch.worker.settings import LiveKitSettings

    # Checked first: the SDK retries an invalid key for minutes, after the models have loaded.
    asyncio.run(LiveKitSettings.load().verify())

    from livekit.agents.cli.log import setup_logging

    from dispatch.worker.server import get_shared_server, run_until_signalled

    worker = get_shared_server()
    setup_logging(log_level.name, devmode=devmode, console=False)
    asyncio.run(run_until_signalled(worker, devmode=devmode))
