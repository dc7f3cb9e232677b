"""Find numbers that the caller gave for a lookup and that the LLM omitted."""

from typing import Any

from voice.spoken.corrections import find_request_starts
from voice.spoken.grounding import get_stem
from voice.spoken.repairs import is_rejected
from voice.spoken.tokens import Phrase
from voice.tools.history import TranscriptHistory
from voice.tools.tool import Call
from voice.tools.transcript import to_phrase

_BOUNDS = {
    "max": r"under|below|(?:less|no more|not more) than|up to|at most|max(?:imum)?(?: of)?",
    "min": r"(?<!not )(?:over|above)|(?<!no )(?<!not )more than|at least|min(?:imum)?(?: of)?",
}
_PRICE_WORDS = {"price", "cost", "budget"}


def find_omitted_numbers(call: Call, history: TranscriptHistory) -> dict[str, Any]:
    """Return arguments for which the transcript has exactly one number: "3 nights", "under 90"."""
    used_words = history.get_words_of(call.given)
    if not used_words:
        return {}
    offset = min(history.turn_start, *used_words)
    phrase = to_phrase(history.words[offset:])
    excluded_words = used_words.union(*(correction.old for correction in history.corrections))
    candidates = [
        index
        for index in _find_request_span(phrase, max(used_words) - offset)
        if phrase.tokens[index].is_number
        and not phrase.tokens[index].is_attached
        and offset + phrase.tokens[index].first_word not in excluded_words
        and not is_rejected(phrase, index)
    ]
    arguments = {}
    for name, schema in call.tool.schema["parameters"]["properties"].items():
        types = {option.get("type") for option in schema.get("anyOf", [])}
        if call.arguments[name] is None and types & {"integer", "number"}:
            numbers = {
                int(phrase.get_text(index))
                for index in candidates
                if _matches_parameter(name, phrase, index)
            }
            if len(numbers) == 1:
                arguments[name] = numbers.pop()
    return arguments


def _find_request_span(phrase: Phrase, word_index: int) -> range:
    """A sentence that opens with a bare "and" may only add a detail, so it is included."""
    starts = [
        start
        for start in find_request_starts(phrase)
        if phrase.get_text(start) != "and"
        or phrase.matches_after(start + 1, "then|also|finally|while|once|i also")
    ]
    start = max(
        (index for index in starts if phrase.tokens[index].first_word <= word_index), default=0
    )
    return range(start, min((index for index in starts if index > start), default=len(phrase)))


def _matches_parameter(name: str, phrase: Phrase, index: int) -> bool:
    first, *rest = parts = name.split("_")
    unit = "" if phrase.has_pause_after(index) else phrase.get_text(index + 1)
    if first not in _BOUNDS:
        return get_stem(unit) in map(get_stem, parts)
    # A price is the only bound that callers give without a unit.
    is_money = unit in ("", "dollars", "bucks", "a", "per", "if", "please", "and", "for")
    has_unit = get_stem(unit) in map(get_stem, rest) or (
        is_money and not _PRICE_WORDS.isdisjoint(rest)
    )
    return has_unit and phrase.matches_before(index, _BOUNDS[first])
