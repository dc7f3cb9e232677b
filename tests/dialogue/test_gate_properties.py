"""Properties: no input sequence gets an unverified field or a second job past the gate."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from dispatch.events import CallbackNeeded
from dispatch.fields import FORM
from tests.support.dialogue import ANSWERS, BURST, GOOD, NOISE, PASSENGER, DialogueHarness
from tests.support.llm import make_report
from voice.forms.gate import UnverifiedFieldsError
from voice.forms.overruling import overrule_result
from voice.forms.parser import TurnParser

TEXTS = st.sampled_from(
    [
        *ANSWERS.values(),
        *("yes", "yes", "no", "no, southbound", "yes but exit 60", "I-64 west at exit 12"),
        *("303 555 0119", "two oh two", "a red Ford Focus", "the plate is wrong", "it won't start"),
        *("I don't know", "hold on", "say that again", "cancel that", "Thank you.", "", "bye"),
    ]
)
AUDIO = st.sampled_from([GOOD, GOOD, GOOD, NOISE, BURST, PASSENGER, None])
CONFIDENCE = st.sampled_from([0.99, 0.99, 0.99, 0.05])
LLM_REPORTS = st.sampled_from(
    [
        make_report("", ("phone", "4155550199")),
        make_report("", ("plate", "LIE1234")),
        make_report("yes", ("road", "I-10"), ("direction", "east"), ("mile_marker", "7")),
        make_report("yes", ("plate", "555"), ("exit", "42")),
        make_report("yes"),
    ]
)
MOVES = st.one_of(
    st.tuples(st.just("truth"), AUDIO, CONFIDENCE),
    st.tuples(st.just("truth"), st.just(GOOD), st.just(0.99)),
    st.tuples(st.just("say"), AUDIO, CONFIDENCE, TEXTS),
    st.tuples(st.just("tool"), AUDIO, CONFIDENCE, TEXTS, LLM_REPORTS),
    st.tuples(st.just("interrupt"), st.integers(0, 2)),
    st.tuples(st.just("key"), st.sampled_from(["1", "2", "42", "6175550100"])),
    st.tuples(st.just("silence"), st.booleans()),
)
TRUTHFUL = ("truth", GOOD, 0.99)
NO_THEN_YES = [("say", GOOD, 0.99, "no"), ("say", GOOD, 0.99, "yes")]


class ConfirmationOracle:
    """Tracks, from the played prompts and the caller's inputs, which values were agreed."""

    def __init__(self, call):
        self.call = call
        self.agreed = {("callback", '"+16175550100"')}  # only the keypad gives this value
        self.offered = set()

    def record_input(self, answer):
        """`answer` is `yes` only for one that counts."""
        call, read_back = self.call, self.call.last_question.read_back
        values = {(view.name, json.dumps(view.value, sort_keys=True)): view for view in read_back}
        # A value stays on offer only while each question since it was played is about it.
        self.offered = {
            key
            for key, view in values.items()
            if key in self.offered or self._say_view(view) in call.last_reply
        }
        if answer == "yes":
            self.agreed |= self.offered
        elif answer == "no":
            self.offered = set()

    def check_job(self, job):
        assert job["location"].state == "confirmed"
        assert not FORM["location"].get_missing_parts(self.call.dialogue.gate.get_value("location"))
        for name in ("location", "callback", "vehicle", "plate"):
            view = job[name]
            if view.state == "confirmed":
                assert (name, json.dumps(view.value, sort_keys=True)) in self.agreed
            elif view.state == "clean":
                assert view.risk < 0.3 and view.confidence > 0.9
                assert view.value not in ("+14155550199", "LIE1234")
            else:
                assert (view.state, view.value) == ("unknown", None)

    @staticmethod
    def _say_view(view):
        spec = FORM[view.name]
        value = spec.value_type(**view.value) if isinstance(view.value, dict) else view.value
        return spec.say_value(value, disambiguate=True)


def play_move(call, oracle, move):
    kind, dialogue = move[0], call.dialogue
    if kind == "interrupt":
        call.max_played_prompts = move[1]
    elif kind == "key":
        oracle.record_input({"1": "yes", "2": "no"}.get(move[1]))
        call.enter_keys(move[1])
    elif kind == "silence":
        oracle.record_input(None)
        call.stay_silent(has_sound=move[1])
    else:
        _, audio, confidence, *rest = move
        truth = (
            "yes" if call.last_question.read_back else ANSWERS.get(call.last_question.topic, "no")
        )
        text = rest[0] if rest else truth
        is_sure = confidence > 0.9 and audio not in (BURST, PASSENGER)
        oracle.record_input("no" if text == "no" else "yes" if text == "yes" and is_sure else None)
        utterance = call.make_utterance(text, audio, confidence)
        result = dialogue.parse_utterance(utterance)
        if kind == "tool":
            result = overrule_result(dialogue, utterance, result, json.dumps(rest[1]))
        call.apply_step(dialogue.handle_utterance(utterance, result))


@settings(max_examples=200)
@given(st.sampled_from(["safety", "plate", "name"]), st.lists(MOVES, min_size=8, max_size=40))
@example("plate", [("truth", NOISE, 0.99), *NO_THEN_YES, *[TRUTHFUL] * 6])
def test_only_verified_fields_are_dispatched_and_only_once(start, moves):
    call = DialogueHarness().advance_to(start)
    oracle = ConfirmationOracle(call)
    for move in moves:
        if call.has_ended:
            break
        play_move(call, oracle, move)
        try:
            oracle.check_job({view.name: view for view in call.dialogue.gate.release()})
        except UnverifiedFieldsError:
            is_disputed = call.dialogue.state.disputed_fields
            assert call.actions[-1:] not in (["dispatch"], ["amend"]) or is_disputed
    assert call.actions.count("dispatch") <= 1


def run_repeating_caller(turns):
    call = DialogueHarness()
    for count in range(200):
        if call.has_ended or call.jobs:
            return call
        call.say(*turns[count % len(turns)])
    raise AssertionError(f"the call did not end: {call.last_reply!r}")


@settings(max_examples=50)
@given(st.lists(st.tuples(TEXTS, AUDIO, CONFIDENCE), min_size=1, max_size=3))
def test_any_repeating_caller_reaches_end_of_call(turns):
    call = run_repeating_caller(turns)
    assert call.dialogue.outcome != "empty"


NO_PROGRESS = ["Thank you.", "", "no", "two oh two", "say that again", "I don't know", "yes"]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(NO_PROGRESS), AUDIO, CONFIDENCE), min_size=1, max_size=3))
def test_attempt_limits_end_call_before_turn_limit(turns):
    call = run_repeating_caller(turns)
    reasons = [event.reason for event in call.events if isinstance(event, CallbackNeeded)]
    assert reasons == ["Location could not be verified"]
    assert call.dialogue.state.turn_count <= 40


def test_each_turn_is_parsed_once(monkeypatch):
    call, parsed = DialogueHarness().advance_to("callback"), []
    parse = TurnParser.parse
    monkeypatch.setattr(TurnParser, "parse", lambda *args: parsed.append(args) or parse(*args))
    utterance = call.make_utterance(ANSWERS["callback"])
    assert call.dialogue.needs_reply(utterance)
    assert call.dialogue.judge_completeness(utterance) == "complete"
    call.dialogue.handle_utterance(utterance)
    assert len(parsed) == 1
