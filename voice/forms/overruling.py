"""Replaces the local parse of a turn with an LLM's, within the limits on what an LLM may decide."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from voice.forms.dialogue import FormDialogue
from voice.forms.llm_tools import decode_reading
from voice.forms.parse_result import Answer, ParseResult, Proposal
from voice.forms.parser import TurnParser
from voice.forms.quoted_fields import get_quoted_fields, parse_quoted_fields
from voice.forms.reading import TurnReading
from voice.forms.response import CANCEL, HAND_OVER, HANG_UP, Action
from voice.hearing import Utterance

_ENDING_ACTIONS = (CANCEL, HAND_OVER, HANG_UP)


def overrule_result(
    dialogue: FormDialogue[Any], utterance: Utterance, local: ParseResult, arguments: str
) -> ParseResult:
    """Return the turn's result, given the JSON `arguments` of the LLM's tool call."""
    parser, words = dialogue.parser, [word.text for word in utterance.words]
    reading = decode_reading(parser, arguments, words, local)
    if reading is None or local.danger:
        return local
    result = _parse_reading(parser, words, reading, local)
    result = _limit_intents(parser, result, local)
    result = _limit_danger(parser, result, local)
    # The LLM's yes neither confirms a value nor softens the caller's no.
    is_yes = result.answer == "yes" or (result.answer == "unclear" and reading.has_act("yes"))
    if local.context.reading_back and is_yes:
        result = replace(result, answer=local.answer)
    proposals = sorted(result.proposals, key=lambda proposal: proposal.words.start)
    result = replace(
        result,
        proposals=tuple(_mark_disagreement(proposal, local) for proposal in proposals),
        reference=local.reference,
    )
    # A yes to an offer, a closing no, a repeated request and a last failed attempt can each end a
    # call. A dry run covers them all, and whatever an application's own policy adds.
    action = _predict_action(dialogue, utterance, result)
    if action in _ENDING_ACTIONS and action != _predict_action(dialogue, utterance, local):
        return local
    return result


def _parse_reading(
    parser: TurnParser, words: Sequence[str], reading: TurnReading, local: ParseResult
) -> ParseResult:
    result = parser.parse(words, local.context, reading)
    if not parser.form.labels:
        # A parser with no model has only patterns for these, and ignores the reading's acts.
        answers: tuple[Answer, ...] = ("yes", "no")
        result = replace(
            result,
            answer=next((answer for answer in answers if reading.has_act(answer)), "unclear"),
            intents=frozenset(filter(reading.has_act, parser.intent_patterns)),
        )
    names = {spec.name for spec in get_quoted_fields(parser.form).values()}
    tagged = [proposal for proposal in result.proposals if proposal.field not in names]
    quoted = parse_quoted_fields(parser, words, reading, local)
    is_corrected = local.context.reading_back and any(proposal.corrects for proposal in quoted)
    return replace(
        result, proposals=(*tagged, *quoted), answer="no" if is_corrected else result.answer
    )


def _limit_intents(parser: TurnParser, result: ParseResult, local: ParseResult) -> ParseResult:
    """No question follows a `goodbye` or a `cannot_say`, so the local parse must have them too."""
    asked, proposals = local.context.asked, result.proposals
    dropped = {"goodbye", "cannot_say"} - local.intents
    answered = local.get_proposal(asked or "")
    is_declined = any(map(result.reading.has_act, dropped))
    if is_declined and answered and not result.get_proposal(answered.field):
        proposals = (*proposals, replace(answered, doubts=(*answered.doubts, "readings_differ")))
    # A required field is never skipped: the agent helps the caller to find it instead.
    if asked in parser.form.required_fields and not answered:
        dropped -= {"cannot_say"}
    intents = result.intents - dropped
    return replace(
        result,
        proposals=proposals,
        intents=intents,
        explicit_intents=local.explicit_intents & intents,
    )


def _limit_danger(parser: TurnParser, result: ParseResult, local: ParseResult) -> ParseResult:
    labels = parser.form.labels
    is_alarmed = result.danger or result.is_danger_suspected
    # In an answer about safety, a suspicion without a yes can itself make the call urgent.
    is_safety_answer = labels is not None and local.context.asked in labels.safety_topics
    if local.is_danger_suspected:
        if is_safety_answer and local.answer != "yes":
            return replace(result, answer=local.answer, is_danger_suspected=not result.danger)
        return result
    if is_safety_answer and is_alarmed:
        result, is_alarmed = replace(result, answer=local.answer), local.answer == "yes"
    return replace(result, danger=False, is_danger_suspected=is_alarmed)


def _mark_disagreement(proposal: Proposal, local: ParseResult) -> Proposal:
    """An LLM's probability is not calibrated, so it can lower the local one but not raise it."""
    parsed = local.get_proposal(proposal.field)
    if parsed is None or parsed.value != proposal.value:
        return replace(proposal, doubts=(*proposal.doubts, "readings_differ"))
    return replace(
        parsed,
        doubts=tuple(dict.fromkeys((*parsed.doubts, *proposal.doubts))),
        probability=min(parsed.probability, proposal.probability),
    )


def _predict_action(
    dialogue: FormDialogue[Any], utterance: Utterance, result: ParseResult
) -> Action | None:
    """Return the action that `result` would cause, without changing `dialogue`."""
    shared = (dialogue.parser, dialogue.state.form)
    trial = deepcopy(dialogue, {id(one): one for one in shared})
    had_handover = trial.state.handover is not None
    action = trial.handle_utterance(utterance, result).action
    # Another action, such as storing a confirmed change, can precede the hand-over.
    return HAND_OVER if trial.state.handover and not had_handover else action
