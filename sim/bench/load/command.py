"""`roadside bench load`: concurrent calls against a server or worker process."""

import json
from pathlib import Path
from typing import Annotated

import typer

SERVER_CALLS, SERVER_DURATION_S = 8, 165
WORKER_CALLS, WORKER_DURATION_S = 4, 85


def load(
    audio: Annotated[
        Path | None, typer.Option(help="Recorded speech and noise, with a manifest.csv.")
    ] = None,
    calls: Annotated[
        int | None,
        typer.Option(
            min=2,
            max=200,
            help="Number of concurrent calls.",
            show_default=f"{SERVER_CALLS}, or {WORKER_CALLS} with --livekit",
        ),
    ] = None,
    seconds: Annotated[
        int | None,
        typer.Option(
            min=20,
            help="Duration of each phase: one call, then concurrent calls.",
            show_default=f"{SERVER_DURATION_S}, or {WORKER_DURATION_S} with --livekit",
        ),
    ] = None,
    soak: Annotated[int, typer.Option(min=0, help="Short calls in the soak test.")] = 200,
    long_call: Annotated[
        float, typer.Option(min=0, help="One call of this many times the usual length.")
    ] = 10,
    pace: Annotated[
        float, typer.Option(min=1, max=10, help="Send that call's audio this many times as fast.")
    ] = 5,
    livekit: Annotated[
        bool,
        typer.Option("--livekit", help="Measure a worker, on the server at LIVEKIT_URL."),
    ] = False,
    seed: int = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
) -> None:
    """Measure latency and memory, alone and under load. About 10 minutes; 4 with --livekit."""
    import asyncio

    from dispatch.worker.settings import LiveKitSettings
    from sim.audio.corpus import Corpus
    from sim.bench.load.runner import LoadRunner

    calls = calls or (WORKER_CALLS if livekit else SERVER_CALLS)
    seconds = seconds or (WORKER_DURATION_S if livekit else SERVER_DURATION_S)
    runner = LoadRunner(
        Corpus(audio).test, calls, seconds, seed, lambda message: typer.echo(message, err=True)
    )
    metrics = asyncio.run(
        runner.measure_worker(LiveKitSettings.load())
        if livekit
        else runner.measure_server(soak_calls=soak, long_call_multiplier=long_call, pace=pace)
    )
    if as_json:
        typer.echo(json.dumps(metrics, indent=2))
        return
    for section, values in metrics.items():
        typer.echo(section)
        for name, value in values.items():
            typer.echo(f"  {name:<26}{value}")
