"""Judges from a turn's words whether the caller has finished answering."""

from voice.forms.form import Form
from voice.forms.parse_result import ParseResult, Proposal
from voice.forms.topic import Question
from voice.hearing import Completeness

_MAX_OPENING_WORDS = 4


def judge_completeness(
    form: Form, question: Question, result: ParseResult, word_count: int
) -> Completeness:
    if result.danger:
        return "complete"
    if result.is_unfinished:
        return "mid_value" if question.recheck and question.subject.is_code else "incomplete"
    if result.proposals:
        proposal = result.get_proposal(question.topic)
        completeness = _judge_proposal(form, proposal, question) if proposal else "unsure"
        may_continue = completeness == "complete" and "may_continue" in result.cues
        return "unsure" if may_continue else completeness
    if question.field and "ends_with_number" in result.cues and not result.reference:
        return "mid_value"  # the start of an address or a dictation, which no parser can use yet
    if result.answer == "no" and question.is_confirmation:
        return "unsure"  # the right value usually follows
    if override := question.subject.judge_answer(result):
        return override
    is_answer = question.is_yes_or_no and result.answer != "unclear"
    if is_answer and word_count == 1:
        return "likely"  # long enough for the comma in "yes, but"
    is_declined = question.is_optional and "cannot_say" in result.intents
    is_request = bool(result.intents - {"change", "cannot_say"} or result.reference)
    if is_answer or is_declined or is_request:
        return "complete"
    # A caller who looks for a street sign or a number often pauses after "my address".
    is_opening = (
        word_count <= _MAX_OPENING_WORDS and not result.intents and result.answer == "unclear"
    )
    is_code = question.subject.is_code and not (question.is_yes_or_no or question.is_choice)
    is_first = question.topic in form.required_fields and question == Question(question.subject)
    return "incomplete" if is_opening and (is_code or is_first) else "unsure"


def _judge_proposal(form: Form, proposal: Proposal, question: Question) -> Completeness:
    spec = form[proposal.field]
    missing = spec.get_missing_parts(proposal.value)
    if spec.is_code and missing:
        return "mid_value"
    if not question.part:
        return "incomplete" if missing else spec.judge_value(proposal.value, question)
    if question.part in missing:
        return "incomplete"
    return "unsure" if missing or question.part in spec.open_ended_parts else "complete"
