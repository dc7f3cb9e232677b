"""Background maintenance. Safe to run in any number of processes concurrently."""

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import select

from dispatch.backend import HEARTBEAT_S, BackendError
from dispatch.delivery.webhook import deliver_messages
from dispatch.replay import replay_spool
from dispatch.store import calls
from dispatch.store.accounts import SYSTEM
from dispatch.store.change import CLOCK_TOLERANCE, change_request
from dispatch.store.clock import drop_future_arrivals
from dispatch.store.database import Database
from dispatch.store.erasure import complete_erasures
from dispatch.store.outbox import Outbox
from dispatch.store.retention import BATCH_SIZE, delete_expired_data
from dispatch.store.settings import StoreSettings
from dispatch.store.store import Store
from dispatch.store.tables import CallRow

logger = logging.getLogger(__name__)

HEARTBEAT_TIMEOUT = timedelta(seconds=5 * HEARTBEAT_S)
RETENTION_INTERVAL_S = 600
REPLAY_INTERVAL_S = 1
ERASURE_INTERVAL_S = 5
OVERDUE_CHECK_INTERVAL_S = 15


async def run_maintenance(store: Store, settings: StoreSettings) -> None:
    """Replay the spool, deliver the outbox, close stale calls, and apply retention and erasure."""
    database, outbox = store.database, Outbox(store.database)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(run_periodically(lambda: replay_spool(store), REPLAY_INTERVAL_S))
        tasks.create_task(run_periodically(lambda: close_stale_calls(database), HEARTBEAT_S))
        tasks.create_task(
            run_periodically(lambda: delete_expired_data(database, settings), RETENTION_INTERVAL_S)
        )
        tasks.create_task(
            run_periodically(
                lambda: complete_erasures(database, store.spool.list_call_ids()), ERASURE_INTERVAL_S
            )
        )
        tasks.create_task(
            run_periodically(lambda: drop_future_arrivals(database), OVERDUE_CHECK_INTERVAL_S)
        )
        if settings.endpoint:
            tasks.create_task(deliver_messages(outbox, settings.endpoint))
        else:
            tasks.create_task(
                run_periodically(outbox.flag_overdue_messages, OVERDUE_CHECK_INTERVAL_S)
            )


async def run_periodically(run_batch: Callable[[], bool | None], interval_s: float) -> None:
    """`run_batch` returns `True` if more work is pending, which shortens the next interval."""
    is_failing = False
    while True:
        has_more = False
        try:
            has_more, is_failing = bool(await asyncio.to_thread(run_batch)), False
        except BackendError as error:
            if not is_failing:
                logger.warning("Maintenance is waiting for the database: %s", error)
            is_failing = True
        except Exception:
            # An exception would cancel the whole task group, including webhook delivery.
            logger.exception("Maintenance failed")
        await asyncio.sleep(0.2 if has_more else interval_s)


def close_stale_calls(database: Database) -> bool:
    now = database.now()
    # A heartbeat in the future predates a step back of the clock. A live call soon replaces it.
    is_recent = CallRow.heartbeat_at.between(now - HEARTBEAT_TIMEOUT, now + CLOCK_TOLERANCE)
    stale_query = select(CallRow).where(CallRow.ended_at.is_(None), ~is_recent)
    with database.read() as session:
        stale_calls = session.scalars(stale_query.limit(BATCH_SIZE)).all()
    for candidate in stale_calls:
        with change_request(database, candidate.request_id, SYSTEM) as change:
            recheck_query = stale_query.filter_by(id=candidate.id, request_id=candidate.request_id)
            if call := change.session.scalar(recheck_query):
                call.ended_at = min(call.heartbeat_at, now)
                calls.detach_call(change, call, calls.STALE_CALL_REASON)
    return len(stale_calls) == BATCH_SIZE
