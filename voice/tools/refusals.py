"""Refuse calls that use retracted or invented values. Each reason is written for the LLM."""

import json
from collections.abc import Sequence
from typing import Any

from voice.spoken.grounding import get_stem
from voice.spoken.words import STOP_WORDS
from voice.tools.arguments import find_similar_code
from voice.tools.history import TranscriptHistory
from voice.tools.tool import Call, flatten_values

_GENERIC_VERBS = {"search", "update", "modify", "set", "change", "calculate"}


def check_retraction(call: Call, history: TranscriptHistory) -> str | None:
    correction = history.find_retraction(call.given)
    if correction is None:
        return None
    old, new = map(json.dumps, history.get_correction_texts(correction))
    return f"the user took back {old}" + (f" and said {new}." if correction.new else ".")


def check_grounding(
    call: Call, earlier_calls: Sequence[Call], history: TranscriptHistory, result_values: list[Any]
) -> str | None:
    """Return why `call` is not grounded in `history` or in earlier results, or None."""
    for name, argument in call.arguments.items():
        for code in flatten_values(argument) if call.tool.kind(name) == "identifier" else ():
            if not (code is None or history.find_mention(code).is_whole or code in result_values):
                similar = find_similar_code(str(code), history)
                hint = f' The user said "{similar}".' if similar else ""
                return f"{name} must come from the user's words or from a tool's result.{hint}"
    # An LLM may correctly infer a value or a step, so the other checks refuse a call only once.
    turn_calls = [other for other in earlier_calls if other.turn == call.turn]
    if not call.given or any(map(call.same_as, turn_calls)):
        return None
    if name_with_fragment := find_fragment_parameter(call, history, result_values):
        return (
            f"{name_with_fragment} is only part of what the user dictated. Call again with all of"
            " it, or unchanged if it is a separate value."
        )
    if call.tool.reads_back:
        return None
    unspoken = [
        value
        for value in call.given
        if not history.find_mention(value).words and value not in result_values
    ]
    if unspoken == call.given:
        return "the user said none of these values. Call again only if they are implied."
    for name, argument in call.arguments.items():
        is_date = call.tool.kind(name) in ("date", "calendar_date")
        if is_date and any(value in unspoken for value in flatten_values(argument)):
            return f"the user did not say this {name}. Call again only if it is implied."
    if _only_reuses_words(call, turn_calls, history) and not _is_tool_named(call, history):
        return "the user did not ask for this. Call again only if it is implied."
    return None


def find_fragment_parameter(
    call: Call, history: TranscriptHistory, result_values: list[Any]
) -> str | None:
    """Return the name of a parameter whose value is only part of a dictated code, if any."""
    for name in call.arguments:
        is_identifier = call.tool.kind(name) == "identifier"
        if any(
            history.is_code_fragment(value, is_identifier=is_identifier)
            for value in call.get_given(name)
            if value not in result_values
        ):
            return name
    return None


def _only_reuses_words(call: Call, turn_calls: Sequence[Call], history: TranscriptHistory) -> bool:
    """Return whether other tools have already used every word that grounds `call`."""
    used_words = history.get_words_of(
        value
        for other in turn_calls
        if other.tool is not call.tool and other.state in ("waiting", "running", "done")
        for value in other.given
    )
    words = history.get_words_of(call.given)
    return bool(words) and words <= used_words


def _is_tool_named(call: Call, history: TranscriptHistory) -> bool:
    keywords = set(call.tool.name.split("_")) - STOP_WORDS - _GENERIC_VERBS
    turn_stems = {get_stem(token.text) for token in history.turn.tokens}
    return not turn_stems.isdisjoint(map(get_stem, keywords))
