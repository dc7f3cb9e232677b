"""Guards for actions with side effects: wait for the end of the turn, and run only once."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any


class TurnTracker:
    """A turn lasts from the caller's first sound until its transcript has been processed."""

    def __init__(self) -> None:
        self._idle = asyncio.Event()
        self._idle.set()
        self._idle_since_s = float("-inf")

    @property
    def is_in_turn(self) -> bool:
        return not self._idle.is_set()

    def begin(self) -> None:
        self._idle.clear()

    def end(self) -> None:
        if self.is_in_turn:
            self._idle_since_s = asyncio.get_running_loop().time()
            self._idle.set()

    async def wait_until_idle(self, hold_s: float = 0.0) -> None:
        """Return once no turn has been in progress for `hold_s`.

        A turn during the wait may have retracted the action, so check again before running it.
        """
        loop = asyncio.get_running_loop()
        while True:
            await self._idle.wait()
            remaining_s = self._idle_since_s + hold_s - loop.time()
            if remaining_s <= 0 and not self.is_in_turn:
                return
            await asyncio.sleep(remaining_s)


class IdempotentExecutor[T]:
    """Runs an action once for each key, however often it is requested."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, asyncio.Task[T]] = {}

    async def run(self, key: Hashable, action: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Return the first run's result. Cancelling a waiter does not cancel the action."""
        run = self._runs.get(key)
        if run is None:
            run = self._runs[key] = asyncio.create_task(action())
        return await asyncio.shield(run)

    def cancel(self, key: Hashable) -> None:
        if run := self._runs.get(key):
            run.cancel()

    async def aclose(self) -> None:
        """Wait for running actions, so that no side effect is left incomplete."""
        await asyncio.gather(*self._runs.values(), return_exceptions=True)
