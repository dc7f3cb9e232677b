"""The board's cost must not grow with the archive.

Run as a module, this measures it: `python -m tests.store.test_scale [postgres]`.
"""

import re
import statistics
import sys
import tempfile
import time
from datetime import timedelta

import psycopg
from sqlalchemy import event, insert, select

from dispatch.store import Store, StoreSettings, queries
from dispatch.store.counts import collect_counts
from dispatch.store.maintenance import close_stale_calls
from dispatch.store.queries import Queries
from dispatch.store.tables import AlarmRow, CallRow, EventRow, HistoryRow, RequestRow
from tests.support.jobs import NUMBER, CallRecordBuilder
from tests.support.postgres import run_postgres
from voice.events import TurnTimed

TURN = TurnTimed(end_of_turn_ms=200, stt_ms=90, understanding_ms=5, tts_ms=60, total_ms=355)
GROWING_TABLES = "requests|calls|events|history|alarms"


def insert_archived_jobs(store, template, indexes):
    """Insert a cleared copy of `template`'s job per index, with its call, history and a turn."""
    with store.database.read() as session:
        request, call, turn, entry, alarm = (
            dict(session.execute(select(table.__table__).where(condition)).mappings().first())
            for table, condition in (
                (RequestRow, RequestRow.id == template.job_id),
                (CallRow, CallRow.id == template.id),
                (EventRow, EventRow.type == "turn_timed"),
                (HistoryRow, HistoryRow.request_id == template.job_id),
                (AlarmRow, AlarmRow.request_id == template.job_id),
            )
        )
    del turn["id"], entry["id"], alarm["id"]
    for start in range(0, len(indexes), 500):
        rows = {RequestRow: [], CallRow: [], EventRow: [], HistoryRow: [], AlarmRow: []}
        for index in indexes[start : start + 500]:
            key, timestamp = f"old-{index}", request["created_at"] - timedelta(minutes=index + 120)
            request_overrides = {
                "id": key,
                "status": "cleared",
                "held_reference": None,
                "live": False,
            }
            rows[RequestRow].append(
                request | request_overrides | {"created_at": timestamp, "closed_at": timestamp}
            )
            call_overrides = {
                "id": key,
                "request_id": key,
                "caller_id": f"+1{index:010}",
                "token_hash": key,
            }
            rows[CallRow].append(
                call | call_overrides | {"started_at": timestamp, "ended_at": timestamp}
            )
            rows[EventRow].append(turn | {"call_id": key})
            rows[HistoryRow].append(entry | {"request_id": key})
            rows[AlarmRow].append(alarm | {"request_id": key, "ended_at": timestamp})
        with store.database.write() as session:
            for table, values in rows.items():
                session.execute(insert(table.__table__), values)
    if not store.database.is_sqlite:
        with psycopg.connect(store.settings.database_url) as connection:
            connection.execute("ANALYZE")  # as autovacuum would have done by now


def create_template_job(store):
    return CallRecordBuilder(store, caller_id="+12025550147").record(TURN).dispatch().end()


def test_routine_queries_scan_no_growing_table(store):
    template = create_template_job(store)
    insert_archived_jobs(store, template, range(3000))
    statements = {}

    def record_statement(connection, cursor, statement, parameters, context, executemany):
        if statement.startswith("SELECT"):
            statements[statement] = parameters

    event.listen(store.database.engine, "before_cursor_execute", record_statement)
    job_queries = Queries(store.database)
    job_queries.get_board_update({})
    job_queries.list_jobs("open")
    # For a page that is a large share of this small archive, a scan of `alarms` is the best plan.
    job_queries.list_jobs("closed", limit=5)
    job_queries.get_job_detail(job_queries.resolve_job_id(template.reference))
    job_queries.list_events(template.id)
    job_queries.list_turn_timings(limit=5)
    collect_counts(store.database)
    close_stale_calls(store.database)
    caller = CallRecordBuilder(store, resume_token="secret")
    store.join(caller.id, template.reference, NUMBER)
    CallRecordBuilder(store).dispatch()
    event.remove(store.database.engine, "before_cursor_execute", record_statement)

    explain = "EXPLAIN QUERY PLAN " if store.database.is_sqlite else "EXPLAIN "
    assert len(statements) > 20
    with store.database.read() as session:
        for statement, parameters in statements.items():
            rows = session.connection().exec_driver_sql(explain + statement, parameters)
            plan = "\n".join(row[-1] for row in rows)
            assert not re.search(rf"(SCAN|Seq Scan on) ({GROWING_TABLES})", plan), (
                f"{statement}\n{plan}"
            )
            if "ORDER BY requests.closed_at" in statement and store.database.is_sqlite:
                assert "TEMP B-TREE" not in plan, statement


def test_flood_of_cards_displaces_no_job_and_no_alarm(store, monkeypatch):
    monkeypatch.setattr(queries, "MAX_BOARD_JOBS", 2)
    quiet_job = CallRecordBuilder(store).dispatch().end().acknowledge_alarms()
    alarmed = [CallRecordBuilder(store).dispatch().end(), CallRecordBuilder(store).end("callback")]
    omitted_card, _, newest_card = [
        CallRecordBuilder(store).end("callback").acknowledge_alarms() for _ in range(3)
    ]
    alarmed += [CallRecordBuilder(store).end("callback") for _ in range(3)]
    job_queries = Queries(store.database)

    update = job_queries.get_board_update({})
    expected_ids = {caller.job_id for caller in (quiet_job, *alarmed, newest_card)}
    assert (set(update.revisions), update.omitted_count) == (expected_ids, 2)
    update = job_queries.get_board_update(update.revisions, [omitted_card.job_id])
    assert ([job.id for job in update.changed], update.omitted_count) == ([omitted_card.job_id], 2)


def run_benchmark(urls):
    """Alternate between the two sizes, so that machine load affects both equally."""
    stores = []
    for size, address in zip((1_000, 100_000), urls, strict=True):
        store = Store.open(StoreSettings(database_url=address, _env_file=None))
        *_, template = [create_template_job(store) for _ in range(50)]
        insert_archived_jobs(store, template, range(size - 50))
        stores.append((Queries(store.database), template.job_id))
    tasks = {
        "open the board": lambda job_queries, _: job_queries.get_board_update({}),
        "open a job": lambda job_queries, job_id: job_queries.get_job_detail(job_id),
        "open the history": lambda job_queries, _: job_queries.list_jobs("closed"),
        "search, finding nothing": lambda job_queries, _: job_queries.list_jobs("all", "nowhere"),
    }
    for name, task in tasks.items():
        times = [], []
        for _ in range(101):
            for durations, arguments in zip(times, stores, strict=True):
                started = time.perf_counter()
                task(*arguments)
                durations.append(time.perf_counter() - started)
        small, large = (1000 * statistics.median(durations) for durations in times)
        print(f"{name}: {small:.1f} ms, {large:.1f} ms, ratio {large / small:.2f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["postgres"]:
        with run_postgres() as server:
            run_benchmark([server.create_database(), server.create_database()])
    else:
        with tempfile.TemporaryDirectory() as directory:
            run_benchmark([f"sqlite:///{directory}/small.db", f"sqlite:///{directory}/large.db"])
