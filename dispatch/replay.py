"""Applies spooled calls to the store."""

import logging
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from dispatch.backend import Backend, RejectedWriteError
from dispatch.events import CallbackNeeded, CallInfo
from dispatch.spool import SpooledCall, get_call_id, lock_call_file, read_call, read_header
from dispatch.writes import UNSTORED_WRITE_REASON, SpoolEntry

logger = logging.getLogger("roadside.spool")

# Above any entry's, so that the flag for a damaged file is also stored exactly once.
_LAST_SEQUENCE = 2**31 - 1


def replay_spool(backend: Backend) -> None:
    """Store and delete the files that no live call holds, oldest first. Raises `BackendError`."""
    if not backend.spool.list_paths():
        return
    # One process replays at a time, or a redial could overtake the call before it.
    with suppress(Timeout), backend.spool.lock_replay():
        for path in backend.spool.list_paths():
            try:
                _replay_file(backend, path)
            except Timeout, FileNotFoundError:
                pass  # its call is live, or has just ended
            except (OSError, RejectedWriteError) as error:
                logger.error("cannot replay %s: %s", path, error)


def replay_earlier_calls(backend: Backend, info: CallInfo) -> None:
    """Store the spooled calls from the browser or phone of `info`. Raises `BackendError`."""
    for path in backend.spool.list_paths():
        if get_call_id(path) == info.id:
            return
        with suppress(OSError, RejectedWriteError):
            other = read_header(path).info
            identity = other.resume_token or other.caller_id
            if identity and identity == (info.resume_token or info.caller_id):
                _apply_call(backend, read_call(path))


def _replay_file(backend: Backend, path: Path) -> None:
    with lock_call_file(path):
        call = read_call(path)
        _apply_call(backend, call)
        if call.is_damaged:
            logger.error("call %s: skipped unreadable spool entries", call.header.info.id)
            at = call.entries[-1].at if call.entries else call.header.started_at
            flag = CallbackNeeded(reason=UNSTORED_WRITE_REASON)
            entry = SpoolEntry(sequence=_LAST_SEQUENCE, at=at, write=flag)
            backend.apply_entries(call.header.info.id, [entry], is_live=False)
        path.unlink()


def _apply_call(backend: Backend, call: SpooledCall) -> None:
    backend.open_call(call.header.info, call.header.started_at)
    backend.apply_entries(call.header.info.id, call.entries, is_live=False)
