"""Samples the memory and CPU time of a process under test."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import numpy as np
import psutil
from livekit.agents import utils

from sim.bench.processes import ChildProcess

SAMPLE_INTERVAL_S = 0.25


class _Sample(NamedTuple):
    time_s: float
    resident_mb: float
    cpu_s: float
    client_cpu_s: float


class ProcessMonitor:
    def __init__(self, child: ChildProcess) -> None:
        self._child = child
        self._process = psutil.Process(child.process.pid)
        self._samples: list[_Sample] = []

    def check_running(self) -> None:
        """Raise `UserError` if the process has exited."""
        if self._child.process.returncode is not None:
            raise self._child.make_error("roadside exited under load")

    async def collect_samples(self) -> None:
        with suppress(psutil.NoSuchProcess):
            while True:
                resident_mb = self._process.memory_info().rss / 1e6
                cpu_s = sum(self._process.cpu_times()[:2])
                sample = _Sample(time.monotonic(), resident_mb, cpu_s, time.process_time())
                self._samples.append(sample)
                await asyncio.sleep(SAMPLE_INTERVAL_S)

    def get_memory_mb(self, start_s: float, end_s: float) -> list[float]:
        return [sample.resident_mb for sample in self._get_samples(start_s, end_s)]

    def get_core_usage(self, start_s: float, end_s: float) -> tuple[float, float]:
        """Return the mean core usage of the monitored process, and of this one (the callers)."""
        first, *_, last = self._get_samples(start_s, end_s)
        elapsed_s = last.time_s - first.time_s
        cpu_s, client_cpu_s = last.cpu_s - first.cpu_s, last.client_cpu_s - first.client_cpu_s
        return cpu_s / elapsed_s, client_cpu_s / elapsed_s

    def _get_samples(self, start_s: float, end_s: float) -> list[_Sample]:
        """Include the adjacent sample on each side, so that the result has at least two."""
        first, last = np.searchsorted([sample.time_s for sample in self._samples], [start_s, end_s])
        return self._samples[max(0, min(first, len(self._samples) - 1) - 1) : last + 1]


@asynccontextmanager
async def monitor_process(child: ChildProcess) -> AsyncIterator[ProcessMonitor]:
    monitor = ProcessMonitor(child)
    task = asyncio.create_task(monitor.collect_samples())
    try:
        yield monitor
    finally:
        await utils.aio.cancel_and_wait(task)
    monitor.check_running()
