"""The roadside dialogue: the form engine, extended with job dispatch and handover."""

from dispatch.backend import Request
from dispatch.dialogue import amendments, joining, prompts, requests, restoring, safety, topics
from dispatch.dialogue.background_danger import is_danger_likely, reassess_danger
from dispatch.dialogue.state import (
    AMEND,
    DISPATCH,
    JOIN_REQUEST,
    TRANSFER,
    RoadsideState,
)
from dispatch.events import CallbackNeeded, Dispatched, Outcome
from dispatch.nlu.parser import RoadsideParser
from dispatch.position import drop_stale_coordinates
from dispatch.settings import IntakeSettings
from dispatch.values import GPS_PARTS, Location
from voice.forms.cancellation import is_keep_request
from voice.forms.dialogue import FormDialogue
from voice.forms.gate import Gate
from voice.forms.keypad import NO_KEY
from voice.forms.parse_result import ParseResult
from voice.forms.policy import TagPolicy
from voice.forms.prompts import CANNOT_SAVE
from voice.forms.questions import select_field_question
from voice.forms.response import CANCEL, HAND_OVER, HANG_UP, Action, Step
from voice.forms.slots import record_notes
from voice.forms.state import Handover
from voice.forms.topic import Question
from voice.hearing import Utterance
from voice.prompt import Prompt
from voice.spoken.tokens import Phrase

_STORE_FAILURE_REASONS = {
    DISPATCH: "The caller was told that the request did not go through",
    AMEND: "The caller was told that a change did not go through",
    CANCEL: "The caller was told that the cancellation did not go through",
    JOIN_REQUEST: "The caller's earlier request could not be looked up",
}


