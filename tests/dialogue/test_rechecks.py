"""A value that is likely wrong gets a question that a yes cannot answer."""

from copy import deepcopy

import pytest

from dispatch.values import Location, Vehicle
from sim.caller.policy import NEITHER, CallerPolicy
from sim.caller.truth import Truth
from tests.support.dialogue import ANSWERS, GOOD, NOISE, PASSENGER
from tests.support.doubtful_words import create_call, make_doubtful_utterance, send_input
from voice.forms.entries import MAX_READ_BACK_ERROR
from voice.forms.events import FieldView

HIGHWAY = "I'm on I-95 north at mile marker {} on the right shoulder in Virginia."
STREET = "I'm at 40 {} Street in Reno, Nevada."
TEEN_OR_TEN = HIGHWAY.format("50:0.6")
B_OR_D = "7, K, B,:0.55|D,:0.4 D, 2, 1, 9."
DOUBTFUL_TAIL = "2, 0, 2, 5, 5, 5, 0, 1,:0.8 4,:0.8 7."


def start_call(field, *inputs):
    call = create_call(field)
    for text in inputs:
        send_input(call, text)
    return call


@pytest.mark.parametrize(
    ("field", "text", "expected_question"),
    [
        ("location", TEEN_OR_TEN, "fifty, five zero, or mile marker fifteen, one five?"),
        (
            "location",
            STREET.format("Gray:0.55|Grey:0.4"),
            "Was that Gray Street, G R A Y, or Grey Street, G R E Y?",
        ),
        ("location", STREET.format("Gallos:0.4"), "Please say the street name, then spell it."),
        ("location", HIGHWAY.format("42:0.5"), "then pound, or say it one digit at a time."),
        ("plate", B_OR_D, "Is the second letter B as in bravo, or D as in delta?"),
        ("plate", "A, R, L, 50:0.6 1, 2.", "After A, R, L, was that five zero, or one five?"),
        ("plate", "7, K,:0.7 B,:0.6 D,:0.8 2, 1, 9.", "with words, like B as in bravo."),
        ("plate", "7, K, B, D, 2, 2,:0.6|:0.35 9.", "just the numbers in the plate, then pound."),
        ("callback", DOUBTFUL_TAIL, "just the last four digits again, one at a time."),
        ("callback", "202 555-0147:0.6", "on your keypad, or say them slowly."),
        ("vehicle", "A gray Sorento.:0.55|Sonata.:0.4", "Was that a Sorento, or a Sonata?"),
        ("name", "It's Sara:0.5 Smith.", "Please spell your first and last name."),
    ],
)
def test_question_fits_the_doubt(field, text, expected_question):
    call = start_call(field, text)
    assert call.last_reply.endswith(expected_question)
    asked = call.last_question
    assert (asked.topic, asked.read_back, asked.yes_or_no) == (field, (), False)
    assert asked.recheck.text in call.last_reply


