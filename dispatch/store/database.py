"""Connections and transactions, with all SQLite- and PostgreSQL-specific code."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import psycopg
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus
from sqlalchemy import URL, Connection, Engine, create_engine, event, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.orm import Session

from dispatch.backend import BackendError
from voice.errors import UserError

LOCK_TIMEOUT_S = 3
"""Timeout for a connection or a lock. It is short because a caller is waiting."""
PING_TIMEOUT_S = 1
"""Timeout for checking a pooled PostgreSQL connection, which is then replaced."""
CHECKPOINT_TIMEOUT_S = 0.25
"""How long a checkpoint waits for readers. It blocks every writer meanwhile."""
MIGRATION_LOCK_ID = 0x726F6164
HAS_WAL_RESET_BUG = sqlite3.sqlite_version_info < (3, 51, 3)
"""A checkpoint that overlaps a commit can lose data: https://sqlite.org/wal.html#walresetbug"""

# Alembic keeps the running migration in module globals.
_migration_lock = threading.Lock()


class Database:
    def __init__(self, url: URL) -> None:
        self.now: Callable[[], datetime] = lambda: datetime.now(UTC)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _create_sqlite_engine(url) if self.is_sqlite else _create_postgres_engine(url)
        # SQLite's busy handler sleeps and retries, which lets one thread starve the others.
        self._write_semaphore = threading.Semaphore(1 if self.is_sqlite else 1_000)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with _translate_errors(), Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Yield a transaction that is durably committed when the block exits."""
        with self._lock_writes() as remaining_s, _translate_errors():
            engine = self.engine.execution_options(writes=True, lock_timeout_s=remaining_s)
            with Session(engine, expire_on_commit=False) as session, session.begin():
                yield session

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "dispatch.store:migrations")
        with _migration_lock, self.write() as session:
            if not self.is_sqlite:
                # A migration, or the wait for another process's migration, has no timeout.
                connection = session.connection().connection.driver_connection
                cast(_TimeoutConnection, connection).timeout_s = None
                session.execute(text("SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0"))
                session.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK_ID})"))
            config.attributes["connection"] = session.connection()
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise UserError(
                    "DATABASE_URL: that database belongs to a newer version or another program"
                ) from None
        self.engine.dispose()

    def truncate_wal(self) -> bool:
        """Truncate SQLite's write-ahead log, which still holds the pages of erased rows.

        Return `False` if another connection, such as a backup's, still uses those pages.
        """
        if not self.is_sqlite:
            return True
        with self._lock_writes(), _translate_errors(), self.engine.connect() as connection:
            connection.execution_options(skip_begin=True, lock_timeout_s=CHECKPOINT_TIMEOUT_S)
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
        return not is_busy

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _lock_writes(self) -> Iterator[float]:
        """Serialise SQLite's commits and checkpoints. Yield what remains of `LOCK_TIMEOUT_S`."""
        deadline_s = time.monotonic() + LOCK_TIMEOUT_S
        if not self._write_semaphore.acquire(timeout=LOCK_TIMEOUT_S):
            raise BackendError("the database is too busy")
        try:
            with self._lock_other_processes(max(0, deadline_s - time.monotonic())):
                yield max(0, deadline_s - time.monotonic())
        finally:
            self._write_semaphore.release()

    def _lock_other_processes(self, timeout_s: float) -> AbstractContextManager[object]:
        if not (self.is_sqlite and HAS_WAL_RESET_BUG):
            return nullcontext()
        path = f"{get_sqlite_path(self.engine.url).resolve()}-lock"
        try:
            return FileLock(path, mode=0o600).acquire(timeout_s, poll_interval=0.005)
        except OSError as error:
            raise BackendError(error.strerror or "database is locked") from None


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        # The message is logged, and lines after the first can quote a row.
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise BackendError(str(cause).partition("\n")[0]) from None


def get_sqlite_path(url: URL) -> Path:
    return Path(str(url.database)).expanduser()


def _create_sqlite_engine(url: URL) -> Engine:
    path = get_sqlite_path(url)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        # SQLite copies these permissions to its log. An existing file is not opened, because
        # closing it would release all of this process's POSIX locks on it.
        path.touch(mode=0o600)
    engine = create_engine(
        url.set(database=str(path)),
        connect_args={"timeout": LOCK_TIMEOUT_S, "isolation_level": None},
        hide_parameters=True,
        max_overflow=-1,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA secure_delete=ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        options = connection.get_execution_options()
        timeout_ms = round(1000 * options.get("lock_timeout_s", LOCK_TIMEOUT_S))
        cast(sqlite3.Connection, connection.connection.driver_connection).execute(
            f"PRAGMA busy_timeout = {timeout_ms}"
        )
        if not options.get("skip_begin"):
            # SQLite has no row locks, so a writer takes the database lock before it reads.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")

    return engine


class _TimeoutConnection(psycopg.Connection):
    """Times out on an unresponsive server, which no socket option detects."""

    timeout_s: float | None = LOCK_TIMEOUT_S + 1

    def wait[T](self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.timeout_s)
        except psycopg.OperationalError:
            if self.info.transaction_status == TransactionStatus.ACTIVE:
                self.close()
            raise


def _create_postgres_engine(url: URL) -> Engine:
    engine = create_engine(
        url, hide_parameters=True, pool_pre_ping=True, pool_timeout=LOCK_TIMEOUT_S
    )

    @event.listens_for(engine, "do_connect")
    def connect(
        _: object, __: object, args: list[Any], options: dict[str, Any]
    ) -> _TimeoutConnection:
        # Behind a transaction pooler, a prepared statement may be on another server connection.
        return _TimeoutConnection.connect(
            *args, **{"connect_timeout": LOCK_TIMEOUT_S, **options, "prepare_threshold": None}
        )

    @event.listens_for(engine, "checkin")
    def shorten_timeout(connection: _TimeoutConnection | None, _: object) -> None:
        if connection:
            connection.timeout_s = PING_TIMEOUT_S

    @event.listens_for(engine, "checkout")  # fires after the ping
    def restore_timeout(connection: _TimeoutConnection, *_: object) -> None:
        connection.timeout_s = _TimeoutConnection.timeout_s

    @event.listens_for(engine, "begin")
    def set_timeouts(connection: Connection) -> None:
        # Local, because a transaction pooler shares a session between its clients. The idle
        # timeout releases the row locks of a worker that hangs in a transaction.
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_S}s'; "
            f"SET LOCAL statement_timeout = '{LOCK_TIMEOUT_S + 1}s'; "
            "SET LOCAL idle_in_transaction_session_timeout = '30s'"
        )

    return engine
