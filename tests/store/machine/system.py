"""The system under test: a worker and a server on one database, with one clock."""

from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, event, select

from dispatch.backend import BackendError
from dispatch.store import Store
from dispatch.store.queries import Queries
from dispatch.store.tables import Base, CallRow, MessageRow


@dataclass(frozen=True)
class Outage:
    """The worker loses the database. The server keeps it, so dispatchers go on working."""

    after_transactions: int = 0
    """The number of transactions that still succeed."""
    commits: bool = False
    """The first transaction that fails has committed."""
    duration_steps: int = 0
    """0 fails one transaction, so that a retry succeeds."""


class System:
    def __init__(self, server, spool_directory):
        """Delete every request of `server`, which is reused because a migration is slow."""
        self.server, self.queries = server, Queries(server.database)
        self.time = datetime(2030, 1, 1, tzinfo=UTC)
        self.outage = None
        self.failure_count = self.ambiguous_commit_count = 0
        self._transaction_count = self._step_count = 0
        self._settings = server.settings.model_copy(update={"spool_directory": spool_directory})
        server.database.now = self._read_clock
        self._has_written = False
        event.listen(server.database.engine, "commit", self._record_commit)
        with server.database.write() as session:
            for table in reversed(Base.metadata.sorted_tables):
                if table.name != "switches":
                    session.execute(delete(table))
        self._open_worker()

    def close(self):
        event.remove(self.server.database.engine, "commit", self._record_commit)

    def restart_worker(self):
        self.worker.close()
        self.server.database.migrate()
        self._open_worker()

    def start_outage(self, outage):
        if outage and not self.outage:
            self.outage, self._transaction_count, self._step_count = outage, 0, 0

    def finish_step(self):
        self.time += timedelta(seconds=1)
        self._step_count += 1
        if self.outage and self._step_count >= self.outage.duration_steps:
            self.outage = None

    def pop_has_written(self):
        """Return whether anything has committed since the last call, which saves most reads."""
        has_written, self._has_written = self._has_written, False
        return has_written

    def read_requests(self):
        """Return the listed requests by id, and the request id of each call."""
        requests = {job.id: job for job in self.queries.list_jobs("all")}
        with self.server.database.read() as session:
            return requests, dict(session.execute(select(CallRow.id, CallRow.request_id)).all())

    def read_messages(self, job_id, *, after_sequence):
        query = select(MessageRow.body).filter_by(request_id=job_id).order_by(MessageRow.sequence)
        with self.server.database.read() as session:
            return session.scalars(query.where(MessageRow.sequence > after_sequence)).all()

    def _record_commit(self, _connection):
        self._has_written = True

    def _read_clock(self):
        self.time += timedelta(milliseconds=1)
        return self.time

    def _open_worker(self):
        # The engine is shared, because a new one would compile every statement again.
        database = copy(self.server.database)
        database.write = lambda: self._inject_failure(self.server.database.write)
        self.worker = Store(database, self._settings)

    @contextmanager
    def _inject_failure(self, write):
        outage = self.outage
        self._transaction_count += 1
        if not outage or self._transaction_count <= outage.after_transactions:
            with write() as session:
                yield session
            return
        if not outage.duration_steps:
            self.outage = None
        self.failure_count += 1
        if outage.commits and self._transaction_count == outage.after_transactions + 1:
            with write() as session:
                yield session
            self.ambiguous_commit_count += 1
        raise BackendError("the connection was lost")