@pytest.mark.parametrize(
    ("field", "text", "answer", "expected_text"),
    [
        *(
            ("location", TEEN_OR_TEN, answer, "mile marker 15,")
            for answer in ("Fifteen.", "One five.", "Fifteen, one five.", "The second one.", "2#")
        ),
        ("location", TEEN_OR_TEN, "It's the first one.", "mile marker 50,"),
        ("location", TEEN_OR_TEN, "Neither, it's sixty.", "mile marker 60,"),
        ("location", TEEN_OR_TEN, "No, I'm at exit 12.", "northbound, exit 12,"),
        ("location", HIGHWAY.format("42:0.5"), "43#", "mile marker 43,"),
        ("location", HIGHWAY.format("42:0.5"), "42#", "mile marker 42,"),
        ("location", STREET.format("Gallos:0.4"), "G, A, L, L, O, W, S.", "40 Gallows Street"),
        ("location", STREET.format("Gray:0.55|Grey:0.4"), "G R E Y.", "40 Grey Street"),
        *(
            ("plate", B_OR_D, answer, "7KDD219")
            for answer in ("D.", "Delta.", "D as in Delta.", "7, K, D, D, 2, 1, 9.", "2#")
        ),
        ("plate", B_OR_D, "No, it's P as in papa.", "7KPD219"),
        ("callback", DOUBTFUL_TAIL, "0, 9, 4, 7.", "555-0947"),
        ("callback", DOUBTFUL_TAIL, "0146#", "555-0146"),
        ("callback", DOUBTFUL_TAIL, "2025550146#", "555-0146"),
        ("vehicle", "A gray Sorento.:0.55|Sonata.:0.4", "A Sonata.", "gray Hyundai Sonata"),
    ],
)
def test_answer_resolves_the_doubt_and_costs_no_attempt(field, text, answer, expected_text):
    call = start_call(field, text, answer)
    view = call.get_field(field)
    assert expected_text in view.text
    assert (view.error_probability or 0) <= MAX_READ_BACK_ERROR
    assert view.state == "needs_confirmation" or view.verified_by == "keypad"
    assert not call.last_question.recheck
    assert call.dialogue.state.failure_counts[field] == 0
    assert "notes" not in call.dialogue.gate.entries


def test_yes_selects_nothing_and_keys_are_offered():
    call = start_call("plate", B_OR_D, "Yes.")
    assert call.last_reply.startswith("I need to know which one.")
    assert call.last_reply.endswith("two for the second, or three for neither.")
    assert call.get_field("plate").error_probability > MAX_READ_BACK_ERROR


def test_choice_offers_keys_under_a_second_voice():
    call = create_call("plate")
    assert send_input(call, B_OR_D, PASSENGER).endswith("three for neither.")


@pytest.mark.parametrize(
    "field_and_text", [("plate", B_OR_D), ("callback", "2 0 2 5 5 5 0 1:0.6|9:0.35 4 7")]
)
def test_option_key_needs_no_pound_sign(field_and_text):
    call = start_call(*field_and_text)
    call.apply_step(call.dialogue.press_key("2") or call.dialogue.handle_key_timeout())
    assert call.last_question.read_back[0].value in ("7KDD219", "+12025550947")


@pytest.mark.parametrize("answer", ["Neither.", "No.", "3#"])
def test_neither_asks_for_a_dictation(answer):
    call = start_call("plate", B_OR_D, answer)
    assert call.last_reply.endswith("with words, like B as in bravo.")
    send_input(call, "7, Kilo, Papa,:0.85|Bravo,:0.1 Delta, 2, 1, 9.")
    assert call.last_question.read_back[0].value == "7KPD219"


def test_part_that_the_caller_does_not_know_is_dropped():
    call = start_call("vehicle", "A gray 2012:0.4 Kia Sorento.", "I don't know.")
    assert call.last_question.read_back[0].text == "gray Kia Sorento"


def test_late_digit_continues_the_code_and_does_not_answer_the_choice():
    call = create_call("plate")
    first, late = (
        make_doubtful_utterance(call, t) for t in ("7, K, B,:0.55|D,:0.4 D, 2, 1,", "9.")
    )
    call.apply_step(call.dialogue.handle_utterance(first))
    call.apply_step(call.dialogue.handle_utterance(late))
    assert call.get_field("plate").value == "7KBD219"
    assert call.last_question.recheck.options == ("B", "D")


def test_last_four_keys_need_no_pound_sign():
    call = start_call("callback", DOUBTFUL_TAIL)
    assert not any(call.dialogue.press_key(key) for key in "0146")
    call.apply_step(call.dialogue.handle_key_timeout())
    assert call.last_question.read_back[0].value == "+12025550146"


def test_answer_to_a_choice_ends_the_turn():
    call = start_call("location", TEEN_OR_TEN)
    for text in ("Fifteen.", "The second one."):
        utterance = make_doubtful_utterance(call, text)
        assert call.dialogue.needs_reply(utterance)
        assert call.dialogue.judge_completeness(utterance) == "complete"


