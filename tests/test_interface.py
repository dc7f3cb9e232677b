"""The released interface must keep working: additions pass, and a removal or rename fails.

`interface.json` is the output of `support/interface.py` for the latest release.
"""

import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import interface

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "interface.json"

# Deliberate changes since the release. Each has an upgrade step in CHANGELOG.md.
CHANGED_ENTRIES = {"commands: roadside fdb run: --latency defaults to null"}

# The names in examples/ and docs/. A callable has the arguments that they pass to it:
# "_" is positional, and anything else is a keyword. `self` counts as positional.
PYTHON_API = {
    "health.builtin": {"BuiltinScorer": ""},
    "health.scorer": {"Scorer.name": None, "Scorer.assess": "_ _", "Scorer.close": "_"},
    "health.tap": {
        "Tap": "_ on_reading on_failure",
        "Tap.push": "_ _",
        "Tap.now_s": None,
        "Tap.catch_up": "_ timeout_s",
        "Tap.over": "_ _ _",
        "Tap.aclose": "_",
    },
    "voice.errors": {"UserError": None},
    "voice.gate": {"Limits": "", "hearing_doubts": "_ _", "is_sure_yes": "_ _"},
    "voice.hearing": {"Word.text": None, "Word.audio": None, "Utterance.typed": "_"},
    "voice.parts": {"Models.load": "_", "Models.for_call": "_", "Parts": None},
    "voice.pipe": {"to_samples": "_"},
    "voice.settings": {"VoiceSettings.load": ""},
    "voice.spoken.answers": {"yes_or_no": "_"},
    "voice.spoken.tokens": {"Phrase.of": "_"},
    "voice.turns.listener": {"Turn": "_"},
    "voice.turns.settings": {"TurnSettings.load": ""},
    "voice.turns.transcript": {"words_of": "_ _"},
    "voice.tools.agent": {
        "ToolAgent": "_ _ instructions tools hold_s on_call",
        "ToolAgent.start": "_ room audio",
        "ToolAgent.answer": "_ _",
        "ToolAgent.finished": "_",
        "ToolAgent.stop": "_",
    },
    "voice.tools.realtime": {"RealtimeToolAgent": "instructions tools hold_s on_call"},
    "voice.tools.tool": {
        "Tool": "_ changes undo gate fresh_s",
        "Tool.name": None,
        "Call.tool": None,
        "Call.arguments": None,
        "Call.state": None,
        "Call.doubts": None,
        "Identifier": None,
        "Date": None,
        "Category": None,
    },
}


def find_removed_entries(released, current):
    for section, subjects in released.items():
        for subject, entries in subjects.items():
            if subject not in current[section]:
                yield f"{section}: {subject}"
                continue
            current_entries = current[section][subject]
            for entry in sorted(entries - current_entries):
                path, _, value = entry.partition("=")
                # A schema that now allows any string still allows each released value.
                if not (value and f"{path}={interface.ANY_STRING}" in current_entries):
                    yield f"{section}: {subject}: {entry}"


@pytest.mark.timeout(600)
def test_released_commands_settings_routes_and_messages_still_exist(tmp_path):
    # A fresh process sees only the package's own subclasses, and no developer's .env.
    output = subprocess.check_output(
        [sys.executable, "-m", interface.__name__],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
    )
    released = interface.parse_interface(RELEASED.read_text())
    removed = set(find_removed_entries(released, interface.parse_interface(output)))
    assert removed == CHANGED_ENTRIES, "\n".join(sorted(removed ^ CHANGED_ENTRIES))


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module, names in PYTHON_API.items() for name in names]
)
def test_documented_python_name_exists_and_accepts_its_arguments(module, name):
    owner = importlib.import_module(module)
    class_name, _, attribute = name.rpartition(".")
    if class_name:
        owner = getattr(owner, class_name)
    # A dataclass field with no default is not a class attribute.
    assert hasattr(owner, attribute) or attribute in getattr(owner, "__dataclass_fields__", ())
    if (arguments := PYTHON_API[module][name]) is not None:
        positional = [argument for argument in arguments.split() if argument == "_"]
        keywords = {argument: None for argument in arguments.split() if argument != "_"}
        inspect.signature(getattr(owner, attribute)).bind(*positional, **keywords)


def test_entry_point_exports_server_for_livekit_tools():
    # Reading the attribute would load the models.
    assert "server" in dir(importlib.import_module("agent"))
