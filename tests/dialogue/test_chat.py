"""`roadside chat`, as a process."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.dialogue import ANSWERS
from tests.support.shared import ROOT

COMMAND = [sys.executable, ROOT / "agent.py", "chat"]
TURNS = [ANSWERS[topic] for topic in ANSWERS if topic != "anything_else"]


def run_chat(stdin, directory):
    run = subprocess.run([*COMMAND, "--json"], input=stdin, cwd=directory, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    return [json.loads(line) for line in run.stdout.splitlines()]


def test_each_reply_is_flushed_and_call_ends_without_storing(tmp_path):
    environment = os.environ | {"DATABASE_URL": f"sqlite:///{tmp_path}/calls.db"}
    with subprocess.Popen(
        [*COMMAND, "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=tmp_path,
        env=environment,
    ) as process:
        replies = [json.loads(process.stdout.readline())]
        while topic := replies[-1]["asked"]:
            print(
                "yes" if replies[-1]["read_back"] else ANSWERS[topic],
                file=process.stdin,
                flush=True,
            )
            replies.append(json.loads(process.stdout.readline()))
        assert process.wait() == 0
    assert [reply["asked"] for reply in replies] == [
        *list(ANSWERS)[:-1],
        "location",
        "anything_else",
        None,
    ]
    assert [reply["outcome"] for reply in replies] == [None] * 8 + ["dispatched"] * 2
    assert replies[7]["read_back"] == ["location", "problem"]
    assert replies[-1]["fields"]["plate"] == {"value": "ARL4481", "state": "clean"}
    assert replies[-1]["fields"]["location"]["state"] == "confirmed"
    assert list(tmp_path.iterdir()) == []


def test_bom_and_crlf_give_same_replies(tmp_path):
    expected = run_chat("\n".join(TURNS).encode(), tmp_path)
    assert run_chat(("\r\n".join(TURNS) + "\r\n").encode("utf-8-sig"), tmp_path) == expected
    assert len(expected) == len(TURNS) + 1


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([b"the car is on fire"], {"urgent": True, "asked": "callback", "outcome": None}),
        ([b"let me talk to a person"], {"asked": "callback", "outcome": "callback"}),
        ([b"yes", b"2025550147#", b"cancel that", b"yes"], {"asked": None, "outcome": "cancelled"}),
        ([b"yes", b"hold on"], {"asked": None, "said": "Take your time. I'm here."}),
        ([b"yes", b" ", b"\xff\x00"], {"asked": "callback", "outcome": None}),
    ],
)
def test_last_reply_reports_dialogue_state(tmp_path, turns, expected):
    replies = run_chat(b"\n".join(turns), tmp_path)
    assert len(replies) == len(turns) + 1
    assert {key: replies[-1][key] for key in expected} == expected
