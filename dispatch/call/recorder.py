"""Spools a call's writes, and applies them to the store in order."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from dispatch.backend import HEARTBEAT_S, Backend, BackendError, Request
from dispatch.events import CallInfo
from dispatch.replay import replay_earlier_calls
from dispatch.spool import SpoolHeader, SpoolWriter
from dispatch.writes import Amendment, Cancellation, Clip, SpoolEntry, Write
from voice.events import Scored

logger = logging.getLogger("roadside.call")


@dataclass(frozen=True)
class StoreTimeouts:
    open_s: float = 3
    """The greeting waits for the open."""
    commit_s: float = 5
    """With the end of the turn and speech synthesis, it puts the apology within 8 s."""
    close_s: float = 2.5
    """Shorter than the page's wait for `call_ended` after a hang-up."""
    retry_delays_s: tuple[float, ...] = (0.2, 0.8)
    heartbeat_s: float = HEARTBEAT_S


DEFAULT_TIMEOUTS = StoreTimeouts()


class Recorder:
    """One thread per call makes every write.

    That keeps the writes in order, and a blocked database cannot exhaust the event loop's default
    executor, which end-of-turn detection needs.
    """

    def __init__(
        self,
        backend: Backend,
        info: CallInfo,
        get_seen_revision: Callable[[], int],
        timeouts: StoreTimeouts | None = None,
    ) -> None:
        self._backend = backend
        self._header = SpoolHeader(info=info, started_at=backend.get_time())
        self._get_seen_revision = get_seen_revision
        self._timeouts = timeouts or DEFAULT_TIMEOUTS
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="recorder")
        self._is_open = False
        self._sequence = 0
        self._backlog: list[SpoolEntry] = []
        self._backlog_lock = threading.Lock()
        self._unread_request: Request | None = None
        self._flush_requested = asyncio.Event()

    def add_write(self, write: Write) -> None:
        """Once this returns, `write` survives the end of the process."""
        self._sequence += 1
        entry = SpoolEntry(
            sequence=self._sequence,
            at=self._backend.get_time(),
            seen_revision=self._get_seen_revision(),
            write=write,
        )
        with self._backlog_lock:
            self._spool_writer.append(entry)
            self._backlog.append(entry)
        if not isinstance(write, Scored | Clip):  # these can wait for the next heartbeat
            self._flush_requested.set()

    def has_pending(self, write_type: type) -> bool:
        with self._backlog_lock:
            return any(isinstance(entry.write, write_type) for entry in self._backlog)

    def pop_request(self) -> Request | None:
        """Return the last heartbeat's result, unless a later write has made it stale."""
        with self._backlog_lock:
            request, self._unread_request = self._unread_request, None
        return request

    async def open(self) -> Request:
        """Raises `BackendError`, after which any later write opens the call."""
        _ = self._spool_writer
        return await self._run_with_timeout(lambda request: request, self._timeouts.open_s, ())

    async def commit[T](self, write: Callable[[], T]) -> T:
        """Flush the backlog and run `write`, which is not spooled. Raises `BackendError`."""
        return await self._run_with_retries(lambda _: write(), self._timeouts.commit_s)

    async def submit(self, change: Amendment | Cancellation | None) -> Request:
        """Flush the backlog and `change`. After a `BackendError`, both are still applied later."""
        if change:
            self.add_write(change)
        return await self._run_with_retries(lambda request: request, self._timeouts.commit_s)

    async def send_heartbeat(self) -> None:
        """Flush the backlog, and keep the result for `pop_request`. Raises `BackendError`."""

        def flush() -> None:
            self._unread_request = self._flush()

        self._flush_requested.clear()
        await asyncio.get_running_loop().run_in_executor(self._executor, flush)

    async def run_heartbeat(self, on_heartbeat: Callable[[], None]) -> None:
        """Send heartbeats, and one at once after a write is added, until cancelled."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._timeouts.heartbeat_s):
                    await self._flush_requested.wait()
            try:
                await self.send_heartbeat()
            except BackendError as error:
                logger.warning("call %s is being spooled: %s", self._header.info.id, error)
                await asyncio.sleep(self._timeouts.heartbeat_s)
            else:
                on_heartbeat()

    async def close(self) -> Request | None:
        """Flush the backlog. Return None if it is left in the spool for replay."""
        try:
            return await self._run_with_retries(lambda request: request, self._timeouts.close_s)
        except BackendError as error:
            logger.warning("call %s ended in the spool: %s", self._header.info.id, error)
            await asyncio.to_thread(self._spool_writer.sync)
            return None
        finally:
            self.release()

    def release(self) -> None:
        """Stop writing, as the end of the process would."""
        self._executor.shutdown(wait=False, cancel_futures=True)
        with self._backlog_lock:
            self._spool_writer.close(is_committed=self._is_open and not self._backlog)

    @cached_property
    def _spool_writer(self) -> SpoolWriter:
        return SpoolWriter(self._backend.spool, self._header)

    async def _run_with_retries[T](self, operation: Callable[[Request], T], timeout_s: float) -> T:
        return await self._run_with_timeout(operation, timeout_s, self._timeouts.retry_delays_s)

    async def _run_with_timeout[T](
        self, operation: Callable[[Request], T], timeout_s: float, retry_delays_s: tuple[float, ...]
    ) -> T:
        abandoned = threading.Event()

        def flush_and_run() -> T:
            request = self._flush()
            # The thread cannot be cancelled, and the caller may have been told of a failure.
            if abandoned.is_set():
                raise BackendError("the write was abandoned")
            self._unread_request = None
            return operation(request)

        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(timeout_s):
                for delay_s in retry_delays_s:
                    with contextlib.suppress(BackendError):
                        return await loop.run_in_executor(self._executor, flush_and_run)
                    await asyncio.sleep(delay_s)
                return await loop.run_in_executor(self._executor, flush_and_run)
        except TimeoutError:
            raise BackendError(f"the database did not answer within {timeout_s} s") from None
        finally:
            abandoned.set()

    def _flush(self) -> Request:
        backend, info = self._backend, self._header.info
        try:
            if not self._is_open:
                replay_earlier_calls(backend, info)
                request = backend.open_call(info, self._header.started_at)
                self._is_open = True
                if not self._backlog:
                    return request
            entries = list(self._backlog)
            request = backend.apply_entries(info.id, entries, is_live=True)
        except BackendError:
            self._spool_writer.sync()
            raise
        with self._backlog_lock:
            del self._backlog[: len(entries)]
            if entries and not self._backlog:
                self._spool_writer.clear_entries()
        return request
