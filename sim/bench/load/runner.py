"""Runs the load benchmark's phases in order."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import psutil

from dispatch.worker.settings import LiveKitSettings
from sim.audio.corpus import Split
from sim.bench.clients import probe_admission
from sim.bench.gate.callers import Caller
from sim.bench.load.callers import (
    CONDITION,
    STAGGER_S,
    LoadTarget,
    Metrics,
    prepare_callers,
    start_server_target,
    start_worker_target,
)
from sim.bench.load.memory import run_long_call, run_soak_test
from sim.bench.load.timing import (
    CallsBySlot,
    compare_metrics,
    compute_metrics,
    run_concurrent_calls,
    warm_up,
)

FLEET_CALLS = 1000


@dataclass(frozen=True)
class LoadRunner:
    split: Split
    concurrency: int
    seconds: float
    seed: int
    log: Callable[[str], None]

    async def measure_server(
        self, *, soak_calls: int, long_call_multiplier: float, pace: float
    ) -> dict[str, Metrics]:
        callers = await self._prepare_callers()
        async with start_server_target(self.split, self.concurrency) as target:
            single_calls = await self._run_single_phase(target, callers)
            loaded_calls, rejection = await asyncio.gather(
                self._run_loaded_phase(target, callers), _probe_over_capacity(target)
            )
        metrics = self._compute_phase_metrics(target, single_calls, loaded_calls)
        metrics["past_capacity"] = rejection
        self.log(f"Partial results: {metrics}")

        # The remaining phases measure only memory, so their two servers can run concurrently.
        memory_phases = {}
        if soak_calls:
            self.log(f"{soak_calls} short calls")
            memory_phases["soak"] = run_soak_test(self.split, callers, soak_calls)
        if long_call_multiplier:
            seconds = long_call_multiplier * median(
                slot[0].seconds for slot in (*single_calls, *loaded_calls)
            )
            self.log(f"One call of {seconds:.0f} s, in {seconds / pace:.0f} s")
            memory_phases["long_call"] = run_long_call(self.split, callers[0], seconds, pace)
        results = await asyncio.gather(*memory_phases.values())
        return metrics | dict(zip(memory_phases, results, strict=True))

    async def measure_worker(self, livekit: LiveKitSettings) -> dict[str, Metrics]:
        await livekit.verify()
        callers = await self._prepare_callers()
        async with start_worker_target(self.split, self.concurrency, livekit) as target:
            single_calls = await self._run_single_phase(target, callers)
            loaded_calls = await self._run_loaded_phase(target, callers)
        metrics = self._compute_phase_metrics(target, single_calls, loaded_calls)
        worker_count, loaded = math.ceil(FLEET_CALLS / self.concurrency), metrics["loaded"]
        slowdown = loaded["p95_over_single"]  # `None` if no turn got a reply
        if "dropped" in loaded["outcomes"] or slowdown is None or slowdown > 2:
            self.log(f"One worker cannot handle {self.concurrency} calls here. Reduce --calls.")
            return metrics
        metrics["fleet"] = {
            "calls": FLEET_CALLS,
            "workers": worker_count,
            "busy_cores": round(FLEET_CALLS * loaded["cores_per_call"]),
            "memory_gb": round(worker_count * loaded["peak_mb"] / 1000),
        }
        return metrics

    async def _prepare_callers(self) -> list[Caller]:
        self.log("Synthesising the callers' replies")
        return await asyncio.to_thread(prepare_callers, self.split, self.seed, self.concurrency)

    async def _run_single_phase(self, target: LoadTarget, callers: Sequence[Caller]) -> CallsBySlot:
        self.log("Warming up with one turn")
        await warm_up(target, callers[-1])
        self.log(f"One call at a time for {self.seconds:.0f} s")
        return await run_concurrent_calls(target, callers, 1, self.seconds)

    async def _run_loaded_phase(self, target: LoadTarget, callers: Sequence[Caller]) -> CallsBySlot:
        self.log(f"{self.concurrency} concurrent calls for {self.seconds:.0f} s")
        return await run_concurrent_calls(target, callers, self.concurrency, self.seconds)

    def _compute_phase_metrics(
        self, target: LoadTarget, single_calls: CallsBySlot, loaded_calls: CallsBySlot
    ) -> dict[str, Metrics]:
        single, loaded = (
            compute_metrics(target, single_calls),
            compute_metrics(target, loaded_calls),
        )
        setup = {"cores": psutil.cpu_count(), "condition": CONDITION, "seed": self.seed}
        return {
            "setup": setup | {"seconds_each": self.seconds},
            "single": single,
            "loaded": loaded | compare_metrics(single, loaded),
        }


async def _probe_over_capacity(target: LoadTarget) -> Metrics:
    await asyncio.sleep(STAGGER_S + 1)
    start_s = time.monotonic()
    response = await probe_admission(target.url)
    return {"answer": response, "ms": round(1000 * (time.monotonic() - start_s))}
