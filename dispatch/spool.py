"""The spool: one append-only file per call, holding the writes that are not yet committed.

A file is a JSON header and one JSON line per entry. The call's process holds the lock file
beside it, which the kernel releases if the process dies. Applying an entry is idempotent, so any
process may do so at any time; only the holder of the lock may truncate or delete the file.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import quote, unquote

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, ValidationError

from dispatch.events import CallInfo
from dispatch.files import sync_to_disk
from dispatch.writes import SpoolEntry

logger = logging.getLogger("roadside.spool")


class SpoolHeader(BaseModel):
    info: CallInfo
    started_at: datetime


@dataclass(frozen=True)
class SpooledCall:
    header: SpoolHeader
    entries: list[SpoolEntry]
    is_damaged: bool
    """A line could not be parsed."""


class SpoolWriter:
    """A live call's file. A write that fails is logged, since the call still has it in memory."""

    def __init__(self, spool: Spool, header: SpoolHeader) -> None:
        self._header = header.model_dump_json().encode()
        self._call_id = header.info.id
        self._file: FileIO | None = None
        self._lock_stack = ExitStack()
        self._has_warned = False
        with self._log_failure():
            self._path = spool.allocate_path(self._call_id)
            self._lock_stack.enter_context(lock_call_file(self._path))
            self._path.touch(mode=0o600, exist_ok=False)
            self._file = self._path.open("ab", buffering=0)
            self._file.write(self._header)

    def append(self, entry: SpoolEntry) -> None:
        if self._file:
            with self._log_failure():
                # The newline comes first, so that a partial write damages no later entry.
                self._file.write(b"\n" + entry.model_dump_json().encode())

    def clear_entries(self) -> None:
        if self._file:
            with self._log_failure():
                self._file.truncate(len(self._header))

    def sync(self) -> None:
        """Make the entries survive a power failure. Without it, they survive the process."""
        if self._file:
            with self._log_failure():
                # By path, because another thread may close `_file` meanwhile.
                sync_to_disk(self._path)
                sync_to_disk(self._path.parent)

    def close(self, *, is_committed: bool) -> None:
        """Delete the file if `is_committed`, and otherwise release it for replay."""
        file, self._file = self._file, None
        with self._log_failure(), self._lock_stack:
            if file:
                file.close()
                if is_committed:
                    self._path.unlink()

    @contextmanager
    def _log_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            if not self._has_warned:
                cause = error if isinstance(error, OSError) else type(error).__name__
                logger.warning("call %s: cannot write to the spool: %s", self._call_id, cause)
            self._has_warned = True


class Spool:
    """The spool of one database. Any number of processes of one user may share `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def allocate_path(self, call_id: str) -> Path:
        """Files sort in the order of their creation, whatever the wall clock does."""
        self._create_directory()
        index = max((int(path.name.partition("-")[0]) for path in self.list_paths()), default=0)
        return self.directory / f"{index + 1:012}-{quote(call_id, safe='')}.jsonl"

    def list_paths(self) -> list[Path]:
        return sorted(self.directory.glob("[0-9]" * 12 + "-*.jsonl"))

    def list_call_ids(self) -> set[str]:
        return {get_call_id(path) for path in self.list_paths()}

    def count_entries(self) -> int:
        entry_count = 0
        for path in self.list_paths():
            with suppress(OSError):
                entry_count += path.read_bytes().count(b"\n")
        return entry_count

    def is_writable(self) -> bool:
        try:
            self._create_directory()
            with TemporaryFile(dir=self.directory, buffering=0) as probe:
                probe.write(b"\n")
        except OSError:
            return False
        return True

    def lock_replay(self) -> AbstractContextManager[object]:
        """Raises `filelock.Timeout` while another process is replaying."""
        return _create_lock(self.directory / "replay.lock")

    def _create_directory(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)


def get_call_id(path: Path) -> str:
    return unquote(path.stem.partition("-")[2])


def read_header(path: Path) -> SpoolHeader:
    """A damaged header is replaced, so that the entries are still stored. Raises `OSError`."""
    with path.open("rb") as file:
        try:
            return SpoolHeader.model_validate_json(file.readline())
        except ValidationError:
            modified_at = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
    return SpoolHeader(info=CallInfo(id=get_call_id(path), channel="phone"), started_at=modified_at)


def read_call(path: Path) -> SpooledCall:
    """Raises `OSError`."""
    entries, lines = [], path.read_bytes().split(b"\n")[1:]
    for line in lines:
        with suppress(ValidationError):
            entries.append(SpoolEntry.model_validate_json(line))
    return SpooledCall(read_header(path), entries, is_damaged=len(entries) < len(lines))


@contextmanager
def lock_call_file(path: Path) -> Iterator[None]:
    """Raises `filelock.Timeout` while its call is live, and `OSError` on any other failure."""
    lock_path = path.with_suffix(".lock")
    lock = _create_lock(lock_path)
    lock.acquire()
    try:
        yield
    finally:
        lock.release()
        # Only the one process that is replaying can take it next, so there is no race to lose.
        with suppress(OSError):
            lock_path.unlink()


def _create_lock(path: Path) -> BaseFileLock:
    return FileLock(path, timeout=0, mode=0o600, thread_local=False)
