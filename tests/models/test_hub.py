"""Downloads from a loopback server that implements the Hugging Face hub's file endpoint."""

import asyncio
import hashlib
import os
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

CONTENT = b'{"model_type": "whisper"}'
PROGRAM = """
from voice.local.hub import fetch_model_file
path = fetch_model_file("org/model", "config.json")
path.write_bytes(path.read_bytes()[:-1])
print(fetch_model_file("org/model", "config.json").read_text(), end="")
"""


async def serve_file(request):
    headers = {"X-Repo-Commit": "a" * 40, "ETag": f'"{hashlib.sha1(CONTENT).hexdigest()}"'}
    response = web.Response(body=CONTENT, headers=headers)
    # The overflow occurs while connecting, so the GET must not reuse the HEAD's connection.
    response.force_close()
    return response


@pytest.mark.parametrize("variable", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
async def test_download_succeeds_with_huge_timeout_and_replaces_truncated_file(tmp_path, variable):
    """Uses a subprocess, because the hub reads its environment variables on import."""
    app = web.Application()
    app.router.add_get("/org/model/resolve/main/config.json", serve_file)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    async with TestServer(app, host="127.0.0.1") as server:
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "no_proxy": "127.0.0.1",
            variable: "1500000000",
        }
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", PROGRAM),
            cwd=Path(__file__).parents[2],
            env=environment,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        output, errors = await process.communicate()
    assert output == CONTENT, errors.decode()
