"""Finds the words of a turn that an operator should see and that no field holds."""

from collections.abc import Sequence

from voice.forms.parse_result import ParseResult
from voice.forms.parser import TurnAnalysis

ACCESS_KINDS = ("unit", "level", "gate_code")
"""Parts of a location that say how to reach the vehicle, and do not move it."""
_KEPT_KINDS = (*ACCESS_KINDS, "landmark", "ramp", "zip_code", "county", "time")
_DEFERRED_QUESTIONS = frozenset({"payment", "ride", "question"})
_WHOLE_TURN_INTENTS = frozenset({"other_business", "unsupported_vehicle", "other_language"})
_MIN_SENTENCE_WORDS = 4
_MIN_STATEMENT_WORDS = 6
_SENTENCE_ENDS = (".", "?", "!")
_CLAUSE_ENDS = (*_SENTENCE_ENDS, ",")


def find_notes(analysis: TurnAnalysis, result: ParseResult) -> tuple[range, ...]:
    """Return the word indexes of each note, in order and with no overlap."""
    reading, words = analysis.turn.reading, analysis.turn.words
    is_about_danger = result.danger or result.is_danger_suspected
    is_long = len(words) >= _MIN_SENTENCE_WORDS
    if result.intents & _WHOLE_TURN_INTENTS or (is_long and is_about_danger):
        return (range(len(words)),)
    used = {index for found in analysis.extractions.values() for index in found.consumed_words}
    # The model can tag only part of a remark, and a fragment could reverse its meaning.
    spans = [
        _expand_span(slot.words, words, _CLAUSE_ENDS, used)
        for slot in reading.find_slots("note", role=None)
        if len(slot.words) > 1
    ]
    spans += [
        _expand_span(slot.words, words, _SENTENCE_ENDS, set())
        for slot in reading.find_slots(*_KEPT_KINDS)
        if used.isdisjoint(slot.words)
    ]
    if analysis.turn.context.reading_back and result.answer == "yes" and not result.intents:
        # "Yes, with a kayak on top" adds to the description.
        spans += [
            clause.get_word_indexes(0, len(clause))
            for clause in analysis.remainder.split_clauses()
            if clause.matches_after(0, "with an?")
        ]
    if result.intents & _DEFERRED_QUESTIONS:
        questions = [slot.words for slot in reading.find_slots("question", role=None)]
        spans += questions or [range(len(words))]
    # After "Is there anything else?", a statement that nothing explains is for the operator.
    is_statement = reading.slots or len(words) >= _MIN_STATEMENT_WORDS
    is_explained = spans or result.proposals or result.intents or result.answer == "no"
    if analysis.turn.is_asked("anything_else") and is_statement and not is_explained:
        return () if reading.has_act("garbled") else (range(len(words)),)
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            span = range(merged[-1].start, max(span.stop, merged.pop().stop))
        merged.append(span)
    return tuple(merged)


def _expand_span(
    span: range, words: Sequence[str], endings: tuple[str, ...], excluded: set[int]
) -> range:
    """Extend `span` each way, up to a word that has one of `endings` or is in `excluded`."""
    start, stop = span.start, span.stop
    while start and not words[start - 1].endswith(endings) and start - 1 not in excluded:
        start -= 1
    while stop < len(words) and not words[stop - 1].endswith(endings) and stop not in excluded:
        stop += 1
    return range(start, stop)
