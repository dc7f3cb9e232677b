"""Runs the latency benchmark's phases and computes its metrics."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing, closing
from itertools import cycle
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress

from dispatch.settings import IntakeSettings
from dispatch.store import Store, StoreSettings
from sim.audio.corpus import Split
from sim.bench.gate.callers import CALLS_PER_CALLER, generate_calls
from sim.bench.latency.runner import TURNS_PER_PAUSE, LatencyRunner, TimedTurn
from sim.caller.policy import SpokenReply
from sim.caller.synthesizer import join_clips
from voice.parts import Models
from voice.settings import VoiceSettings

_MAX_CUT_OFF_RATE = 0.02
_PAUSE_RANGE_S = (0.2, 1.0)
_STAGES = ("end_of_turn_ms", "stt_ms", "understanding_ms", "tts_ms")


async def run_benchmark(split: Split, seed: int, turn_count: int) -> dict[str, Any]:
    # The stock session logs a warning for each transcript that arrives after it has ended a turn.
    logging.getLogger("livekit.agents").setLevel(logging.ERROR)
    models = Models.load(VoiceSettings.load())
    callers = [caller for caller, _ in generate_calls(split, seed, turn_count)[::CALLS_PER_CALLER]]
    pauses = np.linspace(*_PAUSE_RANGE_S, turn_count // TURNS_PER_PAUSE).round(2).tolist()
    Random(seed).shuffle(pauses)
    with (
        TemporaryDirectory() as directory,
        closing(Store.open(StoreSettings(database_url=f"sqlite:///{directory}/bench.db"))) as store,
        Progress(console=Console(stderr=True)) as progress,
    ):
        runner = LatencyRunner(models, store, IntakeSettings.load(), callers)

        async def collect_turns(name: str, delay_s: float | None) -> list[TimedTurn]:
            timed_turns: list[TimedTurn] = []
            progress_task = progress.add_task(name, total=turn_count)
            async with aclosing(runner.run_turns(delay_s, pauses)) as turns:
                while len(timed_turns) < turn_count:
                    timed_turns.append(await anext(turns))
                    progress.advance(progress_task)
            return timed_turns

        agent_turns = await collect_turns("Ours", None)
        interruptions = await measure_interruptions(runner, split, turn_count)
        search_task = progress.add_task(
            "Finding the stock session's fastest endpointing", total=None
        )
        delay_s = await runner.find_min_stock_delay_s(pauses, int(_MAX_CUT_OFF_RATE * turn_count))
        progress.remove_task(search_task)
        stock_turns = await collect_turns("Stock", delay_s)
    metrics: dict[str, Any] = {
        "parts": models.describe(),
        "split": split.name,
        "ours": _summarise_turns(agent_turns),
        "stock": _summarise_turns(stock_turns) | {"endpointing_s": delay_s},
        "interruptions": interruptions,
    }
    ratio = metrics["ours"]["median_ms"] / metrics["stock"]["median_ms"]
    return metrics | {"median_ratio": round(ratio, 3)}


async def measure_interruptions(
    runner: LatencyRunner, split: Split, turn_count: int
) -> dict[str, dict[str, int]]:
    """Interrupt the greeting with a synthetic word per 10 turns, and a recorded one per 5."""
    synthetic = [
        await asyncio.to_thread(caller.create_synthesizer().synthesize, SpokenReply((word,)))
        for caller, word in zip(
            runner.callers[: turn_count // 10], cycle(("Stop.", "Wait.", "No."))
        )
    ]
    stop_clips = [clip for clip in split.filter_by_kind("keyword") if clip.label in ("stop", "no")]
    sampled_clips = Random(0).sample(stop_clips, min(len(stop_clips), turn_count // 5))
    clips_by_voice = {
        "synthetic": synthetic,
        "recorded": [join_clips([clip.load_samples()], 0) for clip in sampled_clips],
    }
    metrics = {}
    for voice, clips in clips_by_voice.items():
        stop_times_ms = [await runner.measure_interruption_ms(word) for word in clips]
        percentiles = _compute_percentiles([ms for ms in stop_times_ms if ms is not None])
        metrics[voice] = percentiles | {
            "tried": len(stop_times_ms),
            "missed": stop_times_ms.count(None),
        }
    return metrics


def format_table(metrics: dict[str, Any]) -> str:
    rows = [f"{'':8}{'median':>10}{'p95':>10}{'cut':>6}{'unanswered':>12}"]
    for name in ("ours", "stock"):
        summary = metrics[name]
        rows.append(
            f"{name:8}{summary['median_ms']:>7} ms{summary['p95_ms']:>7} ms"
            f"{summary['cut_turns']:>6}{summary['unanswered_turns']:>12}"
        )
    stages = ", ".join(f"{name} {ms}" for name, ms in metrics["ours"]["stages"].items())
    return "\n".join(
        [
            *rows,
            f"Ratio of medians: {metrics['median_ratio']}, over {metrics['ours']['turns']} turns",
            f"Stock endpointing: {metrics['stock']['endpointing_s']} s",
            f"Our stages (medians): {stages}",
            *(
                f"Silent after a {voice} stop word: {result.get('median_ms')} ms; "
                f"missed {result['missed']} of {result['tried']}"
                for voice, result in metrics["interruptions"].items()
                if result["tried"]
            ),
        ]
    )


def _compute_percentiles(times_ms: Sequence[float]) -> dict[str, int]:
    if not times_ms:
        return {}
    median, p95 = np.percentile(times_ms, [50, 95])
    return {"median_ms": round(median), "p95_ms": round(p95)}


def _get_latencies_ms(turns: Sequence[TimedTurn]) -> list[float]:
    return [turn.timing.reply_ms for turn in turns if turn.timing.reply_ms is not None]


def _summarise_turns(turns: Sequence[TimedTurn]) -> dict[str, Any]:
    cut_off_turns = [turn for turn in turns if turn.timing.was_cut_off]
    stages = [turn.timing.stages for turn in turns if turn.timing.stages]
    by_kind = {
        kind: [turn for turn in turns if turn.kind == kind]
        for kind in {turn.kind for turn in turns}
    }
    slowest = sorted(turns, key=lambda turn: -(turn.timing.reply_ms or 0))[: len(turns) // 5]
    return _compute_percentiles(_get_latencies_ms(turns)) | {
        "turns": len(turns),
        "recorded_turns": sum(turn.is_recorded for turn in turns),
        "paused_turns": sum(turn.pause_s > 0 for turn in turns),
        "cut_turns": len(cut_off_turns),
        "unanswered_turns": len(turns) - len(cut_off_turns) - len(_get_latencies_ms(turns)),
        "stages": {
            name: round(np.median([getattr(stage, name) for stage in stages]))
            for name in _STAGES
            if stages
        },
        "by_kind": {
            kind: _compute_percentiles(_get_latencies_ms(group)) | {"turns": len(group)}
            for kind, group in sorted(by_kind.items())
        },
        "cut": [{"said": turn.text, "pause_s": turn.pause_s} for turn in cut_off_turns],
        "slowest": [
            {"said": turn.text, "ms": round(turn.timing.reply_ms or 0)} for turn in slowest
        ],
    }
