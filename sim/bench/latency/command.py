"""`roadside bench latency`: response latency, compared with a stock `AgentSession`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer


def latency(
    audio: Annotated[
        Path | None, typer.Option(help="Recorded speech and noise, with a manifest.csv.")
    ] = None,
    turns: Annotated[int, typer.Option(min=10, max=10_000)] = 100,
    split: Annotated[
        Literal["tune", "test"], typer.Option(help="Tune parameters on the tune split only.")
    ] = "test",
    seed: int = 0,
    require_ratio: Annotated[
        float | None, typer.Option(help="Exit with 1 if median_ratio (ours / stock) exceeds this.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
) -> None:
    """Measure response latency at the caller, in real time. Run it on an idle machine."""
    import asyncio

    from sim.audio.corpus import Corpus
    from sim.bench.latency.report import format_table, run_benchmark

    corpus_split = Corpus(audio).get_split(split)
    if not corpus_split.recordings:
        typer.echo("No recordings (see --audio): all voices are synthetic.", err=True)
    metrics = asyncio.run(run_benchmark(corpus_split, seed, turns))
    typer.echo(json.dumps(metrics, indent=2) if as_json else format_table(metrics))
    if require_ratio is not None and metrics["median_ratio"] > require_ratio:
        typer.echo(f"median_ratio exceeds --require-ratio {require_ratio}.", err=True)
        raise typer.Exit(1)