def test_danger_during_a_recheck_gets_the_advice_and_the_question_again():
    call = start_call("plate", B_OR_D, "The car is on fire!")
    assert call.dialogue.state.is_urgent
    assert call.last_question.recheck.options == ("B", "D")


def test_two_hearings_are_combined_per_character():
    call = start_call(
        "plate", "7, J,:0.5 B, D,:0.6 2, 1, 9.", "7, Kilo, Delta,:0.3 Delta, 2, 1, 9."
    )
    assert call.last_question.read_back[0].value == "7KBD219"


def test_spelling_alphabet_overrules_a_hearing_that_dropped_a_letter():
    call = start_call(
        "plate",
        "K,:0.4 V,:0.99 R,:0.7 6, 2, 1.",
        "Victor,:0.97 Kilo,:0.97 Zulu,:0.97 Romeo, 6, 2, 1.",
    )
    assert call.get_field("plate").value == "VKZR621"


def test_runner_up_replaces_a_rejected_value():
    plate = "7, K, B,:0.9|D,:0.09 D, 2, 1, 9."
    call = start_call("plate", plate, "No.", plate)
    assert call.last_question.read_back[0].value == "7KDD219"


def test_another_number_is_not_blended_with_the_rejected_one():
    call = start_call("callback", "202 555 0147", "No, it's 303 555:0.9 0119.")
    assert call.last_question.read_back[0].value == "+13035550119"


def test_probability_covers_every_turn_of_a_compound_value():
    call = start_call("location", "I'm on I-95:0.9 north in Virginia.")
    first = call.get_field("location").error_probability
    send_input(call, "Mile marker 42.:0.95")
    assert first == pytest.approx(0.1, abs=0.01)
    assert call.get_field("location").error_probability == pytest.approx(0.15, abs=0.01)


def test_dictation_that_continues_over_the_next_question_is_joined():
    call = start_call("plate", "7, K,:0.7 B,:0.6 D,:0.8 2, 1, 9.")
    start, rest = (make_doubtful_utterance(call, t) for t in ("7, Kilo,", "Papa, Delta, 2, 1, 9."))
    assert call.dialogue.judge_completeness(start) == "mid_value"
    call.apply_step(call.dialogue.handle_utterance(start))
    call.apply_step(call.dialogue.handle_utterance(rest))
    assert call.last_question.read_back[0].value == "7KPD219"
    assert len(call.dialogue.gate.rechecks["plate"]) == 1


def test_speech_over_every_question_does_not_prolong_a_dictation():
    call = start_call("plate", "7, K,:0.7 B,:0.6 D,:0.8 2, 1, 9.")
    turns = [make_doubtful_utterance(call, t) for t in ("7, Kilo,", *["um, well"] * 20)]
    for utterance in turns:
        call.apply_step(call.dialogue.handle_utterance(utterance))
        if not call.last_question.recheck:
            break
    assert not call.last_question.recheck


@pytest.mark.parametrize(
    ("heard", "spelled", "expected"),
    [
        ("It's Yolander:0.4 Bishop.", "Y-O-L-A-N-D-A.", "Yolanda Bishop"),
        ("It's Yolander:0.4 Bishop.", "Y-O-L-A-N-D-A-B-I-S-H-O-P.", "Yolanda Bishop"),
        ("It's Yolanda:0.4 Bishop.", "Y-O-L-A-N-D-A.", "Yolanda Bishop"),
        ("It's Yolanda Bishop.:0.4", "B-I-S-H-O-P.", "Yolanda Bishop"),
        ("It's Annalee.:0.4", "A-N-N-A-L-E-E", "Annalee"),
        ("It's Directed.:0.4", "D-E-R-E-K-T-A-T-E", "Derek Tate"),
        ("It's Sue Lu Victor.:0.4", "S-A-M-U-E-L-B-A-K-E-R", "Samuel Baker"),
        ("It's Darla Smit.:0.4", "D-A-R-L-A-S-M-Y-T-H", "Darla Smyth"),
        ("It's Ann Williamsen.:0.4", "W-I-L-L-I-A-M-S-O-N", "Ann Williamson"),
    ],
)
def test_spelling_corrects_a_name_and_keeps_its_other_word(heard, spelled, expected):
    assert start_call("name", heard, spelled).last_question.read_back[0].value == expected


