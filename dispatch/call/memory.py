"""Bounds the resident memory of a process that runs calls."""

import asyncio
import ctypes
import gc
import sys

TRIM_INTERVAL_S = 10


async def trim_memory_periodically() -> None:
    """Run until cancelled. Start it after all models are loaded."""
    # Without the freeze, a full collection traverses every loaded object and pauses all calls.
    gc.collect()
    gc.freeze()
    # glibc retains each thread's freed memory, so resident size would stay at its peak.
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    malloc_trim = getattr(libc, "malloc_trim", None)
    while True:
        # A finished call is a reference cycle with megabytes of audio in too few objects to trigger
        # a collection.
        gc.collect()
        if malloc_trim:
            await asyncio.to_thread(malloc_trim, 0)
        await asyncio.sleep(TRIM_INTERVAL_S)
