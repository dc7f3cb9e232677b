"""Properties of combined hearings, and of calls whose recogniser makes errors."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from dispatch.fields import FORM
from dispatch.values import Location, Vehicle
from sim.caller.policy import CallerPolicy
from sim.caller.truth import Truth
from tests.support.doubtful_words import create_call, send_input
from tests.support.misrecognition import answer_with_errors
from voice.forms.entries import MAX_READ_BACK_ERROR
from voice.forms.estimates import Estimate, Hearing
from voice.forms.events import Asked
from voice.forms.rechecks import MAX_RECHECKS
from voice.forms.segments import (
    NEW_METHOD_ODDS_FACTOR,
    SAME_METHOD_ODDS_FACTOR,
    Segment,
    combine_segments,
    join_values,
)

SEGMENT_VALUES = st.sampled_from(["B", "D", "5", "55"])


@st.composite
def draw_segment(draw, values=SEGMENT_VALUES):
    value, rival = draw(values), draw(st.sampled_from(["B", "D", "P", "5"]))
    probability = draw(st.floats(0.05, 0.999))
    rival_probability = min((1 - probability) * draw(st.floats(0, 1)), probability)
    return Segment(value, {rival: rival_probability, value: probability})


HEARINGS = st.builds(
    Hearing,
    st.lists(draw_segment(), min_size=5, max_size=6).map(tuple),
    purpose=st.sampled_from(["addition", "restatement", "objection", "recheck"]),
)


@seed(1)
@given(draw_segment(st.just("B")), draw_segment(st.just("B")))
def test_agreement_lowers_the_error_and_a_new_method_lowers_it_more(old, new):
    same = combine_segments(old, new, SAME_METHOD_ODDS_FACTOR)
    different = combine_segments(old, new, NEW_METHOD_ODDS_FACTOR)
    assert same.value == different.value == "B"
    assert 0 < different.error < same.error < min(old.error, new.error)


@seed(2)
@given(draw_segment(st.just("B")), draw_segment(st.just("D")))
def test_disagreement_ignores_the_order_and_adds_no_certainty(old, new):
    forward = combine_segments(old, new, SAME_METHOD_ODDS_FACTOR)
    backward = combine_segments(new, old, SAME_METHOD_ODDS_FACTOR)
    assert forward.probability == pytest.approx(backward.probability)
    assert forward.probability <= max(old.probability, new.probability)


@seed(3)
@settings(max_examples=100)
@given(st.lists(HEARINGS, min_size=1, max_size=4))
def test_any_hearings_give_a_distribution_that_describes_the_value(hearings):
    estimate, value = Estimate(FORM["plate"]), None
    for hearing in hearings:
        estimate, value = estimate.add_hearing(value, join_values(hearing.segments), hearing)
        assert 0 <= estimate.get_error(value) <= 1
        assert value not in estimate.rejected_values or estimate.get_error(value) == 1
        for segment in estimate.segments:
            assert segment.value and sum(segment.probabilities.values()) <= 1.001


PLATES = st.sampled_from(
    [
        "7, K, B,:0.55|D,:0.4 D, 2, 1, 9.",
        "7, K, D,:0.9|B,:0.09 D, 2, 1, 9.",
        "7, Kilo,:0.6 Bravo,:0.7 Delta, 2,:0.7|:0.2 1, 9.",
        "A, R, L, 50:0.6 1, 2.",
    ]
)
REPLIES = st.sampled_from(
    [
        "Yes.",
        "No.",
        "Keep it.",
        "Neither.",
        "The second one.",
        "Delta.:0.5",
        "I don't know.",
        "1#",
        "3#",
        "7219#",
    ]
)


@seed(4)
@settings(max_examples=60)
@given(PLATES, st.lists(PLATES | REPLIES, min_size=1, max_size=5))
def test_rechecks_are_bounded_and_confirm_nothing(first, replies):
    call = create_call("plate")
    send_input(call, reply := first)
    for index in range(20):
        if (asked := call.last_question).topic != "plate":
            break
        for view in asked.read_back:
            is_likely_wrong = (view.error_probability or 0) > MAX_READ_BACK_ERROR
            assert view.error_probability != 1
            assert not is_likely_wrong or asked.is_review or reply in ("Keep it.", "1#")
        send_input(call, reply := replies[index % len(replies)])
        view = call.get_field("plate")
        assert view.state != "clean"
        is_agreed = asked.read_back and not asked.is_review and reply in ("Yes.", "1#")
        assert view.state != "confirmed" or is_agreed or view.verified_by == "keypad"
    assert call.last_question.topic != "plate"
    assert len(call.dialogue.gate.rechecks.get("plate", ())) <= MAX_RECHECKS


LOCATIONS = (
    Location(road="Route 50", direction="east", mile_marker=15, shoulder="right", state="VA"),
    Location(road="Gallows Road", house_number="50", city="Vienna", state="VA"),
)


def count_outcomes(call_count, *, has_probabilities):
    counts = Counter()
    for index in range(call_count):
        truth = Truth(
            callback="2025550147",
            location=LOCATIONS[index % 2],
            problem="fuel",
            vehicle=Vehicle(color="gray", make="Kia", model="Sorento"),
            plate="7KBD256",
        )
        call, caller, rng = create_call(), CallerPolicy(truth, seed=index), Random(index)
        while not (call.jobs or call.has_ended):
            answer_with_errors(call, caller, rng, 0.4, has_probabilities=has_probabilities)
        views = [v for event in call.events if isinstance(event, Asked) for v in event.read_back]
        counts["wrong_read_back"] += sum(bool(truth.find_errors(v.name, v.value)) for v in views)
        for job in call.jobs:
            assert (job["location"].state, job["location"].verified_by) == (
                "confirmed",
                "read_back",
            )
            assert not any(truth.find_errors(view.name, view.value) for view in job.values())
            counts["whole_job"] += all(view.state != "unknown" for view in job.values())
    return counts


def test_rechecks_cut_wrong_read_backs_and_lose_no_jobs():
    rechecked = count_outcomes(16, has_probabilities=True)
    baseline = count_outcomes(16, has_probabilities=False)
    assert rechecked["wrong_read_back"] * 4 <= baseline["wrong_read_back"]
    assert rechecked["whole_job"] >= baseline["whole_job"] > 0
