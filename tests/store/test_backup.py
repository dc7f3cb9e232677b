import os
import re
import shutil
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

import agent
from dispatch.store import Store, StoreSettings
from dispatch.store.backup import create_backup
from dispatch.store.counts import collect_counts
from tests.support.jobs import CallRecordBuilder, get_board_jobs
from voice.errors import UserError

MANUAL_PATH = Path(__file__).parents[2] / "docs" / "storage.md"
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def run_backup(database_url, monkeypatch, tmp_path):
    if database_url.startswith("postgres") and not shutil.which("pg_dump"):
        pytest.skip("needs pg_dump on PATH")
    monkeypatch.setenv("DATABASE_URL", database_url)
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        agent.app, ["backup", *map(str, arguments)], catch_exceptions=False
    )


def restore_as_documented(store, request):
    """Run the manual's commands on `roadside.backup`, and return the new database's URL."""
    section = MANUAL_PATH.read_text().partition("### Restoring")[2]
    sqlite_script, postgres_script = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]
    if store.database.is_sqlite:
        subprocess.run(["sh", "-ec", sqlite_script], check=True)
        return f"sqlite:///{Path('restored.db').resolve()}"
    url = request.getfixturevalue("postgres").create_database()
    subprocess.run(["sh", "-ec", postgres_script], env=os.environ | {"NEW_URL": url}, check=True)
    return url


def test_backup_during_writes_restores_every_committed_job(store, run_backup, request):
    expected_jobs = [CallRecordBuilder(store).dispatch().end().job for _ in range(5)]
    stop_event = threading.Event()

    def dispatch_jobs():
        while not stop_event.wait(0.02):
            CallRecordBuilder(store).dispatch()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(dispatch_jobs)
        try:
            result = run_backup("roadside.backup")
        finally:
            stop_event.set()
        writer.result()
    assert (store.settings.url.password or "no password") not in result.output
    assert stat.S_IMODE(os.stat("roadside.backup").st_mode) == 0o600

    settings = StoreSettings(database_url=restore_as_documented(store, request))
    with closing(Store.open(settings)) as restored:
        jobs = {job.id: job for job in get_board_jobs(restored) if job.reference}
        assert [jobs[job.id].fields for job in expected_jobs] == [
            job.fields for job in expected_jobs
        ]
        # A job and its webhook message are one transaction.
        assert collect_counts(restored.database).undelivered == len(jobs)
        assert CallRecordBuilder(restored).dispatch().job.status == "received"


@only_sqlite
def test_existing_file_is_replaced_only_with_overwrite(store, run_backup):
    Path("copy").write_text("earlier")
    with pytest.raises(UserError, match=r"copy exists.*--overwrite"):
        run_backup("copy")
    assert Path("copy").read_text() == "earlier"
    run_backup("copy", "--overwrite")
    assert Path("copy").read_bytes().startswith(b"SQLite format 3")
    assert stat.S_IMODE(os.stat("copy").st_mode) == 0o600


@only_sqlite
@pytest.mark.parametrize(
    ("name", "expected_error"),
    [
        ("roadside.db", "belongs to the database itself"),
        ("roadside.db-wal", "belongs to the database itself"),
        (".", "not a regular file"),
        ("missing/copy", "No such file or directory"),
    ],
)
def test_unusable_path_raises_user_error(store, run_backup, name, expected_error):
    with pytest.raises(UserError, match=expected_error):
        run_backup(name, "--overwrite")


def test_failed_backup_keeps_earlier_file_and_creates_nothing(store, run_backup, tmp_path):
    directory = tmp_path / "backups"
    directory.mkdir()
    (directory / "copy").write_text("earlier")
    missing_name = str(directory / "missing.db") if store.database.is_sqlite else "missing"
    url = store.settings.url.set(database=missing_name)
    with pytest.raises(UserError, match=r"\A.*missing.*\Z"):
        create_backup(url, directory / "copy", overwrite=True)
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"copy": "earlier"}
