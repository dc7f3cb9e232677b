"""Migration of the released database's rows, on SQLite and PostgreSQL."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine

from dispatch.store import Store
from dispatch.store.database import Database
from dispatch.store.queries import Queries
from tests.store.test_released_database import (
    FIXTURE_DIRECTORY,
    JOB_IDS,
    drop_new_keys,
    get_released_job,
)

EXPECTED_ALARMS = {
    "cancelled": ["cancelled"],
    "call_back": ["new_card"],
    "urgent_card": ["new_card", "urgent"],
    "delivery_failed": ["delivery_failed"],
    "disputed": ["call_back", "new_job"],
    "moved": ["moved"],
}


def copy_released_rows(url):
    with closing(sqlite3.connect(":memory:")) as dump, closing(Database(url)) as database:
        dump.executescript((FIXTURE_DIRECTORY / "database.sql").read_text())
        with create_engine("sqlite://", creator=lambda: dump).connect() as source:
            metadata = MetaData()
            metadata.reflect(source)
            rows = {t.name: source.execute(t.select()).all() for t in metadata.sorted_tables}
        with database.write() as session:
            config = Config(attributes={"connection": session.connection()})
            config.set_main_option("script_location", "dispatch.store:migrations")
            command.upgrade(config, "0001")
            metadata = MetaData()
            metadata.reflect(session.connection())
            for table in reversed(metadata.sorted_tables):
                session.execute(table.delete())
            for table in metadata.sorted_tables:
                session.execute(table.insert(), list(map(add_time_zones, rows[table.name])))


def add_time_zones(row):
    values = row._asdict()
    return values | {k: v.replace(tzinfo=UTC) for k, v in values.items() if type(v) is datetime}


def test_released_flags_become_alarms_and_other_data_is_kept(settings):
    copy_released_rows(settings.url)
    with closing(Store.open(settings)) as store:
        queries = Queries(store.database)
        jobs = {label: queries.get_job_detail(job_id) for label, job_id in JOB_IDS.items()}
        notes = [(j.id, e.after) for j in jobs.values() for e in j.history if e.action == "note"]
        assert notes
        for job_id, text in notes:
            assert job_id in [job.id for job in queries.list_jobs("all", text)]

    for label, job in jobs.items():
        expected = get_released_job(label)
        assert drop_new_keys(job.model_dump(mode="json"), expected) == expected, label
        assert sorted(alarm.cause for alarm in job.alarms) == EXPECTED_ALARMS.get(label, []), label
    statuses = [entry for entry in jobs["on_scene"].history if entry.action == "status"]
    assert jobs["on_scene"].on_scene_at == statuses[-1].at
