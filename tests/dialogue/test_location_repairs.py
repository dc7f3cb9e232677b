"""A location that is misrecognised, restated or extended costs no more attempts than it must."""

import pytest

from dispatch.nlu.location.merging import merge_location
from dispatch.values import Location
from tests.support.dialogue import DialogueHarness
from tests.support.labelled import get_values, parse_labelled
from voice.forms.attempts import MAX_DIGRESSIONS
from voice.forms.parse_result import ParseResult, Proposal
from voice.forms.topic import MAX_ATTEMPTS

HIGHWAY = "I'm on Route 30 westbound at mile marker 282 on the right shoulder in Colorado."
ADDRESS = "I'm at 40 Oak Street in Knoxville, Tennessee."


def advance_to_read_back(text):
    call = DialogueHarness().advance_to("location")
    call.say(text)
    return call.advance_to("location", read_back=True)


def test_route_system_without_a_number_is_no_road():
    line = "location | on [US](road) heading [west](direction) at marker [18](mile_marker) |"
    assert get_values(parse_labelled(line)) == {
        "location": Location(direction="west", mile_marker=18)
    }


def test_route_number_that_is_split_by_a_comma_is_rejoined():
    proposal = parse_labelled("location | I'm on [US 12, 0](road) |").get_proposal("location")
    assert proposal.value == Location(road="US-120")
    assert "guessed_word" in proposal.doubts


def test_correction_of_a_misheard_route_keeps_the_position():
    known = Location(road="Eson", direction="west", mile_marker=18)
    merged = merge_location(known, {"road": "US-90"}, None, is_restatement=True)
    assert merged == Location(road="US-90", direction="west", mile_marker=18)


def test_restatement_of_the_rejected_value_is_read_back_again():
    call = advance_to_read_back(HIGHWAY)
    read_back = call.last_question.read_back[0].value
    assert "Which part is wrong" in call.say("No.")
    call.say(HIGHWAY)
    assert call.last_question.read_back[0].value == read_back
    assert call.dialogue.state.failure_counts["location"] == 1
    assert call.jobs == []


@pytest.mark.parametrize("keys", ["30", "13"])
def test_keyed_road_number_keeps_the_rejected_route_system(keys):
    call = advance_to_read_back(HIGHWAY)
    call.say("No.")
    call.say(HIGHWAY)
    assert "key its number" in call.say("No.")
    call.enter_keys(keys)
    assert call.dialogue.gate.get_value("location") == Location(road=f"Route {keys}")


def test_addition_with_a_yes_is_read_back_and_costs_no_attempt():
    call = advance_to_read_back(ADDRESS)
    assert "Kroger" in call.say("Yes, by the Kroger.")
    assert (call.dialogue.state.failure_counts["location"], call.jobs) == (0, [])
    call.say("Yes.")
    assert len(call.jobs) == 1


def test_endless_additions_use_up_the_attempts():
    call = advance_to_read_back(ADDRESS)
    for _ in range(MAX_ATTEMPTS * MAX_DIGRESSIONS):
        assert call.dialogue.state.handover is None
        known = call.dialogue.gate.get_value("location")
        extended = known.model_copy(update={"landmark": f"{known.landmark or ''} by a tree"})
        result = ParseResult((Proposal("location", extended, range(1, 4)),), answer="yes")
        utterance = call.make_utterance("yes, by a tree")
        call.apply_step(call.dialogue.handle_utterance(utterance, result))
    assert call.dialogue.state.handover.reason == "Location could not be verified"
