"""The dialogue that fills a form. It is pure: each input returns the next `Step`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from voice.events import Event
from voice.forms import key_entry, prompts
from voice.forms.attempts import count_digression
from voice.forms.background import MAX_SHORT_TURN_WORDS
from voice.forms.background_filters import filter_background, filter_intents, record_background
from voice.forms.cancellation import CANCEL_QUESTION, resolve_cancellation
from voice.forms.context import build_context
from voice.forms.corrections import handle_objection
from voice.forms.endpointing import judge_completeness
from voice.forms.form import Form
from voice.forms.gate import Gate
from voice.forms.keyed_input import apply_keys, apply_unasked_keys, continue_key_entry
from voice.forms.keypad import DELETE_KEY, NO_KEY, YES_KEY
from voice.forms.offers import PERSON_OFFER, HandoverOffer, decline_offer, resolve_offer
from voice.forms.parse_result import ParseResult
from voice.forms.parser import TurnParser
from voice.forms.policy import TagPolicy
from voice.forms.questions import ask_question, find_failed_field, select_next_question
from voice.forms.recheck_answers import apply_recheck_parser, join_split_answer
from voice.forms.recheck_parser import is_neither
from voice.forms.response import CANCEL, HAND_OVER, HANG_UP, SUBMIT, Step
from voice.forms.review import apply_review_parser
from voice.forms.slots import fill_slots, record_notes, resolve_answer
from voice.forms.state import DialogueState, Handover
from voice.forms.topic import MAX_ATTEMPTS, Question
from voice.hearing import UNINTELLIGIBLE, Completeness, Expectation, Utterance, has_second_voice
from voice.prompt import Prompt

MAX_TURNS = 80
"""Several times the longest real call. The limits on each field cannot catch every loop."""
MAX_UNRELATED_TURNS = 6
MAX_GOODBYE_RESTARTS = 3
_HOLD_SILENCE_COUNT = 10
# If the "hold on" was another speaker's, the caller is waiting for the question.
_DOUBTFUL_HOLD_SILENCE_COUNT = 1
# A shorter yes or no is transcribed with no prompt to bias it. A longer one holds a correction.
_BARE_ANSWER_S = 1.9
_REVIEW_EXPECTATION = Expectation("Should I keep that, or change it?")


class FormDialogue[S: DialogueState = DialogueState]:
    """An application's policy overrides the methods under "Hooks"."""

    offers: ClassVar[Sequence[HandoverOffer]] = (PERSON_OFFER,)
    """One for each intent that can lead to a handover."""
    disruptive_intents: ClassVar[frozenset[str]] = frozenset({"person", "cancel", "goodbye"})
    """Under a second voice, these count only if two consecutive turns have them."""
    digression_intents: ClassVar[frozenset[str]] = frozenset({"repeat", "automated"})
    """After these, the question is repeated and no attempt is counted."""

    def __init__(self, state: S, parser: TurnParser) -> None:
        self.state = state
        self.gate = state.gate
        self.parser = parser
        self._last_parse: tuple[object, ParseResult] | None = None

    @staticmethod
    def for_form(form: Form, policy: TagPolicy | None = None) -> FormDialogue:
        gate = Gate(form, policy or TagPolicy())
        state = DialogueState(gate=gate, question=Question(form.fields[0]))
        return FormDialogue(state, TurnParser(form))

    def drain_events(self) -> list[Event]:
        return self.state.drain_events()

    # Queries about words that are not yet a turn. They do not change `state`.

    def parse_utterance(self, utterance: Utterance) -> ParseResult:
        """Return the parser's result, which is cached for as long as its inputs stay the same."""
        words, context = (
            [word.text for word in utterance.words],
            build_context(self.state, utterance),
        )
        inputs = words, context, self.state.question, self.state.is_early(utterance)
        if not self._last_parse or self._last_parse[0] != inputs:
            result = self._apply_recheck(utterance, self.parser.parse(words, context))
            self._last_parse = inputs, result
        return self._filter_background(self._last_parse[1], utterance)

    def get_expectation(self, audio_s: float) -> Expectation:
        question = self.state.question
        if question.is_yes_or_no and audio_s < _BARE_ANSWER_S:
            is_review = question.kind == "review"
            return _REVIEW_EXPECTATION if is_review else Expectation(is_yes_or_no=True)
        return question.subject.get_expectation(question, self.gate.get_value(question.topic))

    def judge_completeness(self, utterance: Utterance) -> Completeness:
        state, result = self.state, self.parse_utterance(utterance)
        return judge_completeness(state.form, state.question, result, len(utterance.words))

    def needs_reply(self, utterance: Utterance) -> bool:
        if utterance.text == UNINTELLIGIBLE:
            return self.state.silence_count >= 0  # on hold, it is not addressed to the agent
        result = self.parse_utterance(utterance)
        is_answer = self.state.question.is_yes_or_no and result.answer != "unclear"
        if self.state.question.is_choice:
            is_answer = result.answer == "no" or is_neither(utterance.text.split())
        is_about_danger = result.danger or result.is_danger_suspected
        return (
            is_answer or is_about_danger or bool(result.proposals or result.intents or result.notes)
        )

    @property
    def is_goodbye_protected(self) -> bool:
        """Whether the last step is a goodbye that stops only for `can_interrupt_goodbye`."""
        response = self.state.response
        return response.is_goodbye and (self.state.has_background or response.goodbye_count > 1)

    def can_interrupt_goodbye(self, utterance: Utterance) -> bool:
        restart_count, result = (
            self.state.response.goodbye_count - 1,
            self.parse_utterance(utterance),
        )
        if result.danger:
            return restart_count <= MAX_GOODBYE_RESTARTS
        is_short = len(utterance.words) <= MAX_SHORT_TURN_WORDS
        is_objection = bool(result.cues & {"stop_word", "objection"}) and is_short
        is_request = not self.state.is_background(utterance) and bool(
            result.proposals or result.notes or result.intents - {"goodbye"}
        )
        return restart_count < MAX_GOODBYE_RESTARTS and (is_objection or is_request)

    # Inputs

    def open(self) -> Step:
        self.state.response.add_prompts(Prompt(self.state.form.greeting))
        return self.advance()

    def handle_utterance(self, utterance: Utterance, result: ParseResult | None = None) -> Step:
        """`result` replaces the parser's own, as when an LLM has read the turn."""
        state = self.state
        if (joined := join_split_answer(state, utterance)) is not utterance:
            utterance, result = joined, None
        result = self._apply_recheck(utterance, result) if result else None
        result = self._filter_background(result or self.parse_utterance(utterance), utterance)
        result = filter_intents(
            state, result, utterance, self._find_doubtful_intents(result, utterance)
        )
        state.has_contact |= bool(utterance.words)
        state.silence_count = 0
        if step := continue_key_entry(state, utterance, result):
            return step
        is_keying = result.is_danger_suspected and key_entry.is_entry_unfinished(state)
        if is_keying and not key_entry.is_entry_abandoned(state, utterance, result):
            result = replace(result, proposals=())
        else:
            state.keypad.pop_digits()  # or a stray key would answer a later question
        step = self._intercept_turn(utterance, result)
        record_background(state, utterance, result)
        if step:
            return step
        if state.background.unrelated_turn_count >= MAX_UNRELATED_TURNS:
            return self._end_unattended_call()
        changed = fill_slots(state, self.parser.parse, utterance, result)
        result = record_notes(state, utterance, result)
        if step := self._count_turn():
            return step
        has_objection = handle_objection(state, result, changed)
        self._reply_to_remarks(result)
        if step := self._handle_offers(utterance, result, changed):
            return step
        is_about_danger = result.danger or result.is_danger_suspected
        is_about_fields = has_objection or is_about_danger or bool(changed or result.named_field)
        if step := self._handle_intents(utterance, result, is_about_fields=is_about_fields):
            return step
        if has_objection:
            return self.advance()
        resolve_answer(state, utterance, result, changed)
        if state.question.topic == "cancel" and not changed:
            return resolve_cancellation(state, utterance, result) or self.advance()
        return self._resolve_topic(utterance, result, has_changes=bool(changed)) or self.advance()

    def press_key(self, key: str, time_s: float = -math.inf) -> Step | None:
        """Return None until the key completes an entry. `time_s` is on the audio clock."""
        state, keypad = self.state, self.state.keypad
        deletes_entered_digit = key == DELETE_KEY and not keypad.digits
        if deletes_entered_digit and key_entry.find_unasked_phone_field(
            state, keypad.completed_entry
        ):
            keypad.reopen_entry()
        digits = keypad.add_key(key, partial(key_entry.is_entry_complete, state), time_s)
        return self.handle_keys(digits) if digits else None

    def handle_key_timeout(self) -> Step | None:
        """Call this when no key has followed the digits held for `get_key_timeout_s`."""
        state, keypad = self.state, self.state.keypad
        if keypad.is_doubled_key and not key_entry.has_answer_key(state):
            keypad.pop_digits()
            return self.repeat_question()
        if key_entry.is_entry_unfinished(state) and keypad.pause_count < key_entry.MAX_PAUSE_COUNT:
            keypad.keep_digits()
            is_first = keypad.pause_count == 1
            return Step(key_entry.build_reminder(keypad.digits)) if is_first else None
        digits = keypad.pop_digits()
        return self.handle_keys(digits) if digits else None

    def handle_keys(self, digits: str) -> Step:
        """Handle one whole keypad entry."""
        self.state.has_contact, self.state.silence_count = True, 0
        self.state.unfinished_recheck = None
        self.state.background.record_answer()
        self.state.record_key_entry(digits)
        if step := self._count_turn():
            return step
        if spec := key_entry.find_unasked_phone_field(self.state, digits):
            apply_unasked_keys(self.state, spec, digits)
            return self.repeat_question()
        if step := self._intercept_keys(digits):
            return step
        if isinstance(offer := self.state.question.subject, HandoverOffer):
            if digits == YES_KEY:
                return self.hand_over(offer.reason)
            if digits == NO_KEY:
                decline_offer(self.state, offer)
        apply_keys(self.state, digits)
        return self.advance()

    def handle_silence(self, *, has_sound: bool = False) -> Step | None:
        """Return None while the caller has the agent on hold."""
        state = self.state
        if state.keypad.digits:
            return self.handle_key_timeout()
        if has_sound and state.silence_count >= 0:
            return self.handle_utterance(Utterance(), ParseResult())
        state.silence_count += 1
        return self._respond_to_silence() if state.silence_count > 0 else None

    def mark_played(self, prompt: Prompt, time_s: float) -> None:
        """Call this for each prompt that has been played to its end."""
        state = self.state
        if state.response.mark_played(prompt, time_s) and state.question.states_value:
            self.gate.mark_read_back_played(time_s)

    def handle_submitted(self, *announcement: Prompt) -> Step:
        """Call this once the form's action has succeeded."""
        state = self.state
        state.response.clear_pending()
        thanks = [prompts.THANKS] if state.response.is_empty else []
        state.response.add_required_prompts(*thanks, *announcement)
        state.record_field_changes()
        self.gate.is_submitted = True
        state.disputed_fields.clear()
        state.failure_counts.clear()
        state.echoed_fields = state.form.required_fields
        state.recent_field = next(reversed(state.echoed_fields), None)
        return self.advance()

    def handle_cancelled(self) -> Step:
        self.state.is_cancelled, self.state.handover = True, None
        return self.advance()

    def handle_handover_result(self, *, is_stored: bool) -> Step:
        if self.state.handover:
            self.state.handover.is_stored = is_stored
        return self.advance()

    # Steps

    def advance(self) -> Step:
        """Return the step that follows from the current state."""
        state = self.state
        state.record_field_changes()
        follow_up, state.follow_up = state.follow_up, None
        if state.handover and state.handover.is_stored is None:
            return Step(action=HAND_OVER)
        if state.handover:
            return self._continue_handover(state.handover, follow_up)
        if state.is_cancelled:
            return state.response.build_step(state.closing or prompts.CANCELLED, action=HANG_UP)
        if step := self._end_early():
            return step
        if spec := find_failed_field(state):
            self.gate.discard_guess(spec.name, "could not be verified")
            message = [Prompt(spec.failure_message)] if spec.failure_message else []
            return self.hand_over(f"{spec.label} could not be verified", *message)
        question = follow_up or self.select_question()
        return self.ask(question) if question else self._complete_form()

    def ask(self, question: Question) -> Step:
        if question.topic != self.state.question.topic and self.state.keypad.digits:
            self.state.keypad.pop_digits()
        return ask_question(self.state, question)

    def hand_over(self, reason: str, *explanation: Prompt, can_talk: bool = True) -> Step:
        """Stop filling the form, and hand the call over to an operator."""
        state = self.state
        self.gate.end_read_back()
        state.response.clear_pending()
        state.response.add_required_prompts(*explanation)
        if state.handover:
            state.handover.can_talk &= can_talk
        else:
            state.handover = Handover(reason, can_talk)
        return self.advance()

    def handle_dialogue_intents(self, intents: frozenset[str]) -> Step | None:
        """Handle a turn that answers nothing. Return None if `intents` do not explain it."""
        state = self.state
        is_doubtful_hold = "hold" in intents and state.has_background
        state.background.hold_count += is_doubtful_hold
        if is_doubtful_hold and state.background.hold_count > 1:
            count_digression(state)
            return self.repeat_question()
        if intents & {"hold", "change"}:
            # A "yeah" after either reply acknowledges it, and answers no earlier question.
            self.gate.end_read_back()
            if state.question.is_yes_or_no and not state.question.field:
                state.response.question_start_s = math.inf
            if "hold" not in intents:
                return Step((prompts.WHAT_TO_CHANGE,))
            count = _DOUBTFUL_HOLD_SILENCE_COUNT if is_doubtful_hold else _HOLD_SILENCE_COUNT
            state.silence_count = -count
            return Step((prompts.TAKE_YOUR_TIME,))
        if "goodbye" in intents:
            if state.has_tried_to_leave:
                return self.hand_over("Caller left before the request was complete", can_talk=False)
            state.has_tried_to_leave = True
            state.response.add_prompts(*([] if self.gate.is_submitted else [prompts.NOT_SENT_YET]))
        elif not intents & self.digression_intents or "cannot_say" in intents:
            return None
        count_digression(state)
        return self.repeat_question()

    # Hooks

    def select_question(self) -> Question | None:
        return select_next_question(self.state)

    def repeat_question(self) -> Step:
        question = self.state.question
        is_pending = question.topic == "cancel" or isinstance(question.subject, HandoverOffer)
        return self.ask(question) if is_pending and not self.state.handover else self.advance()

    def _reply_to_remarks(self, result: ParseResult) -> None:
        """Answer the turn's questions. A reply is required, so that no action can discard it."""
        if "automated" in result.intents:
            self.state.response.add_required_prompts(prompts.AUTOMATED)

    def _intercept_turn(self, utterance: Utterance, result: ParseResult) -> Step | None:
        """Called before any other handling. A returned step replaces the whole reply."""
        if not self.state.is_cancelled:
            return None
        has_objection = "stop_word" in result.cues or result.proposals
        return self.hand_over("Caller objected to cancelling") if has_objection else self.advance()

    def _intercept_keys(self, digits: str) -> Step | None:
        is_cancellation = self.state.question.topic == "cancel" and digits == YES_KEY
        return Step(action=CANCEL) if is_cancellation else None

    def _handle_intents(
        self, utterance: Utterance, result: ParseResult, *, is_about_fields: bool
    ) -> Step | None:
        if "cancel" in result.intents and self.state.question.topic != "cancel":
            return self.ask(CANCEL_QUESTION)
        is_answer = result.answer != "unclear" and self.state.question.is_yes_or_no
        return (
            None if is_about_fields or is_answer else self.handle_dialogue_intents(result.intents)
        )

    def _resolve_topic(
        self, utterance: Utterance, result: ParseResult, *, has_changes: bool
    ) -> Step | None:
        """Evaluate the answer to a question that is not about a field."""
        return None

    def _find_doubtful_intents(self, result: ParseResult, utterance: Utterance) -> frozenset[str]:
        is_covered = has_second_voice(utterance.words) and not result.danger
        return result.intents & self.disruptive_intents if is_covered else frozenset()

    def _reassess_danger(self, result: ParseResult, utterance: Utterance) -> ParseResult:
        """Called for a turn that may be background speech. It must not change `state`."""
        return result

    def _end_unattended_call(self) -> Step:
        """Called from `MAX_UNRELATED_TURNS` consecutive turns of background speech onwards."""
        background = self.state.background
        can_talk = background.has_answered and (
            background.unrelated_turn_count < MAX_UNRELATED_TURNS + MAX_ATTEMPTS
        )
        return self.hand_over("Only background speech was heard", can_talk=can_talk)

    def _respond_to_silence(self) -> Step:
        if self.state.silence_count >= MAX_ATTEMPTS:
            return self.hand_over("Caller went silent", prompts.CANNOT_HEAR, can_talk=False)
        self.state.response.add_prompts(prompts.STILL_THERE)
        return self.repeat_question()

    def _end_early(self) -> Step | None:
        """Return a step that pre-empts every question."""
        if self.state.disputed_fields:
            return self.hand_over("Caller disputed a field after submission")
        return None

    def _complete_form(self) -> Step:
        """Return the step to take when there is nothing left to ask."""
        state = self.state
        if self.gate.is_submitted:
            return state.response.build_step(prompts.GOODBYE, action=HANG_UP)
        if not state.echoed_fields:
            return Step(action=SUBMIT)
        # No question follows the echo, so the caller could not object to it before the action.
        state.response.clear_pending()
        for name in state.echoed_fields:
            self.gate.revoke(name, "given last")
        state.echoed_fields = ()
        return self.advance()

    def _continue_handover(self, handover: Handover, follow_up: Question | None) -> Step:
        return self.state.response.build_step(prompts.CANNOT_COMPLETE, action=HANG_UP)

    # Internals

    def _handle_offers(
        self, utterance: Utterance, result: ParseResult, changed: Sequence[str]
    ) -> Step | None:
        """Hand over if the caller plainly asks or accepts. Otherwise a suggestion is a question."""
        state, asked = self.state, self.state.question.subject
        offers = [
            offer
            for offer in self.offers
            if offer.intent in result.intents - state.declined_offers and not state.handover
        ]
        for offer in offers:
            if offer.intent in result.explicit_intents:
                return self.hand_over(offer.reason)
        if isinstance(asked, HandoverOffer) and not state.handover:
            if resolve_offer(state, asked, utterance, result, has_changes=bool(changed)):
                return self.hand_over(asked.reason)
            offers = [offer for offer in offers if offer is not asked]
        if not offers or "cancel" in (asked.name, *result.intents):
            return None
        is_rejection = result.answer == "no" and state.question.is_confirmation
        if changed or is_rejection or result.answer == "yes":
            resolve_answer(state, utterance, result, changed)
            self._resolve_topic(utterance, result, has_changes=bool(changed))
        state.follow_up = Question(offers[0])
        return self.advance()

    def _apply_recheck(self, utterance: Utterance, result: ParseResult) -> ParseResult:
        result = apply_review_parser(self.state, utterance, result)
        return apply_recheck_parser(self.state, self.parser.parse, utterance, result)

    def _count_turn(self) -> Step | None:
        self.state.turn_count += 1
        if self.state.turn_count <= MAX_TURNS:
            return None
        return self.hand_over("The call was going round in circles", can_talk=False)

    def _filter_background(self, result: ParseResult, utterance: Utterance) -> ParseResult:
        if not self.state.is_background(utterance):
            return result
        return filter_background(self.state, self._reassess_danger(result, utterance), utterance)
