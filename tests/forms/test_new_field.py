"""One added spec reaches the dialogue, the LLM's schema, the API and the board."""

import json
import shutil
import subprocess
import sys

from tests.support.shared import ROOT

SPEC = """
from voice.forms.fields import CodeField

GATE_CODE = CodeField(name="gate_code", label="Gate code", length=4, gating="verified")
"""
PROGRAM = """
import json
from fastapi import FastAPI
from fastapi.testclient import TestClient
from dispatch.store import Store, StoreSettings
from frontend import board
from tests.support.dialogue import DialogueHarness
from tests.support.jobs import CallRecordBuilder
from voice.forms.llm_tools import build_tool_schema

call = DialogueHarness().advance_to("gate_code")
call.say("four eight one two")
call.advance_to("anything_else")
store, app = Store.open(StoreSettings.load()), FastAPI()
board.mount(app, store)
job = CallRecordBuilder(store).dispatch(list(call.jobs[0].values())).job
client = TestClient(app, headers={"Authorization": "Bearer a-token-for-the-tests"})
path = f"/api/jobs/{job.id}"
def edit(value):
    return client.put(f"{path}/fields/gate_code", json={"value": value, "revision": job.revision})
print(json.dumps({
    "tool": json.dumps(build_tool_schema(call.dialogue.parser)),
    "labels": [field["label"] for field in client.get("/api/fields").json()],
    "stored": client.get(path).json()["fields"]["gate_code"]["value"],
    "short_edit": edit("77").status_code,
    "edited": edit("7731").json()["fields"]["gate_code"]["value"],
    "csv": client.get("/api/jobs.csv").text,
}))
"""


def test_added_spec_appears_in_every_interface(tmp_path):
    shutil.copytree(ROOT / "dispatch", tmp_path / "dispatch")
    (tmp_path / "dispatch/fields/gate_code.py").write_text(SPEC)
    registry = tmp_path / "dispatch/fields/__init__.py"
    source = registry.read_text().replace("    TOW,\n", "    TOW,\n    GATE_CODE,\n")
    registry.write_text(f"from dispatch.fields.gate_code import GATE_CODE\n{source}")
    environment = {
        "PYTHONPATH": str(ROOT),
        "DATABASE_URL": f"sqlite:///{tmp_path}/calls.db",
        "ROADSIDE_BOARD_TOKEN": "a-token-for-the-tests",
    }
    command = [sys.executable, "-c", PROGRAM]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert "gate_code: Gate code" in result["tool"]
    assert "Gate code" in result["labels"]
    assert (result["stored"], result["short_edit"], result["edited"]) == ("4812", 422, "7731")
    assert "gate_code" in result["csv"] and "7731" in result["csv"]
