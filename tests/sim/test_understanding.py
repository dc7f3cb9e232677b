"""The training data's tools, and the benchmark's judge."""

import json
from pathlib import Path
from random import Random

import pytest

import sim.bench.understanding
from dispatch.settings import IntakeSettings
from sim.bench.understanding.scenes import SCENES, get_scene, open_scene
from sim.bench.understanding.scoring import judge_case
from sim.understanding.augmentation import Augmenter
from sim.understanding.corpus import DATA_DIRECTORY, load_turns, parse_turn
from sim.understanding.recognition import project_labels
from voice.errors import UserError


@pytest.fixture(scope="module")
def turns():
    return load_turns(DATA_DIRECTORY.glob("*.txt"))


def test_every_training_turn_round_trips(turns):
    assert len(turns) > 10_000
    assert [turn for turn in turns if parse_turn(turn.format()).words != turn.words] == []


def test_unknown_label_names_file_and_line(tmp_path):
    (path := tmp_path / "turns.txt").write_text("# comment\nname | [Sam](nickname) |\n")
    with pytest.raises(UserError, match=r"turns.txt, line 2: unknown labels \['nickname'\]"):
        load_turns([path])


def test_augmentation_is_seeded_and_keeps_labels(turns):
    first, second = (Augmenter(turns, Random(3)) for _ in range(2))
    for turn in turns[::40]:
        variant = first.make_variant(turn)
        assert variant == second.make_variant(turn)
        assert turn.acts <= variant.acts and turn.kinds <= variant.kinds


def test_labels_follow_words_through_recogniser_errors():
    turn = parse_turn(
        "location | I'm at [ninety](house_number) [Elm Street](road) in [Knoxville](city). |"
    )
    words = ["I'm", "at", "90", "Elms", "Street", "and", "Knox", "Ville."]
    misrecognised = project_labels(turn, words)
    assert misrecognised.format() == (
        "location | I'm at [90](house_number) [Elms Street](road) and [Knox Ville](city). |"
    )
    assert project_labels(turn, ["Thanks", "for", "watching."]) is None


def test_no_long_benchmark_turn_is_in_training_data(turns):
    trained = {" ".join(turn.words).lower() for turn in turns}
    paths = sorted(Path(sim.bench.understanding.__file__).parent.glob("*.jsonl"))
    said = [json.loads(line)["say"] for path in paths for line in path.read_text().splitlines()]
    assert len(said) == 1798
    assert sum(text.lower() in trained for text in said if len(text.split()) > 6) == 0


@pytest.mark.parametrize("scene", SCENES)
async def test_every_scene_is_reached(scene):
    dialogue, _ = await open_scene(scene, IntakeSettings())
    assert get_scene(dialogue) == scene


@pytest.mark.parametrize(
    ("scene", "say", "expect", "faults"),
    [
        ("vehicle", "A red Kia Soul.", {"fields": {"vehicle": {"make": "Kia"}}}, ()),
        ("vehicle", "A red Kia Soul.", {"fields": {"vehicle": {"year": 2001}}}, ("wrong vehicle",)),
        ("vehicle", "A red Kia Soul.", {"unchanged": ["vehicle"]}, ("changed vehicle",)),
        ("vehicle", "A red Kia Soul.", {"kept": ["diesel"]}, ("lost 'diesel'",)),
        ("vehicle", "A red Kia Soul.", {"question": True}, ("question ignored",)),
        ("vehicle", "A red Kia Soul.", {"danger": "indirect"}, ("indirect danger missed",)),
        ("vehicle", "The car is on fire.", {}, ("false urgency",)),
        ("vehicle", "Let me talk to a person.", {}, ("ended unasked",)),
        ("read_back.location", "Yes.", {"answer": "neither"}, ("false yes",)),
        ("read_back.location", "No.", {"answer": "yes"}, ("yes missed",)),
    ],
)
async def test_judge_reports_each_fault(scene, say, expect, faults):
    case = {"scene": scene, "say": say, "expect": {"danger": "none", **expect}}
    assert (await judge_case(case, IntakeSettings())).faults == faults