def test_choice_spells_each_name_once():
    call = start_call("name", "It's Ann Bakker.:0.7", "A-N-N-B-A-K-E-R:0.6")
    assert call.last_reply.endswith("Ann Bakker, B A K K E R, or Ann Baker, B A K E R?")


def test_doubtful_tow_destination_is_corrected_before_dispatch():
    call = create_call("problem")
    call.say("I need a tow")
    call.advance_to("tow")
    for text in ("no", "no trailer", "two people"):
        call.say(text)
    send_input(call, "Take it to Firestop.:0.9")
    assert "Firestop" in call.last_question.read_back[0].text
    send_input(call, "No, take it to Firestone.")
    tow = call.advance_to("anything_else").jobs[0]["tow"]
    assert (tow.state, tow.value["destination"], tow.value["people"]) == (
        "confirmed",
        "Firestone",
        2,
    )


@pytest.mark.parametrize("confidence", [0.0, 1.0])
def test_words_without_confidences_have_no_probability(confidence):
    call = create_call("plate")
    call.say(ANSWERS["plate"], NOISE, confidence)
    assert call.last_question.read_back[0].error_probability is None


def test_probability_is_kept_in_the_job_and_is_optional_in_stored_fields():
    call = create_call("plate")
    call.say(ANSWERS["plate"], GOOD, 0.999)
    call.advance_to("anything_else")
    assert call.jobs[0]["plate"].error_probability == pytest.approx(0.007, abs=0.001)
    stored = FieldView.model_validate_json('{"name": "plate", "state": "clean", "value": "A1"}')
    assert stored.error_probability is None


def test_copy_of_a_dialogue_leaves_the_original_unchanged():
    call = start_call("plate", B_OR_D)
    copy = deepcopy(call.dialogue)
    copy.handle_utterance(make_doubtful_utterance(call, "Delta."))
    assert copy.gate.get_value("plate") == "7KDD219"
    assert (call.dialogue.gate.get_value("plate"), call.dialogue.gate.rechecks) == ("7KBD219", {})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("field", "text", "truth"),
    [
        ("plate", B_OR_D, "7KDD219"),
        ("plate", B_OR_D, "7KPD219"),
        ("callback", DOUBTFUL_TAIL, "2025550947"),
        (
            "vehicle",
            "A gray Sorento.:0.55|Sonata.:0.4",
            Vehicle(color="gray", make="Kia", model="Soul"),
        ),
        (
            "location",
            STREET.format("Gallos:0.4"),
            Location(house_number="40", road="Gallows Street", city="Reno", state="NV"),
        ),
    ],
)
def test_simulated_caller_resolves_a_recheck(field, text, truth, seed):
    call, truth = start_call(field, text), Truth(problem="fuel", **{field: truth})
    send_input(call, CallerPolicy(truth, seed=seed).get_reply(call.last_question).text)
    assert not truth.find_errors(field, call.get_field(field).value)


def test_careless_caller_picks_a_wrong_option_at_its_rate():
    asked, truth = start_call("plate", B_OR_D).last_question, Truth(problem="fuel", plate="7KPD219")
    callers = (CallerPolicy(truth, false_accept_rate=0.1, seed=seed) for seed in range(1000))
    pick_count = sum(NEITHER not in caller.get_reply(asked).text for caller in callers)
    assert 70 <= pick_count <= 130
