"""The README's install commands, run as written, and the installed package outside the checkout."""

import asyncio
import json
import os
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import httpx
import pytest

from sim.bench.processes import run_server

ROOT = Path(__file__).parents[1]
PACKAGES = ("agent.py", "health", "voice", "dispatch", "frontend", "fdb_eval", "sim")

# A call runs in real time, and this is the shortest one that uses every model and the store.
SCRIPT = """
[truth]
problem = "battery"
[say]
safety = "We are safe. I want to speak to a real person."
# The voice varies from run to run, so the caller asks again if the first request is misheard.
callback = ["Please let me talk to a person.", "I need to speak to a person."]
"""


# The extra is resolved together with the package, but not installed.
OWN_PROJECT = """
[project]
name = "own-agent"
version = "1"
requires-python = ">=3.14"
dependencies = ["livekit-agents[deepgram]"]

[project.optional-dependencies]
plugins = [
    "livekit-agents[anthropic,assemblyai,elevenlabs,google,mcp,silero,turn-detector]",
    "livekit-plugins-noise-cancellation",
]
"""


def read_readme_command(prefix):
    (command,) = re.findall(rf"^{prefix} .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    return shlex.split(command, comments=True)


async def run_command(*command, cwd, **environment):
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=cwd,
        env={**os.environ, **environment},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    return output.decode()


async def check_tool_install(directory):
    """Install a copy of the working tree, which is then deleted so that nothing can import it."""
    clone = directory / "clone"
    tracked = (await run_command("git", "ls-files", cwd=ROOT)).splitlines()
    files = [name for name in tracked if (ROOT / name).exists()]
    for name in files:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).copy(clone / name)
    await run_command(
        *read_readme_command("uv tool install"),
        cwd=clone,
        UV_TOOL_DIR=str(directory / "tools"),
        UV_TOOL_BIN_DIR=str(directory / "bin"),
    )
    shutil.rmtree(clone)
    venv = directory / "tools/roadside-dispatch"
    await check_installation(directory, venv, directory / "bin/roadside", files)


async def check_project_install(directory):
    """Add the last commit, by git URL, to a LiveKit project that uses other plugins."""
    directory.mkdir()
    (directory / "pyproject.toml").write_text(OWN_PROJECT)
    commit = (await run_command("git", "rev-parse", "HEAD", cwd=ROOT)).strip()
    command = read_readme_command("uv add")
    command[command.index("PATH_OR_GIT_URL")] = f"git+{ROOT.as_uri()}@{commit}"
    await run_command(*command, cwd=directory)
    lock = tomllib.loads((directory / "uv.lock").read_text())
    locked_names = {package["name"] for package in lock["package"]}
    assert {"roadside-dispatch", "livekit-plugins-elevenlabs"} <= locked_names
    files = await run_command("git", "ls-tree", "-r", "--name-only", commit, cwd=ROOT)
    venv = directory / ".venv"
    await check_installation(directory, venv, venv / "bin/roadside", files.splitlines())


async def check_installation(directory, venv, executable, repository_files):
    (site_packages,) = venv.glob("lib/*/site-packages")
    package_files = [name for name in repository_files if Path(name).parts[0] in PACKAGES]
    assert [name for name in package_files if not (site_packages / name).is_file()] == []

    (directory / "call.toml").write_text(SCRIPT)
    command = [executable, "simulate", "call.toml", "--json"]
    result = json.loads(await run_command(*command, cwd=directory, DATABASE_URL="sqlite:///a.db"))
    assert result["outcome"] == "callback"
    assert any(t["speaker"] == "caller" and "person" in t["text"] for t in result["transcript"])

    async with (
        run_server({}, command=[str(executable)]) as server,
        httpx.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http,
    ):
        for page in ("/", "/board"):
            html = (await http.get(page)).raise_for_status().text
            assets = re.findall(r'"(/static/[^"#]+)', html)
            assert assets
            for asset in assets:
                (await http.get(asset)).raise_for_status()
        assert (await http.get("/api/jobs")).status_code == 401


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
@pytest.mark.timeout(900)
async def test_readme_install_commands_give_a_working_package(tmp_path, monkeypatch):
    """The two run concurrently, since each spends most of its time in a real-time call."""
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.delenv(name, raising=False)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(check_tool_install(tmp_path / "tool"))
        tasks.create_task(check_project_install(tmp_path / "project"))
