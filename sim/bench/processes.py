"""Runs the server or a worker as a subprocess, with no API keys and a temporary database."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import agent
from voice.errors import UserError

ROADSIDE_COMMAND = (sys.executable, agent.__file__)
REGISTERED_MESSAGE = "registered worker"
START_TIMEOUT_S = 600
"""Long, because the first start downloads the models."""
STOP_TIMEOUT_S = 30
_SETTING_PREFIXES = ("ROADSIDE_", "DEEPGRAM_", "OPENAI_", "CARTESIA_", "AIC_", "LIVEKIT_")


@dataclass(frozen=True)
class ChildProcess:
    """Runs in an empty directory, so that no `.env` file selects a real database or webhook."""

    process: asyncio.subprocess.Process
    directory: Path
    """The working directory, with `roadside.db`, `stdout.log` and `stderr.log`."""

    def read_log(self, stream: str) -> str:
        return (self.directory / f"{stream}.log").read_text(errors="replace")

    def make_error(self, message: str) -> UserError:
        last_line = self.read_log("stderr").strip().rpartition("\n")[2]
        return UserError(f"{message}: {last_line.removeprefix('error: ')}")

    async def wait_for_output(self, pattern: str) -> re.Match[str]:
        deadline = asyncio.get_running_loop().time() + START_TIMEOUT_S
        while not (match := re.search(pattern, self.read_log("stdout"))):
            if self.process.returncode is not None or asyncio.get_running_loop().time() > deadline:
                raise self.make_error("roadside did not start")
            await asyncio.sleep(0.05)
        return match


@dataclass(frozen=True)
class ServerProcess(ChildProcess):
    url: str


def get_clean_environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.upper().startswith(_SETTING_PREFIXES)}


@asynccontextmanager
async def run_server(
    settings: Mapping[str, str], *, command: Sequence[str] = ROADSIDE_COMMAND
) -> AsyncIterator[ServerProcess]:
    async with _run_process([*command, "serve", "--port", "0"], settings) as server:
        url_match = await server.wait_for_output(r"Playground: (\S+)/\s")
        yield ServerProcess(server.process, server.directory, url_match[1])


@asynccontextmanager
async def run_worker(settings: Mapping[str, str]) -> AsyncIterator[ChildProcess]:
    """Yield a worker once it has registered with the LiveKit server in `settings`."""
    async with _run_process(
        [*ROADSIDE_COMMAND, "start"], {"ROADSIDE_HEALTH_PORT": "0", **settings}
    ) as worker:
        await worker.wait_for_output(REGISTERED_MESSAGE)
        yield worker


@asynccontextmanager
async def _run_process(
    command: Sequence[str], settings: Mapping[str, str]
) -> AsyncIterator[ChildProcess]:
    with TemporaryDirectory(prefix="roadside-") as name:
        directory = Path(name)
        with (
            (directory / "stdout.log").open("wb") as stdout,
            (directory / "stderr.log").open("wb") as stderr,
        ):
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=directory,
                env={
                    **get_clean_environment(),
                    "DATABASE_URL": "sqlite:///roadside.db",
                    **settings,
                },
                stdout=stdout,
                stderr=stderr,
            )
        try:
            yield ChildProcess(process, directory)
        finally:
            await _stop_process(process)


async def _stop_process(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        process.terminate()
    try:
        await asyncio.wait_for(process.wait(), STOP_TIMEOUT_S)
    except TimeoutError:
        process.kill()
        await process.wait()
