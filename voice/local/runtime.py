"""Local models load once per process, and run single-threaded in a shared thread pool."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime
from livekit.agents.utils.hw import get_cpu_monitor

from voice.errors import UserError

# A cgroup quota or the CPU affinity mask may allow fewer cores than the host has.
_AFFINITY_COUNT = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
)
WORKER_COUNT = max(1, min(round(get_cpu_monitor().cpu_count()), _AFFINITY_COUNT or 1))

_pool = ThreadPoolExecutor(WORKER_COUNT, thread_name_prefix="inference")


async def run_inference[T](function: Callable[[], T]) -> T:
    """Run `function` in the pool. If this is cancelled while it is queued, it never runs."""
    return await asyncio.wrap_future(_pool.submit(function))


def cache_with_lock[T](load: Callable[[str], T]) -> Callable[[str], T]:
    """Like `functools.cache`, but concurrent callers wait for a single call of `load`."""
    lock = threading.Lock()
    cached = functools.cache(load)

    def load_with_lock(name: str) -> T:
        with lock:
            return cached(name)

    return load_with_lock


def open_session(model_path: Path) -> onnxruntime.InferenceSession:
    """Open a session that runs on the calling thread, so that no worker thread spin-waits."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # The arena would retain the memory allocated for the longest input.
    options.enable_cpu_mem_arena = False
    try:
        return onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise UserError(
            f"cannot load the model {model_path.resolve()} ({type(error).__name__}): "
            "delete it and run `roadside download-files`, or reinstall if it is part of the package"
        ) from error
