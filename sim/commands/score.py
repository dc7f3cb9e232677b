"""`roadside score`: a recording's quality scores per window, as computed in a live call."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voice.errors import UserError

if TYPE_CHECKING:
    from health.scorer import Scorer
    from health.scores import Reading, Samples

type Row = dict[str, float | str]
MIN_TAIL_S = 0.25
"""Encoders add padding, so a shorter remainder after the last whole second is not scored."""


def score(
    audio: Annotated[Path, typer.Argument(help="An audio file, in any common format.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    """Score a recording's audio quality: one row per 5 s window, at 1 s intervals."""
    import asyncio

    from voice.audio_files import stream_audio
    from voice.scorers import create_scorer
    from voice.settings import VoiceSettings

    blocks = stream_audio(audio)
    # Read one block first, so that an invalid file is reported before any model is loaded.
    first_block = next(blocks)
    scorer = create_scorer(VoiceSettings.load())
    typer.echo(f"Scorer: {scorer.name}", err=True)
    print_row = (lambda row: typer.echo(json.dumps(row))) if as_json else _TablePrinter().print_row
    asyncio.run(score_audio(chain([first_block], blocks), scorer, print_row))


async def score_audio(
    blocks: Iterable[Samples], scorer: Scorer, on_row: Callable[[Row], None]
) -> None:
    """Call `on_row` for each window. A row's `t` is the window's end time in the audio."""
    import math

    from health.scores import SAMPLE_RATE
    from health.tap import Tap

    readings: list[Reading] = []
    failures: list[str] = []
    tap = Tap(scorer, on_reading=readings.append, on_failure=failures.append)

    def flush_readings() -> None:
        if failures:
            raise UserError(f"the scorer failed: {failures[0]}")
        while readings:
            on_row(_make_row(readings.pop(0), padding_samples / SAMPLE_RATE))

    try:
        padding_samples, blocks = _pad_to_window(iter(blocks))
        for block in blocks:
            # Push one second at a time, so that no window is skipped on a slow machine.
            for start in range(0, len(block), SAMPLE_RATE):
                tap.push(block[start : start + SAMPLE_RATE])
                await tap.wait_until_idle()
                flush_readings()
        if tap.now_s % 1 >= MIN_TAIL_S:
            await tap.catch_up(math.inf)
            flush_readings()
    finally:
        await tap.aclose()


def _pad_to_window(blocks: Iterator[Samples]) -> tuple[int, Iterable[Samples]]:
    """Prepend background noise to fill one window. Return its sample count, and the audio."""
    import numpy as np

    from health.scorer import WINDOW_SAMPLES

    head = np.zeros(0, np.int16)
    for block in blocks:
        head = np.concatenate([head, block])
        if len(head) >= WINDOW_SAMPLES:
            return 0, chain([head], blocks)
    # Imported lazily: loading scipy.signal takes as long as scoring minutes of audio.
    from sim.audio.noise import extract_background

    padding_samples = WINDOW_SAMPLES - len(head)
    return padding_samples, [extract_background(head, padding_samples), head]


def _make_row(reading: Reading, padding_s: float) -> Row:
    dimensions = {name: round(value, 3) for name, value in asdict(reading.raw).items()}
    return {
        "t": round(reading.t - padding_s, 3),
        "risk": dimensions.pop("risk"),
        "smoothed_risk": round(reading.smoothed.risk, 3),
        "band": reading.band,
        **dimensions,
    }


class _TablePrinter:
    def __init__(self) -> None:
        self._has_printed_header = False

    def print_row(self, row: Row) -> None:
        if not self._has_printed_header:
            typer.echo("  ".join(f"{name:>7}" for name in row))
            self._has_printed_header = True
        cells = {
            name: value if isinstance(value, str) else f"{value:.2f}" for name, value in row.items()
        }
        typer.echo("  ".join(cell.rjust(max(7, len(name))) for name, cell in cells.items()))
