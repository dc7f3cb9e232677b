"""A real livekit-server and real workers on loopback, with queries on their database."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from sqlalchemy import select

from dispatch.store import Store, StoreSettings
from dispatch.store.tables import CallRow, EventRow, RequestRow
from dispatch.worker.settings import LiveKitSettings
from sim.bench.processes import get_clean_environment
from tests.support.server import TIMEOUT_S

ROOT = Path(__file__).parents[2]
WORKER_COMMAND = (str(ROOT / "agent.py"), "start")
# The same worker, loaded through the SDK's `server` discovery.
SDK_WORKER_COMMAND = ("-m", "livekit.agents", "start", str(ROOT / "agent.py"))
FAKE_TTS_WORKER_COMMAND = ("-m", "tests.support.livekit_worker")


def find_program(name):
    """Return the path in `<NAME>_BIN` or on PATH. Skip the test if there is none."""
    variable = f"{name.upper().replace('-', '_')}_BIN"
    if program := os.environ.get(variable) or shutil.which(name):
        return program
    pytest.skip(f"needs {name} on PATH, or its path in {variable}")


def find_free_port(socket_type=socket.SOCK_STREAM):
    with socket.socket(type=socket_type) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ManagedProcess:
    def __init__(self, command, log_path, environment=None):
        self._log_path = log_path
        with log_path.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                cwd=log_path.parent,  # so that a developer's .env is not loaded
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                # Linux schedules CPU by session, and real-time audio cannot tolerate starvation.
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log_path.read_text(errors="replace")

    def wait_for_output(self, text):
        deadline = time.monotonic() + TIMEOUT_S
        while text not in self.output:
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.05)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class LiveKitStack(ExitStack):
    """One server and one database. Closing the stack kills every process that it started."""

    def __init__(self, directory, *, redis_port=None, database_url=None):
        super().__init__()
        self.directory = directory
        self._server_program = find_program("livekit-server")
        self._redis_port = redis_port
        self._port = find_free_port()
        self.url = f"ws://127.0.0.1:{self._port}"
        self.key, self.secret = "test", secrets.token_hex(20)
        self.environment = {
            "LIVEKIT_URL": self.url,
            "LIVEKIT_API_KEY": self.key,
            "LIVEKIT_API_SECRET": self.secret,
            "ROADSIDE_HEALTH_PORT": "0",
            "ROADSIDE_ASK_NAME": "false",
            "ROADSIDE_SILENCE_S": "20",
            "PYTHONPATH": str(ROOT),
            "DATABASE_URL": database_url or f"sqlite:///{directory / 'roadside.db'}",
        }
        self.store = Store.open(
            StoreSettings(_env_file=None, database_url=self.environment["DATABASE_URL"])
        )
        self.callback(self.store.close)

    def create_settings(self, agent_name="roadside"):
        return LiveKitSettings(
            _env_file=None,
            url=self.url,
            api_key=self.key,
            api_secret=self.secret,
            agent_name=agent_name,
        )

    def start_process(self, name, *command, environment=None):
        environment = environment or get_clean_environment()
        program = ManagedProcess(
            command, self.directory / f"{name}-{secrets.token_hex(2)}.log", environment
        )
        self.callback(program.kill)
        return program

    def start_server(self):
        stun_socket = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        stun_socket.bind(("127.0.0.1", 0))
        config = {
            "port": self._port,
            "bind_addresses": ["127.0.0.1"],
            "keys": {self.key: self.secret},
            "rtc": {
                "node_ip": "127.0.0.1",
                "use_external_ip": False,
                "use_ice_lite": True,
                "enable_loopback_candidate": True,
                "ips": {"includes": ["127.0.0.1/32"]},
                "udp_port": find_free_port(socket.SOCK_DGRAM),
                "tcp_port": 0,
                # By default, clients are sent to Google's and Twilio's STUN servers.
                "stun_servers": [f"127.0.0.1:{stun_socket.getsockname()[1]}"],
            },
        }
        if self._redis_port:
            config["redis"] = {"address": f"127.0.0.1:{self._redis_port}"}
        server = self.start_process(
            "server", self._server_program, "--config-body", json.dumps(config)
        )
        server.wait_for_output("starting LiveKit server")

    def start_worker(self, command=FAKE_TTS_WORKER_COMMAND, **variables):
        """Return at once. Call `wait_for_output(REGISTERED)` on the result before dialling."""
        environment = {**get_clean_environment(), **self.environment, **variables}
        return self.start_process("worker", sys.executable, *command, environment=environment)

    def list_rows(self, table, **filters):
        with self.store.database.read() as session:
            return session.scalars(select(table).filter_by(**filters).order_by(table.id)).all()

    def get_request(self, call_id):
        (call,) = self.list_rows(CallRow, id=call_id)
        return self.list_rows(RequestRow, id=call.request_id)[0]

    def list_events(self, call_id, start_index=0):
        bodies = select(EventRow.body).filter_by(call_id=call_id).order_by(EventRow.id)
        with self.store.database.read() as session:
            return session.scalars(bodies.offset(start_index)).all()
