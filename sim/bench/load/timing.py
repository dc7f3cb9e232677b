"""Measures latency, CPU and memory at a given number of concurrent calls."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from sim.bench.gate.callers import Caller
from sim.bench.load.callers import STAGGER_S, LoadTarget, Metrics, count_outcomes, get_round_robin
from sim.bench.load.timed_call import TimedCall
from voice.errors import UserError

type CallsBySlot = Sequence[Sequence[TimedCall]]

WARM_UP_TIMEOUT_S = 90
REDIAL_DELAY_S = 0.5


async def warm_up(target: LoadTarget, caller: Caller) -> None:
    call = await target.place_call(
        caller, deadline_s=time.monotonic() + WARM_UP_TIMEOUT_S, max_turns=1
    )
    if not call.latencies:
        target.monitor.check_running()
        raise UserError(f"the warm-up call to {target.url} got no reply ({call.outcome})")


async def run_concurrent_calls(
    target: LoadTarget, callers: Sequence[Caller], concurrency: int, seconds: float
) -> CallsBySlot:
    """Run calls back to back in each of `concurrency` slots, for `seconds`."""
    deadline_s = time.monotonic() + seconds

    async def run_slot(slot_index: int) -> list[TimedCall]:
        await asyncio.sleep(STAGGER_S * slot_index / concurrency)
        calls = [
            await target.place_call(get_round_robin(callers, slot_index), deadline_s=deadline_s)
        ]
        while time.monotonic() + REDIAL_DELAY_S < deadline_s:
            await asyncio.sleep(REDIAL_DELAY_S)
            calls.append(
                await target.place_call(
                    get_round_robin(callers, slot_index + len(calls)), deadline_s=deadline_s
                )
            )
        return calls

    return await asyncio.gather(*map(run_slot, range(concurrency)))


def compute_metrics(target: LoadTarget, calls_by_slot: CallsBySlot) -> Metrics:
    """Latency, CPU and memory are measured from the time at which every slot is active."""
    calls = [call for slot in calls_by_slot for call in slot]
    start_s = max(slot[0].start_s for slot in calls_by_slot)
    end_s = max(call.end_s for call in calls)
    latencies_ms = [
        latency.ms for call in calls for latency in call.latencies if latency.start_s >= start_s
    ]
    cores, client_cores = target.monitor.get_core_usage(start_s, end_s)
    memory_mb = target.monitor.get_memory_mb(start_s, end_s)
    return {
        "calls_at_once": len(calls_by_slot),
        "outcomes": count_outcomes(calls),
        "turns": len(latencies_ms),
        "cut_turns": sum(call.cut_turns for call in calls),
        "failed_parts": sum(call.failed_parts for call in calls),
        "median_ms": _compute_percentile(latencies_ms, 50),
        "p95_ms": _compute_percentile(latencies_ms, 95),
        "cores_per_call": round(cores / len(calls_by_slot), 3),
        "callers_cores": round(client_cores, 3),
        "median_mb": _compute_percentile(memory_mb, 50),
        "peak_mb": round(max(memory_mb)),
    }


def compare_metrics(single: Metrics, loaded: Metrics) -> Metrics:
    def compute_ratio(name: str) -> float | None:
        return round(loaded[name] / single[name], 2) if single[name] and loaded[name] else None

    mb_per_call = (loaded["peak_mb"] - single["peak_mb"]) / (loaded["calls_at_once"] - 1)
    return {
        "median_over_single": compute_ratio("median_ms"),
        "p95_over_single": compute_ratio("p95_ms"),
        "mb_per_further_call": round(mb_per_call, 1),
    }


def _compute_percentile(values: Sequence[float], percent: int) -> int | None:
    return round(float(np.percentile(values, percent))) if values else None
