"""No word or score by itself hands over, hangs up, cancels, amends or skips a question."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.nlu.model.labels import ACTS
from tests.support.dialogue import ANSWERS, BURST, DialogueHarness
from voice.forms.reading import TurnReading


def say_with_acts(call, text, acts):
    """Take a turn as if the model had given it `acts`."""
    dialogue, utterance = call.dialogue, call.make_utterance(text)
    context = dialogue.parse_utterance(utterance).context
    result = dialogue.parser.parse(text.split(), context, TurnReading(acts))
    return call.apply_step(dialogue.handle_utterance(utterance, result))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    topic=st.sampled_from(["callback", "location", "problem", "vehicle", "plate", "name"]),
    acts=st.dictionaries(
        st.sampled_from([act for act in ACTS if act != "other_language"]),
        st.floats(0.5, 1),
        max_size=4,
    ),
)
def test_no_combination_of_acts_ends_call(topic, acts):
    call = DialogueHarness().advance_to(topic)
    say_with_acts(call, "the weather has turned", acts)
    assert not call.actions and not call.dialogue.state.handover


@pytest.mark.parametrize(
    "text", ["Let me talk to a person.", "Operator!", "Can I speak with a real human, please?"]
)
def test_explicit_request_for_person_is_handed_over_at_once(text):
    call = DialogueHarness().advance_to("location")
    call.say(text)
    assert call.dialogue.state.handover.reason == "Caller asked for a person"


@pytest.mark.parametrize(
    ("text", "topic", "reason"),
    [
        ("Is there anybody there I could deal with instead of you?", "offer_person", "person"),
        ("It's a motorcycle.", "special_vehicle", "special truck"),
        ("My car was impounded and I want to get it out.", "offer_person", "other than"),
        ("Mi carro no arranca, necesito una grúa.", "offer_person", "another language"),
    ],
)
@pytest.mark.parametrize("answer", ["yes", "key"])
def test_inferred_handover_waits_for_yes(text, topic, reason, answer):
    call = DialogueHarness().advance_to("vehicle")
    call.say(text)
    assert call.last_question.topic == topic and not call.dialogue.state.handover
    call.enter_keys("1") if answer == "key" else call.say("Yes.")
    assert reason in call.dialogue.state.handover.reason


def test_declined_special_vehicle_question_is_not_repeated():
    call = DialogueHarness().advance_to("vehicle")
    call.say("It's a box truck.")
    call.say("No.")
    assert call.last_question.topic == "vehicle"
    call.say("It's a box truck.")
    assert call.last_question.topic != "special_vehicle"
    assert "box truck" in call.get_field("notes").value


def test_masked_yes_to_offer_is_asked_again_by_keypad():
    call = DialogueHarness().advance_to("vehicle")
    call.say("It's a motorcycle.")
    assert "Press one" in call.say("Yes.", BURST)
    call.enter_keys("2")
    assert call.last_question.topic == "vehicle" and not call.dialogue.state.handover


@pytest.mark.parametrize(
    ("topic", "text"),
    [
        ("name", "It's Harley Jones."),
        ("problem", "I need a person to come change my tire."),
        ("problem", "I'm a crane operator and my car won't start."),
        ("location", "I'm at 40 Center Street in Spanish Fork, Utah."),
    ],
)
def test_request_word_inside_answer_is_only_answer(topic, text):
    call = DialogueHarness().advance_to(topic)
    call.say(text)
    assert call.get_field(topic).value and not call.dialogue.state.handover
    assert call.last_question.topic not in ("offer_person", "special_vehicle")


@pytest.mark.parametrize("caller_id", [None, "+12025550147"])
@pytest.mark.parametrize("text", ["Oh, sorry, I dialed the wrong number.", "Oops, wrong number."])
def test_plain_wrong_number_gets_goodbye_and_no_card(text, caller_id):
    call = DialogueHarness(caller_id=caller_id)
    assert call.say(text) == "No problem. Goodbye."
    assert call.dialogue.outcome == "cancelled" and not call.dialogue.state.is_urgent


@pytest.mark.parametrize(("answer", "has_ended"), [("No.", True), ("Yes, I do.", False)])
def test_inferred_wrong_number_is_asked_about(answer, has_ended):
    call = DialogueHarness()
    call.say("Oh, I was trying to reach my dentist.")
    assert call.last_question.topic == "needs_help" and not call.has_ended
    call.say(answer)
    assert call.has_ended == has_ended


def test_wrong_number_after_echo_rejects_callback():
    call = DialogueHarness().advance_to("location")
    call.say("No, wrong number.")
    assert call.last_question.topic == "callback" and not call.has_ended


def test_volunteered_vehicle_is_read_back():
    call = DialogueHarness().advance_to("problem")
    call.say("My blue Honda Civic has a flat tire.")
    assert "not asked for" in call.get_field("vehicle").reasons
    assert [view.name for view in call.last_question.read_back] == ["vehicle"]


def test_other_vehicle_does_not_skip_vehicle_question():
    call = DialogueHarness().advance_to("problem")
    call.say("A green Dodge Ram backed into me.")
    call.advance_to("vehicle")
    assert "vehicle" not in call.dialogue.gate.entries


@pytest.mark.parametrize(("answer", "expected"), [("Yes.", "Dana"), ("No.", "Sam")])
def test_name_volunteered_after_dispatch_replaces_nothing_unasked(answer, expected):
    call = DialogueHarness().advance_to("anything_else")
    call.say("Actually, my name is Dana.")
    assert call.get_field("name").value == "Sam" and len(call.jobs) == 1
    call.say(answer)
    assert call.jobs[-1]["name"].value == expected


def test_unsure_reading_is_evidence_for_gate():
    call = DialogueHarness().advance_to("problem")
    say_with_acts(call, "it makes a noise", {"tow": 0.6, "battery": 0.3})
    assert call.get_field("problem").reasons == ("meaning unclear",)


def test_thanks_after_cancellation_is_not_objection():
    call = DialogueHarness().advance_to("anything_else")
    call.say("Cancel the request.")
    call.say("Yes.")
    assert "Goodbye" in call.say("No worries, thank you.")
    assert not call.dialogue.state.handover


def test_question_before_dispatch_is_answered_with_announcement():
    call = DialogueHarness().advance_to("location", read_back=True)
    reply = call.say("Yes. How much is this going to cost?")
    assert "can't quote a price" in reply and "has been sent" in reply


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Can I pay with a card?", "payment"),
        ("Am I talking to a robot?", "automated"),
        ("Can I ride with the driver?", "ride"),
        ("How long will it take?", "arrival time"),
    ],
)
def test_answer_with_question_counts_and_gets_reply(question, reply):
    call = DialogueHarness().advance_to("problem")
    assert reply in call.say(f"{ANSWERS['problem']}. {question}")
    assert call.last_question.topic == "vehicle"


@pytest.mark.parametrize("topic", ["safety", "callback", "location", "problem", "plate"])
def test_only_unheard_speech_gets_apology(topic):
    heard, unheard = (DialogueHarness().advance_to(topic) for _ in range(2))
    assert "didn't catch" not in heard.say("What a day this has been.")
    assert "didn't catch" in unheard.say("What a day this has been.", confidence=0.2)


def test_caller_at_home_is_asked_for_address():
    assert "address" in DialogueHarness().advance_to("location").say("I'm at my house.")


def test_cancellation_after_only_note_asks_for_reference():
    call = DialogueHarness()
    call.say("Can I pay with a card?")
    call.say("I need to cancel.")
    assert call.last_question.topic == "reference"


def test_acknowledgement_after_hold_does_not_accept_offer():
    call = DialogueHarness().advance_to("vehicle")
    call.say("It's a motorcycle.")
    call.say("Hold on.")
    call.say("Yeah.")
    assert call.last_question.topic == "special_vehicle" and not call.dialogue.state.handover


def test_no_to_read_back_counts_when_turn_also_leads_to_offer():
    call = DialogueHarness().advance_to("location", read_back=True)
    say_with_acts(call, "no, who else is there", {"no": 1.0, "person": 1.0})
    assert call.last_question.topic == "offer_person"
    assert "Which part" in call.say("No.")


def test_declined_change_is_not_announced_as_update():
    call = DialogueHarness().advance_to("anything_else")
    call.say("Actually, my name is Dana.")
    assert "stays as it was" in call.say("No.")


def test_destination_given_at_another_question_is_read_back():
    call = DialogueHarness().advance_to("problem")
    call.say("I need a tow.")
    call.advance_to("tow").say("No, and take it to my mechanic.")
    call.advance_to("tow", read_back=True)
    assert "mechanic" in call.last_reply


def test_inability_with_question_attached_counts():
    call = DialogueHarness().advance_to("plate")
    assert "price" in call.say("I don't know it. How much will this cost?")
    assert call.get_field("plate").state == "unknown"


def test_question_about_question_gets_explanation():
    call = DialogueHarness().advance_to("callback")
    assert "reach you" in call.say("Why do you need my number?")
    assert "notes" not in call.dialogue.gate.entries
