import resource
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from filelock import FileLock
from sqlalchemy import event, text

from dispatch.backend import BackendError
from dispatch.store import Store, StoreSettings, database
from dispatch.store.change import change_request
from dispatch.store.counts import collect_counts
from dispatch.store.tables import Base
from tests.support.jobs import FIELDS, SECRET, CallRecordBuilder, get_board_jobs, make_field
from voice.errors import UserError

only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize(
    "database_url", [pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)
HANG_TIMEOUT_S = 30


@pytest.fixture(autouse=True)
def long_timeouts():
    """Override the fixture: these tests need the production timeouts."""


def test_migrations_match_table_definitions(settings):
    with ThreadPoolExecutor(3) as pool:
        stores = list(pool.map(Store.open, [settings] * 3))
    with stores[0].database.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Base.metadata) == []
    for store in stores:
        store.close()


def test_open_rejects_newer_schema_version(store):
    with store.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UserError, match="newer version"):
        Store.open(store.settings)


def test_default_database_is_private_and_durable(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "odd ?#%41 directory"))
    with closing(Store.open(StoreSettings.load())) as store:
        CallRecordBuilder(store).dispatch()
        (path,) = tmp_path.rglob("roadside.db")
        modes = {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
        assert (modes, stat.S_IMODE(path.parent.stat().st_mode)) == ({0o600}, 0o700)
        with store.database.read() as session:
            assert session.scalar(text("PRAGMA synchronous")) == 2


@pytest.mark.parametrize(
    ("variables", "expected_error"),
    [
        ({"DATABASE_URL": "roadside.db"}, "DATABASE_URL: use sqlite:///"),
        ({"DATABASE_URL": "mysql://me:hunter2@db/jobs"}, "DATABASE_URL: use sqlite:///"),
        ({"DATABASE_URL": "sqlite://"}, "DATABASE_URL: name a file"),
        ({"ROADSIDE_WEBHOOK_URL": "https://example.com/"}, "ROADSIDE_WEBHOOK_SECRET must be set"),
        ({"ROADSIDE_WEBHOOK_URL": "example.com"}, "ROADSIDE_WEBHOOK_URL: give an https"),
        (
            {"ROADSIDE_WEBHOOK_URL": "http://example.com/", "ROADSIDE_WEBHOOK_SECRET": SECRET},
            "ROADSIDE_WEBHOOK_URL: jobs hold personal data",
        ),
        ({"ROADSIDE_WEBHOOK_SECRET": "hunter2"}, "ROADSIDE_WEBHOOK_SECRET: give at least"),
        ({"ROADSIDE_KEEP_AUDIO_DAYS": "-1"}, "ROADSIDE_KEEP_AUDIO_DAYS"),
    ],
)
def test_invalid_setting_error_names_variable_without_value(monkeypatch, variables, expected_error):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=expected_error) as raised:
        StoreSettings.load()
    assert "hunter2" not in str(raised.value)


def test_open_failure_is_one_line_without_password(tmp_path, receiver):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a database, and not to be overwritten" * 20)
    unreachable_url = f"postgres://me:hunter2@127.0.0.1:{receiver.server_port}/jobs"
    for url in (
        f"sqlite:///{notes}",
        f"sqlite:///{notes}/a.db",
        f"sqlite:///{tmp_path}",
        unreachable_url,
    ):
        with pytest.raises(UserError, match=r"\ADATABASE_URL: cannot open .*\Z") as raised:
            Store.open(StoreSettings(database_url=url))
        assert "hunter2" not in str(raised.value)
    assert notes.read_text().startswith("not a database")


