import importlib
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import agent
from dispatch.setting_names import SETTINGS_MODULES, check_setting_names, find_unknown_settings
from dispatch.store import StoreSettings
from tests.support.interface import PACKAGES
from voice.errors import UserError

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.dotenv


@pytest.fixture(autouse=True)
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{tmp_path}/roadside.db")
    return tmp_path / ".env"


def test_settings_modules_cover_every_settings_class():
    covered_modules = {
        parent.__module__
        for name in SETTINGS_MODULES
        for value in vars(importlib.import_module(name)).values()
        for parent in getattr(value, "__mro__", ())
    }
    defining_modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        if re.search(r"class \w+\(\w*Settings\)", path.read_text())
    }
    assert "frontend.settings" in defining_modules
    assert defining_modules <= covered_modules


def test_documented_settings_are_known(env_file):
    paths = [ROOT / ".env.example", ROOT / "compose.yaml", ROOT / "Dockerfile"]
    text = "\n".join(path.read_text() for path in paths)
    names = {*re.findall(r"ROADSIDE_[A-Z_]+", text), "roadside_ask_name", "ROADSIDE_DATABASE_URL"}
    env_file.write_text("".join(f"{name}=1\n" for name in names))
    assert find_unknown_settings() == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ROADSIDE_WEBHOK_URL", "ROADSIDE_WEBHOOK_URL"),
        ("ROADSIDE_WEBHOOK", "ROADSIDE_WEBHOOK_URL"),
        ("ROADSIDE_KEEP_CALL_DAYS", "ROADSIDE_KEEP_CALLS_DAYS"),
        ("ROADSIDE_LMM", "ROADSIDE_LLM"),
        ("ROADSIDE_TRANFER_TO", "ROADSIDE_TRANSFER_TO"),
        ("ROADSIDE_LIVEKIT_URL", "LIVEKIT_URL"),
    ],
)
@pytest.mark.parametrize("source", ["environment", "file"])
def test_misspelled_setting_stops_command(env_file, monkeypatch, name, expected, source):
    if source == "file":
        env_file.write_text(f"{name}=hunter2")
    else:
        monkeypatch.setenv(name, "hunter2")
    with pytest.raises(UserError) as raised:
        CliRunner().invoke(agent.app, ["dispatchers", "list"], catch_exceptions=False)
    assert str(raised.value) == f"{name} is not a setting: the nearest one is {expected}"


@pytest.mark.parametrize("name", ["ROADSIDE_PORT", "ROADSIDE_SERVICE_PORT", "ROADSIDE_WEB_PORT"])
def test_variable_from_kubernetes_is_named_and_does_not_stop_command(monkeypatch, capsys, name):
    monkeypatch.setenv(name, "8000")
    check_setting_names()
    assert f"Warning: {name} is not a setting: the nearest" in capsys.readouterr().err


def test_doctor_reports_unknown_setting_and_runs_other_checks(monkeypatch):
    async def check_no_components(settings):
        return []

    monkeypatch.setattr("voice.doctor.check_components", check_no_components)
    monkeypatch.setenv("ROADSIDE_SERVICE_AERA", "area.toml")
    result = CliRunner().invoke(agent.app, ["doctor"])
    assert result.exit_code == 1
    assert re.search("FAIL  ROADSIDE_SERVICE_AERA .* ROADSIDE_SERVICE_AREA", result.stdout)
    assert "ok    Database" in result.stdout


@pytest.mark.parametrize(
    "line",
    [
        "OPENAI_API_KEY: hunter2",
        "OPENAI_API_KEY:hunter2",
        "OPENAI_API_KEY:hunter2==",
        "OPENAI_API_KEY hunter2",
        'OPENAI_API_KEY="hunter2',
        "set OPENAI_API_KEY=hunter2",
        "$env:OPENAI_API_KEY='hunter2'",
        "  - OPENAI_API_KEY=hunter2",
    ],
)
def test_malformed_env_line_is_named_without_its_value(env_file, line):
    env_file.write_text(f"# keys\n\n{line}\n")
    with pytest.raises(UserError, match=r"\.env line 3: write OPENAI_API_KEY=value") as raised:
        StoreSettings.load()
    assert "hunter2" not in str(raised.value)


def test_env_file_accepts_shell_syntax_and_lines_for_other_programs(env_file):
    lines = ["source venv/bin/activate", "HTTP_PROXY", "my.key=1"]
    lines.append('export ROADSIDE_KEEP_AUDIO_DAYS = "3"  # short')
    env_file.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert StoreSettings.load().keep_audio_days == 3


def test_kubernetes_service_link_is_not_a_setting(monkeypatch):
    monkeypatch.setenv("ROADSIDE_LIVEKIT_PORT", "tcp://10.0.0.7:7880")
    assert find_unknown_settings() == []
