"""Measures a server's memory growth over many short calls, and over one long call."""

import asyncio
import time
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sim.audio.corpus import Split
from sim.bench.gate.callers import Caller
from sim.bench.load.callers import Metrics, count_outcomes, get_round_robin, start_server_target
from sim.bench.load.monitor import ProcessMonitor
from sim.bench.load.timed_call import TimedCall, place_timed_call
from sim.bench.load.timing import warm_up
from sim.caller.policy import CallerPolicy

MAX_SOAK_CONCURRENCY = 24
SOAK_TURNS = 2
SOAK_CALL_S = 25
"""The approximate duration of a call with `SOAK_TURNS` turns."""
SOAK_CALL_TIMEOUT_S = 120
LONG_CALL_TURNS = 70
"""Below the limit of 80 turns, at which the agent assumes a loop and ends the call."""
STATUS_QUERY = "What is the status of my request?"


async def run_soak_test(split: Split, callers: Sequence[Caller], call_count: int) -> Metrics:
    # Low enough that the ramp-up is a small part of the run.
    concurrency = min(MAX_SOAK_CONCURRENCY, max(1, call_count // 8))
    call_indices = iter(range(call_count))
    calls: list[TimedCall] = []

    async def run_slot(slot_index: int) -> None:
        await asyncio.sleep(SOAK_CALL_S * slot_index / concurrency)
        for index in call_indices:
            deadline_s = time.monotonic() + SOAK_CALL_TIMEOUT_S
            calls.append(
                await target.place_call(
                    get_round_robin(callers, index), deadline_s=deadline_s, max_turns=SOAK_TURNS
                )
            )

    async with start_server_target(split, concurrency) as target:
        await warm_up(target, callers[-1])
        await asyncio.gather(*map(run_slot, range(concurrency)))
    # Measure up to the last call's start: after it, concurrency and memory both fall.
    start_times_s = [call.start_s for call in calls]
    return {
        "calls": len(calls),
        "lines": concurrency,
        "turns": sum(len(call.latencies) for call in calls),
        "outcomes": count_outcomes(calls),
        "failed_parts": sum(call.failed_parts for call in calls),
        **_compute_memory_growth(target.monitor, min(start_times_s), max(start_times_s)),
    }


async def run_long_call(split: Split, caller: Caller, seconds: float, pace: float) -> Metrics:
    """Run one call with `seconds` of audio. After dispatch, the caller repeats a status query.

    The call is timed by its audio, so it is equivalent to a call of `seconds` at any `pace`.
    """
    replies: dict[str, list[str]] = {"anything_else": [STATUS_QUERY] * 2 * LONG_CALL_TURNS}
    policy = CallerPolicy(caller.truth, scripted_replies=replies, seed=caller.seed)
    limits = {"max_audio_speed": 100 * pace, "max_call_s": 2 * seconds, "silence_s": seconds}
    async with start_server_target(split, 1, pace=pace, **limits) as target:
        call = await place_timed_call(
            target.create_client(caller),
            policy,
            caller.create_synthesizer(),
            until=lambda call: call.seconds >= seconds,
            min_turn_interval_s=seconds / LONG_CALL_TURNS,
        )
    return {
        "planned_s": round(seconds),
        "seconds": round(call.seconds),
        "pace": pace,
        "turns": len(call.latencies),
        "outcome": call.outcome,
        **_compute_memory_growth(target.monitor, call.start_s, call.end_s),
    }


def _compute_memory_growth(monitor: ProcessMonitor, start_s: float, end_s: float) -> Metrics:
    """Return the median memory per tenth of the interval. Growth excludes two warm-up tenths."""
    edges = np.linspace(start_s, end_s, 11)
    medians_mb = [round(float(np.median(monitor.get_memory_mb(a, b)))) for a, b in pairwise(edges)]
    return {"mb_by_tenth": medians_mb, "growth_mb": medians_mb[-1] - medians_mb[2]}
