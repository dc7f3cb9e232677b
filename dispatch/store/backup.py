"""A consistent copy of a database that is in use."""

import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import URL

from dispatch.files import sync_to_disk
from dispatch.store.database import LOCK_TIMEOUT_S, get_sqlite_path
from voice.errors import UserError

_POSTGRES_CONNECT_TIMEOUT_S = 10


def create_backup(url: URL, path: Path, *, overwrite: bool = False) -> None:
    """Write `path`, readable only by its owner. A failure leaves it as it was."""
    is_sqlite = url.get_backend_name() == "sqlite"
    try:
        if is_sqlite:
            _check_not_database_file(path, get_sqlite_path(url))
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a regular file: give the backup a file name")
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=path.parent) as directory:
            staging_path = Path(directory, "backup")
            staging_path.touch(mode=0o600)
            (_copy_sqlite if is_sqlite else _dump_postgres)(url, staging_path)
            sync_to_disk(staging_path)
            if not overwrite:
                # The file may have appeared during the copy, and a rename would replace it.
                path.touch(mode=0o600, exist_ok=False)
            staging_path.replace(path)
        sync_to_disk(path.parent)
    except FileExistsError:
        raise UserError(f"{path} exists: choose another name, or pass --overwrite") from None
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _check_not_database_file(path: Path, database_path: Path) -> None:
    database_path = database_path.resolve()
    suffixes = ("", "-wal", "-shm", "-journal", "-lock")
    if any(path.resolve() == Path(f"{database_path}{suffix}") for suffix in suffixes):
        raise UserError(f"{path} belongs to the database itself: choose another name")


def _copy_sqlite(url: URL, output_path: Path) -> None:
    source_path = get_sqlite_path(url).resolve()
    if not source_path.exists():
        raise UserError(f"DATABASE_URL: there is no database at {source_path}")
    try:
        uri = f"{source_path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_S)) as connection:
            # One read transaction, which includes the write-ahead log and blocks no writer.
            connection.execute("VACUUM INTO ?", (str(output_path.resolve()),))
    except sqlite3.Error as error:
        raise UserError(f"cannot copy {source_path}: {error}") from None


def _dump_postgres(url: URL, output_path: Path) -> None:
    # Passed in the environment, because other users can read a process's arguments.
    password = url.password or url.query.get("password")
    public_url = url._replace(drivername="postgresql", password=None)
    parameters = conninfo_to_dict(
        public_url.difference_update_query(["password"]).render_as_string()
    )
    parameters.setdefault("connect_timeout", _POSTGRES_CONNECT_TIMEOUT_S)
    options = ["--format=custom", "--no-password", f"--file={output_path}"]
    try:
        process = subprocess.run(
            ["pg_dump", *options, f"--dbname={make_conninfo('', **parameters)}"],
            env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise UserError(
            "pg_dump is not on PATH: install PostgreSQL's client programs, "
            "of the server's major version or a later one"
        ) from None
    if process.returncode:
        raise UserError(f"cannot back up DATABASE_URL: {' '.join(process.stderr.split())}")
