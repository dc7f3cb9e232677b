"""`roadside serve` as a process."""

import asyncio
import json
import signal
import sqlite3
import subprocess
from contextlib import closing

from websockets.asyncio.client import connect

from frontend.server import bind_socket
from sim.bench.processes import ROADSIDE_COMMAND, run_server


def test_port_in_use_prints_one_line_error(tmp_path):
    with bind_socket("127.0.0.1", 0) as listener:
        port = str(listener.getsockname()[1])
        command = [*ROADSIDE_COMMAND, "serve", "--port", port]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr == f"error: port {port} is in use: choose another with --port\n"


async def test_sigint_stores_live_calls_and_exits_without_traceback():
    async with (
        run_server({"ROADSIDE_DEAD_LINE_S": "600"}) as server,
        connect(f"{server.url.replace('http', 'ws')}/call", proxy=None, open_timeout=60) as socket,
    ):
        assert server.url.startswith("http://127.0.0.1:")
        await socket.send('{"type": "start"}')
        await socket.send('{"type": "location", "latitude": 38, "longitude": -77, "accuracy_m": 5}')
        async for message in socket:
            if isinstance(message, str) and json.loads(message)["type"] == "field":
                break
        server.process.send_signal(signal.SIGINT)

        assert await asyncio.wait_for(server.process.wait(), 60) == 0
        assert "Traceback" not in (server.directory / "stderr.log").read_text()
        with closing(sqlite3.connect(server.directory / "roadside.db")) as database:
            assert database.execute("select outcome from calls").fetchall() == [("callback",)]
