"""A temporary PostgreSQL server on a free loopback port."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest


def _find_bin_directory():
    debian_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian_paths[-1] if debian_paths else None)
    if initdb is None:
        pytest.skip("needs PostgreSQL's initdb and postgres on PATH")
    return Path(initdb).resolve().parent


def _get_user_options():
    """Return `subprocess` options for an unprivileged user: PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _send_signal(pids, signal_number):
    for pid in pids:
        with suppress(ProcessLookupError):  # the backend process has already exited
            os.kill(pid, signal_number)


class Postgres:
    def __init__(self, directory):
        self._bin_directory = _find_bin_directory()
        self._directory = Path(directory)
        self._user_options = _get_user_options()
        self._password = secrets.token_hex(8)
        password_file = self._directory / "password"
        password_file.write_text(self._password)
        if self._user_options:
            for path in (self._directory, password_file):
                os.chown(path, self._user_options["user"], self._user_options["group"])
        options = ["-U", "roadside", "-A", "password", "--pwfile", password_file]
        subprocess.run(
            [
                self._bin_directory / "initdb",
                "-D",
                "data",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
                *options,
            ],
            cwd=directory,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._user_options,
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]

    def get_url(self, name="postgres"):
        return f"postgresql://roadside:{self._password}@127.0.0.1:{self._port}/{name}"

    def create_database(self):
        """Create an empty database and return its URL."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)

    def start(self):
        # Tests kill processes, never the machine, so fsync is off. The non-UTC time zone exposes
        # code that assumes UTC.
        options = ["-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-F"]
        log_path = self._directory / "log"
        with log_path.open("a") as output:
            self._server = subprocess.Popen(
                [
                    self._bin_directory / "postgres",
                    "-D",
                    "data",
                    *options,
                    "--timezone=Asia/Kathmandu",
                ],
                cwd=self._directory,
                stderr=output,
                **self._user_options,
            )
        while self._server.poll() is None:
            try:
                psycopg.connect(self.get_url()).close()
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{log_path.read_text()}")

    def stop(self):
        """Shut down immediately, as in a crash: the next start recovers from the WAL."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    @contextmanager
    def suspend(self):
        """Stop the server's processes with SIGSTOP. Its sockets stay open and unresponsive."""
        with psycopg.connect(self.get_url()) as connection:
            query = "SELECT pid FROM pg_stat_activity WHERE datname LIKE 'test%'"
            pids = [self._server.pid, *(pid for (pid,) in connection.execute(query))]
        _send_signal(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            _send_signal(pids, signal.SIGCONT)


@contextmanager
def run_postgres():
    """Yield a running server. Skip the test if PostgreSQL is not installed."""
    with tempfile.TemporaryDirectory(prefix="roadside-postgres-") as directory:
        server = Postgres(directory)
        server.start()
        try:
            yield server
        finally:
            server.stop()
