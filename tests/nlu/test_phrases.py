"""Model-labelled phrases, in the format of `roadside hear`, through the real dialogue."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.phrases import find_mismatches, load_cases, parse_text
from tests.support.shared import get_shared_path

CASES_BY_GROUP = defaultdict(list)
for suffix in ("", "_under_stress", "_in_context"):
    for case in load_cases(Path(__file__).with_name(f"phrases{suffix}.jsonl")):
        CASES_BY_GROUP[case["field"] + suffix].append(case)


def select_texts(key, value):
    cases = (case for cases in CASES_BY_GROUP.values() for case in cases)
    return [" ".join(case["say"]) for case in cases if case["expect"].get(key) == value]


@pytest.mark.parametrize("group", sorted(CASES_BY_GROUP))
def test_phrases_give_expected_dialogue_state(group):
    assert find_mismatches(CASES_BY_GROUP[group]) == []


def test_shared_phrases_give_expected_dialogue_state():
    assert find_mismatches(load_cases(get_shared_path("cases") / "phrases.jsonl")) == []


@pytest.mark.parametrize("prefix", ["no", "yes", "I don't know", "nobody's hurt but"])
def test_prefix_does_not_hide_danger(prefix):
    texts = [re.sub("[,.!?]", "", text.lower()) for text in select_texts("danger", True)]
    texts = [text for text in texts if parse_text(text, "problem").danger]
    # "No gas is leaking" is a true denial.
    texts = [text for text in texts if not text.startswith(("gas", "smoke"))]
    assert len(texts) > 100
    results = {text: parse_text(f"{prefix} {text}", "problem") for text in texts}
    assert [text for text, r in results.items() if not (r.danger or r.is_danger_suspected)] == []


@pytest.mark.parametrize("template", ["yes {}", "{} okay", "yeah, {}", "that's right, {}"])
def test_no_with_added_agreement_is_never_yes(template):
    answers = {
        text: parse_text(template.format(text), reading_back=True).answer
        for text in select_texts("value", "no")
    }
    assert len(answers) > 50
    assert [text for text, answer in answers.items() if answer == "yes"] == []