def assert_dispatch_survives_outage(store, outage):
    """Assert that a dispatch fails promptly and atomically in `outage`, and succeeds after it."""
    earlier, caller = CallRecordBuilder(store).dispatch(), CallRecordBuilder(store)
    fields = [*FIELDS, make_field("name", "long " * 4000)]
    with outage(caller):
        started = time.monotonic()
        with pytest.raises(BackendError) as raised:
            store.dispatch(caller.id, fields)
        assert time.monotonic() - started < HANG_TIMEOUT_S
    assert "7KBD219" not in str(raised.value)
    assert [job.reference for job in get_board_jobs(store)] == [earlier.reference, None]
    assert collect_counts(store.database).undelivered == 1
    caller.dispatch(fields)
    assert collect_counts(store.database).undelivered == 2
    return str(raised.value)


@only_postgres
def test_dispatch_recovers_from_server_crash(store, postgres):
    @contextmanager
    def crash_server(_):
        postgres.stop()
        try:
            yield
        finally:
            postgres.start()

    assert_dispatch_survives_outage(store, crash_server)


@only_postgres
def test_dispatch_recovers_from_unresponsive_server(store, postgres):
    assert_dispatch_survives_outage(store, lambda _: postgres.suspend())


@only_postgres
def test_dispatch_rolls_back_when_last_write_reports_full_disk(store):
    @contextmanager
    def fill_disk(_):
        with store.database.write() as session:
            session.connection().exec_driver_sql(
                "CREATE FUNCTION reject_insert() RETURNS trigger LANGUAGE plpgsql AS "
                "$$ BEGIN RAISE disk_full USING DETAIL = NEW.body; END $$; "
                "CREATE TRIGGER reject_insert BEFORE INSERT ON outbox "
                "FOR EACH ROW EXECUTE FUNCTION reject_insert()"
            )
        yield
        with store.database.write() as session:
            session.execute(text("DROP FUNCTION reject_insert CASCADE"))

    assert "disk_full" in assert_dispatch_survives_outage(store, fill_disk)


def test_dispatch_recovers_from_lock_held_by_other_connection(store):
    with closing(Store.open(store.settings)) as other:
        assert_dispatch_survives_outage(
            store, lambda caller: change_request(other.database, caller.job_id, "Desk 2")
        )


@only_sqlite
def test_dispatch_recovers_from_full_sqlite_file(store):
    def limit_page_count(connection, _):
        connection.execute("PRAGMA max_page_count = 1")

    @contextmanager
    def fill_disk(_):
        event.listen(store.database.engine, "connect", limit_page_count)
        store.database.engine.dispose()
        yield
        event.remove(store.database.engine, "connect", limit_page_count)
        store.database.engine.dispose()

    assert "disk is full" in assert_dispatch_survives_outage(store, fill_disk)


@only_sqlite
def test_dispatch_recovers_from_file_write_errors(store):
    @contextmanager
    def reject_writes(_):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert_dispatch_survives_outage(store, reject_writes)


@only_postgres
def test_transactions_have_timeouts_and_leave_no_session_state(store):
    """A transaction pooler gives each transaction any server connection."""
    for _ in range(10):
        with store.database.write() as session:
            timeouts = "current_setting('lock_timeout'), current_setting('statement_timeout')"
            assert session.execute(text(f"SELECT {timeouts}")).one() == ("3s", "4s")
    with closing(store.database.engine.raw_connection()) as connection:
        cursor = connection.cursor()
        assert cursor.execute("SELECT name FROM pg_prepared_statements").fetchall() == []
        query = "SELECT name FROM pg_settings WHERE source = 'session'"
        assert cursor.execute(query).fetchall() == []


@only_sqlite
def test_old_sqlite_serialises_commits_and_checkpoints_across_processes(store, monkeypatch):
    monkeypatch.setattr(database, "HAS_WAL_RESET_BUG", True)
    with FileLock(f"{store.settings.url.database}-lock"), monkeypatch.context() as patch:
        patch.setattr(database, "LOCK_TIMEOUT_S", 0.01)
        for operation in (store.database.truncate_wal, lambda: CallRecordBuilder(store)):
            with pytest.raises(BackendError, match="locked"):
                operation()
    assert CallRecordBuilder(store).dispatch().reference
    assert store.database.truncate_wal()
