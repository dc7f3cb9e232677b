"""A value that is still likely wrong after its rechecks cannot be confirmed by a yes alone."""

import pytest

from sim.caller.policy import CallerPolicy
from sim.caller.truth import Truth
from tests.support.doubtful_words import create_call, send_input
from voice.forms.rechecks import MAX_RECHECKS


def start_review(field="plate", text="7, K, B,:0.55|D,:0.4 D, 2, 1, 9."):
    call = create_call(field)
    send_input(call, text)
    for _ in range(MAX_RECHECKS):
        if call.last_question.recheck:
            send_input(call, "Mm.")
    assert call.last_question.is_review
    return call


def test_review_follows_the_last_recheck_and_costs_no_attempt():
    call = start_review()
    assert call.last_reply.endswith("two one nine. Should I keep that, or change it?")
    assert call.dialogue.state.failure_counts["plate"] == 0


@pytest.mark.parametrize("answer", ["Yes.", "Yes, that's right.", "Okay."])
def test_repeated_yes_never_confirms_and_the_call_moves_on(answer):
    call = start_review()
    assert send_input(call, answer).endswith("or two to change it.")
    for _ in range(3):
        assert call.last_question.is_review
        send_input(call, answer)
    assert (call.get_field("plate").state, call.last_question.topic) == ("unknown", "name")


@pytest.mark.parametrize(
    "answer",
    [
        "Keep it.",
        "Yeah, keep that, please.",
        "Don't change it.",
        "1#",
        "Keep it, that's right.",
        "No, leave it, that's my plate.",
        "No changes needed.",
    ],
)
def test_kept_value_is_read_back_and_then_confirmed(answer):
    call = start_review()
    assert send_input(call, answer).endswith("Is that correct?")
    assert call.get_field("plate").state == "needs_confirmation"
    send_input(call, "Yes.")
    assert (call.get_field("plate").state, call.get_field("plate").value) == (
        "confirmed",
        "7KBD219",
    )


@pytest.mark.parametrize("answer", ["Change it.", "No.", "No, don't keep that.", "2#"])
def test_changed_value_is_asked_for_again(answer):
    call = start_review()
    send_input(call, answer)
    assert (call.last_question.topic, call.last_question.read_back) == ("plate", ())
    assert call.dialogue.state.failure_counts["plate"] == 1


@pytest.mark.parametrize("plate", ["7KBD219", "7KPD219"])
def test_simulated_caller_answers_a_review(plate):
    call, caller = start_review(), CallerPolicy(Truth(problem="fuel", plate=plate))
    send_input(call, caller.get_reply(call.last_question).text)
    assert not call.last_question.is_review
    assert call.last_question.read_back[0].value == plate


def test_doubtful_problem_is_not_confirmed_by_the_yes_to_the_location():
    call = start_review("problem", "My battery:0.3 is dead.")
    assert [view.name for view in call.last_question.read_back] == ["problem"]
    assert not call.dialogue.gate.confirm("keypad")
