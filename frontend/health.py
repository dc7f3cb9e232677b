"""What `/healthz` reports: whether the store and the spool can be written."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from dispatch.backend import BackendError
from dispatch.store import Store

PROBE_TIMEOUT_S = 4
CACHE_S = 1


@dataclass(frozen=True)
class StorageHealth:
    is_store_writable: bool
    is_spool_writable: bool
    spool_backlog: int


class HealthMonitor:
    """The route needs no sign-in, so requests share one probe and its result."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._probe: asyncio.Task[None] | None = None
        self._health = StorageHealth(False, False, 0)
        self._expires_s = 0.0

    async def check_health(self) -> StorageHealth:
        if not self._probe or (self._probe.done() and time.monotonic() >= self._expires_s):
            self._probe = asyncio.create_task(asyncio.to_thread(self._run_probe))
        await asyncio.wait([self._probe], timeout=PROBE_TIMEOUT_S)
        return self._health

    def _run_probe(self) -> None:
        spool = self._store.spool
        # Assigned first, since a request may time out while the store is blocked.
        self._health = StorageHealth(False, spool.is_writable(), spool.count_entries())
        with suppress(BackendError):
            self._store.check_writable()
            self._health = replace(self._health, is_store_writable=True)
        self._expires_s = time.monotonic() + CACHE_S