class Dialogue(FormDialogue[RoadsideState]):
    offers = topics.OFFERS
    disruptive_intents = FormDialogue.disruptive_intents | {
        *(offer.intent for offer in offers),
        "existing_request",
        "wrong_number",
    }
    digression_intents = FormDialogue.digression_intents | {*prompts.REPLIES, "status", "clarify"}

    def __init__(
        self,
        settings: IntakeSettings,
        *,
        policy: TagPolicy | None = None,
        caller_id: str | None = None,
        can_transfer: bool = False,
    ) -> None:
        state = RoadsideState(
            gate=Gate(settings.form, policy or TagPolicy()),
            question=topics.SAFETY,
            caller_id=caller_id,
            has_contact=caller_id is not None,
            can_transfer=can_transfer,
        )
        super().__init__(state, RoadsideParser(settings.form))
        self._max_gps_error_m = settings.gps_accuracy_m
        if caller_id:
            self.gate.offer_caller_id("callback", caller_id)

    @property
    def outcome(self) -> Outcome:
        state = self.state
        if state.is_cancelled:
            return "cancelled"
        if state.job:
            return "dispatched"
        return "callback" if state.has_contact or state.handover else "empty"

    @property
    def is_job_closed(self) -> bool:
        return bool(self.state.job and self.state.job.status in ("cleared", "gone_on_arrival"))

    # Inputs

    def open(self, request: Request | None = None) -> Step:
        response = self.state.response
        response.add_prompts(Prompt(self.state.form.greeting))
        self.state.join.has_earlier_request = bool(request and request.has_earlier_request)
        if request and (request.fields or request.job):
            restoring.adopt_request(self.state, request, keeps_edits=True)
            response.add_prompts(prompts.WELCOME_BACK)
            if request.job and request.job.status != "cancelled":
                # The earlier call may have dropped between storing the job and announcing it.
                response.add_prompts(*prompts.announce_job(request.job))
        return self.advance()

    def assume_question(self, question: Question) -> None:
        """Set the state as if `question` had just been asked, to evaluate one answer alone."""
        self.state.mark_answered(topics.SAFETY)
        self.state.question = question
        self.state.response.build_step()

    def share_location(self, latitude: float, longitude: float, accuracy_m: float) -> Step | None:
        """Return None if the fix does not change the current question."""
        state = self.state
        state.has_contact = True
        known = self.gate.get_value("location") or Location()
        if not isinstance(known, Location) or accuracy_m > self._max_gps_error_m:
            return None
        fix = {"latitude": latitude, "longitude": longitude, "accuracy_m": accuracy_m}
        self.gate.enter("location", known.model_copy(update=fix), "gps")
        state.unavailable_fields.discard("location")
        return self.advance() if state.question.topic == "location" or state.job else None

    def apply_stored_request(self, request: Request) -> Step | None:
        """Apply what a dispatcher or another call has done: edits, a dispatch, a cancellation."""
        state = self.state
        state.join.has_earlier_request = request.has_earlier_request
        if request.job and request.job.status == "cancelled":
            return None if state.is_cancelled else self.handle_cancelled()
        if request.job and not state.job:
            return self._adopt_job(request)
        state.job = request.job or state.job
        edited_fields = restoring.restore_edits(state, request)
        return self.advance() if state.question.topic in edited_fields else None

    # The results of actions

    def handle_dispatched(self, request: Request) -> Step:
        state, job = self.state, request.job
        if not job or job.status == "cancelled":
            return self.handle_cancelled()
        if request.disputes:
            return self._adopt_job(request)
        state.job = job
        state.emit(Dispatched(reference=job.reference))
        restoring.restore_edits(state, request)
        state.record_job_values()
        return self.handle_submitted(*prompts.announce_job(job))

    def handle_cancel_result(self, request: Request) -> Step:
        job = request.job
        if job and job.status == "cancelled":
            return self.handle_cancelled()
        self.state.job = job or self.state.job
        if job and self.is_job_closed:
            reason = "Caller asked to cancel a closed job"
            return self.hand_over(reason, *prompts.describe_status(job))
        return self.handle_store_failure(CANCEL)

    def handle_handover_result(self, *, is_stored: bool) -> Step:
        self.state.stored_callback = self.gate.get_value("callback")
        return super().handle_handover_result(is_stored=is_stored)

    def handle_store_failure(self, action: Action) -> Step:
        """Apologise without another write. The flag follows a write that still commits."""
        state = self.state
        if action is not HAND_OVER:
            state.emit(CallbackNeeded(reason=_STORE_FAILURE_REASONS[action]))
        if action is JOIN_REQUEST:
            state.join.failed_credentials.add(joining.get_credentials(state))
        state.handover = state.handover or Handover("The store failed", can_talk=True)
        state.handover.is_stored = False
        needs_apology = action is not HAND_OVER or not state.can_transfer
        return self.hand_over(state.handover.reason, *[CANNOT_SAVE] * needs_apology)

    def handle_transfer_failed(self) -> Step:
        self.state.can_transfer = False
        self.state.response.add_prompts(prompts.NOBODY_ANSWERED)
        return self.advance()

    # Steps

    def advance(self) -> Step:
        state = self.state
        self._drop_stale_coordinates()
        state.record_field_changes()
        is_store_down = state.handover is not None and state.handover.is_stored is False
        if not is_store_down and joining.is_join_due(state):
            return Step(action=JOIN_REQUEST)
        if not self.is_job_closed and amendments.list_confirmed_changes(state):
            return Step(action=AMEND)
        return joining.select_join_step(self) or super().advance()

    def ask(self, question: Question) -> Step:
        """A safety check that is due precedes any other question."""
        state = self.state
        if state.is_safety_check_due:
            if not question.field and question.topic not in ("safety", "anything_else"):
                state.deferred_question = question
            question = topics.SAFETY_CHECK
        elif question == state.deferred_question:
            state.deferred_question = None
        return super().ask(question)

    def handle_cancelled(self) -> Step:
        safety.advise_if_unchecked(self.state)
        return super().handle_cancelled()

    def say_goodbye(self) -> Step:
        safety.advise_if_unchecked(self.state)
        return self.state.response.build_step(prompts.GOODBYE, action=HANG_UP)

    def hand_over(self, reason: str, *explanation: Prompt, can_talk: bool = True) -> Step:
        safety.advise_if_unchecked(self.state)
        if not self.state.handover:
            self.state.emit(CallbackNeeded(reason=reason))
        # The card reopens a request that was cancelled before dispatch.
        self.state.is_cancelled &= self.state.job is not None
        return super().hand_over(reason, *explanation, can_talk=can_talk)

    # `FormDialogue`'s hooks

    def select_question(self) -> Question | None:
        state = self.state
        if state.join.has_asked_number:
            return select_field_question(state, state.form["callback"])
        question = state.deferred_question or safety.select_safety_question(state)
        return question or super().select_question()

    def repeat_question(self) -> Step:
        question = self.state.question
        is_pending = question.topic in ("reference", "needs_help")
        return self.ask(question) if is_pending else super().repeat_question()

    def _reply_to_remarks(self, result: ParseResult) -> None:
        super()._reply_to_remarks(result)
        requests.reply_to_remarks(self.state, result)

    def _intercept_turn(self, utterance: Utterance, result: ParseResult) -> Step | None:
        if result.is_danger_suspected and self.state.is_background(utterance):
            is_likely = is_danger_likely(result, utterance, self.parser)
            safety.respond_to_background(self.state, is_likely=is_likely)
        else:
            safety.respond_to_danger(self.state, utterance, result)
        if result.danger and "other_language" in result.intents and not self.state.is_cancelled:
            record_notes(self.state, utterance, result)
            return self.hand_over("Caller reports danger in another language")
        needs_help = result.danger or is_keep_request(Phrase.of(utterance.text))
        if self.state.is_cancelled and needs_help:
            return self.hand_over("Caller objected to cancelling")
        return super()._intercept_turn(utterance, result)

    def _intercept_keys(self, digits: str) -> Step | None:
        if self.state.question.topic == "reference":
            return joining.quote_reference(self, digits)
        if self.state.question.topic == "safety":
            safety.resolve_safety_keys(self.state, digits)
        elif self.state.question.topic == "needs_help" and digits == NO_KEY:
            return requests.end_wrong_number(self.state)
        return super()._intercept_keys(digits)

    def _handle_intents(
        self, utterance: Utterance, result: ParseResult, *, is_about_fields: bool
    ) -> Step | None:
        return requests.handle_intents(self, utterance, result, is_about_fields=is_about_fields)

    def _resolve_topic(
        self, utterance: Utterance, result: ParseResult, *, has_changes: bool
    ) -> Step | None:
        return requests.resolve_topic(self, utterance, result, has_changes=has_changes)

    def _reassess_danger(self, result: ParseResult, utterance: Utterance) -> ParseResult:
        state, background = self.state, self.state.background
        is_voicemail = background.is_from_voicemail(utterance)
        is_reply = not (is_voicemail or background.is_unattended or state.is_over_agent(utterance))
        return reassess_danger(
            result, utterance, self.parser, is_voicemail=is_voicemail, is_reply=is_reply
        )

    def _end_unattended_call(self) -> Step:
        state = self.state
        is_settled = state.job and not (state.disputed_fields or state.question.topic == "cancel")
        return self.say_goodbye() if is_settled else super()._end_unattended_call()

    def _respond_to_silence(self) -> Step:
        if self.state.question.topic == "anything_else" and self.state.silence_count > 1:
            return self.say_goodbye()
        return super()._respond_to_silence()

    def _end_early(self) -> Step | None:
        job = self.state.job
        if self.state.disputed_fields and job and self.is_job_closed:
            return self.hand_over("Caller has news of a closed job", *prompts.describe_status(job))
        return None

    def _complete_form(self) -> Step:
        if self.state.is_safety_check_due:
            return self.ask(topics.SAFETY_CHECK)
        if not self.state.job:
            return Step(action=DISPATCH)
        return Step(action=AMEND) if self.state.disputed_fields else self.ask(topics.ANYTHING_ELSE)

    def _continue_handover(self, handover: Handover, follow_up: Question | None) -> Step:
        """Transfer the call if that is possible, and otherwise get a number to call back."""
        state, response = self.state, self.state.response
        if state.can_transfer and handover.can_talk:
            return response.build_step(prompts.CONNECTING, action=TRANSFER)
        question = follow_up or select_field_question(state, state.form["callback"])
        if question and handover.can_talk and handover.is_stored:
            if state.question.topic != "callback" or response.is_empty:
                response.add_prompts(prompts.NEED_NUMBER)
            return self.ask(question)
        entry = self.gate.get_entry("callback")
        has_number = entry is not None and entry.state not in ("unknown", "incomplete")
        can_call_back = (
            has_number and handover.is_stored and "callback" not in state.rejected_fields
        )
        if can_call_back and self.gate.get_value("callback") != state.stored_callback:
            return Step(action=HAND_OVER)  # the promise depends on the number being stored
        closing = prompts.WILL_CALL_BACK if can_call_back else prompts.CALL_AGAIN
        return response.build_step(closing, action=HANG_UP)

    # Internals

    def _adopt_job(self, request: Request) -> Step:
        """Announce a job that a dispatcher or another call made, or that has other values."""
        state = self.state
        assert request.job
        state.is_cancelled = state.join.needs_number = state.join.has_asked_number = False
        restoring.adopt_request(state, request, keeps_edits=True)
        if not state.disputed_fields:
            return self.handle_submitted(*prompts.announce_job(request.job))
        state.response.clear_pending()
        state.response.add_required_prompts(
            *prompts.announce_job(request.job, has_differences=True)
        )
        return self.advance()

    def _drop_stale_coordinates(self) -> None:
        state, gate, question = self.state, self.gate, self.state.question
        entry, anchor = gate.entries.get("location"), state.anchored_location
        if not (entry and isinstance(entry.value, Location)):
            return
        if anchor and not anchor.road and question.is_optional and question.part == "road":
            state.anchored_location = anchor = None  # the answer describes the fix
        old, new = (
            value.model_dump(exclude_none=True) for value in (anchor or entry.value, entry.value)
        )
        if drop_stale_coordinates(old, new) != new:
            for part in GPS_PARTS:
                gate.clear_part("location", part)
        elif entry.state == "confirmed":
            state.anchored_location = entry.value
