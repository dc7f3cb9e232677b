"""Assemble a dictated code, applying restarts and corrections."""

from collections.abc import Sequence
from dataclasses import dataclass

from voice.spoken.numbers import get_confusable_number
from voice.spoken.repairs import (
    OMISSION,
    REPAIR,
    REPLACE_VERB,
    REPLACEMENT_LINK,
    RESTART,
    is_rejected,
)
from voice.spoken.spelling import Symbol, sound_alike
from voice.spoken.tokens import Phrase, make_vocabulary
from voice.spoken.words import FILLERS

_CONNECTORS = FILLERS | make_vocabulary("""
    and then dash hyphen space dot followed by a an the number numbers letter letters its is okay ok
    so like let me see capital lets think i
    """)
_POSITION = (
    r"(?P<last>last|final|ends?|ending)(?: (?:in|with))?(?: (?P<tail>[1-7])(?= (?:digits|numbers"
    r"|letters|characters|is|are|should)))?"
    r"|(?P<first>1st(?= [2-6] (?:digits|numbers|letters|characters|is|are|should))"
    r"|starts|begins|starting|beginning|area codes?)(?: with)?(?: (?P<head>[2-6])(?= (?:digits"
    r"|numbers|letters|characters|is|are|should)))?"
    r"|(?P<penult>(?:2nd|next) to last|2nd last)|(?P<nth>[1-9]|10)(?:st|nd|rd|th)"
    r"(?= (?:digit|number|letter|character|1 |part|is|should))|(?P<middle>middle)(?: 3(?= [a-z]))?"
)
_TRAILING_POSITION = r"^(?:(?:on|at) the end|(?:is the |for the )?area code(?! (?:is|\d)))"
_UNIT = r"(?: (?P<unit>digits?|numbers?|letters?|characters?|part|bit|1(?= (?:is|was|should))))?"


@dataclass(frozen=True)
class CodeFormat:
    """The length limits and grouping of a complete code."""

    max_length: int
    min_complete_length: int
    """The minimum length at which the code may be complete."""
    groups: tuple[int, ...] = ()
    """The lengths of its spoken groups, if they are fixed."""


@dataclass(frozen=True)
class Dictation:
    text: str
    symbols: tuple[Symbol, ...]
    is_self_corrected: bool = False
    """The speaker made a self-correction within the turn."""


@dataclass(frozen=True)
class _Run:
    symbols: tuple[Symbol, ...]
    prefix: Phrase
    """The tokens between the previous run and this one."""
    rejected: bool

    @property
    def text(self) -> str:
        return "".join(symbol.text for symbol in self.symbols)


def infer_code_format(code: str) -> CodeFormat:
    """Return the format of which `code` is a complete example. Ten digits are a phone number."""
    is_phone_number = code.isdigit() and len(code) == 10
    return CodeFormat(len(code), len(code), (3, 3, 4) if is_phone_number else ())


def has_position_reference(phrase: Phrase) -> bool:
    """Return whether `phrase` refers to a part of a code: "the last digit", "it starts with"."""
    return phrase.has_match(_POSITION)


def mask_position_references(phrase: Phrase) -> Phrase:
    """Mask the count in "the last four digits", which is not part of the code."""
    return phrase.mask(
        phrase.get_group_span(match, group)
        for match in phrase.find(f"(?:{_POSITION}){_UNIT}")
        for group in ("tail", "head", "unit")
        if match[group]
    )


def parse_dictation(
    phrase: Phrase,
    symbols: Sequence[Symbol],
    code_format: CodeFormat,
    *,
    known_code: str = "",
    correcting: bool,
) -> Dictation | None:
    """Return the code after this turn, or None if there is none or a correction is ambiguous.

    `known_code` is the code from earlier turns. With `correcting`, a fragment replaces part of it
    instead of extending it.
    """
    runs = _split_runs(phrase, symbols)
    text, is_self_corrected = known_code, False
    consumed: list[Symbol] = []
    index = 0
    while index < len(runs):
        run, next_run = runs[index], runs[index + 1] if index + 1 < len(runs) else None
        revised: str | None
        if next_run and (pair := _find_substitution(run, next_run)):
            revised = _substitute_at_position(text, run, *pair, code_format) or _substitute(
                text, *pair, code_format
            )
            is_self_corrected, index = is_self_corrected or bool(consumed), index + 1
            consumed += next_run.symbols
        elif run.rejected:
            index += 1
            continue
        elif text and (span := _resolve_position(text, run, code_format)) is not None:
            revised = text[: span.start] + run.text + text[span.stop :]
            is_self_corrected = is_self_corrected or (bool(consumed) and span.start < len(text))
        elif not text or run.prefix.has_match(RESTART):
            revised, is_self_corrected = run.text, bool(consumed) and run.text != text
        elif consumed and run.prefix.has_match(REPAIR):
            revised, is_self_corrected = _apply_repair(text, run.text, code_format), True
        elif consumed and run.text in text:
            revised = text
        elif (
            consumed
            and run.text.startswith(text)
            and runs[index - 1].prefix.has_match("starts|begins")
        ):
            revised = run.text
        elif (
            consumed
            and len(text) >= code_format.min_complete_length
            and (
                len(run.text) < code_format.min_complete_length
                or run.prefix.has_match("if|other|also")
            )
        ):
            break  # an unrelated number later in the sentence
        elif not consumed and (correcting or run.prefix.has_match(REPAIR)):
            revised = _overlay_fragment(text, run.text, code_format)
        else:
            revised = _extend_code(text, run.text, code_format)
        if revised is None:
            return None
        text = revised
        consumed += run.symbols
        index += 1
    consumed.sort(key=lambda symbol: symbol.start)
    return Dictation(text, tuple(consumed), is_self_corrected) if consumed else None


def _split_runs(phrase: Phrase, symbols: Sequence[Symbol]) -> list[_Run]:
    groups: list[list[Symbol]] = []
    for symbol in symbols:
        if groups and _continues_run(phrase, groups[-1], symbol):
            groups[-1].append(symbol)
        else:
            groups.append([symbol])
    ends = [0, *(group[-1].stop for group in groups)]
    return [
        _Run(
            tuple(group),
            _get_prefix(phrase, end, group),
            is_rejected(phrase, group[0].start),
        )
        for group, end in zip(groups, ends, strict=False)
    ]


def _get_prefix(phrase: Phrase, start: int, group: Sequence[Symbol]) -> Phrase:
    """Return the tokens before `group`, with any position that follows it: "nine at the end"."""
    prefix, stop = phrase.tokens[start : group[0].start], group[-1].stop
    suffix = phrase.slice_tokens(stop, stop + 4)
    match = (
        None if phrase.has_pause_after(stop - 1) else next(suffix.find(_TRAILING_POSITION), None)
    )
    return Phrase(prefix + suffix.tokens[: match.stop] if match else prefix)


def _continues_run(phrase: Phrase, group: list[Symbol], symbol: Symbol) -> bool:
    gap = [phrase.get_text(index) for index in range(group[-1].stop, symbol.start)]
    if is_rejected(phrase, group[0].start) or phrase.matches_before(
        group[0].start, "(?:starts|begins) with(?: an?)?"
    ):
        return not gap and not phrase.has_pause_after(symbol.start - 1)
    return all(word in _CONNECTORS for word in gap) and not {"is", "its"} & set(gap)


def _find_substitution(run: _Run, next_run: _Run) -> tuple[str, str] | None:
    if next_run.rejected and not run.rejected:
        return next_run.text, run.text
    has_replace_verb = run.prefix.has_match(REPLACE_VERB) and next_run.prefix.has_match(
        "to|with|for"
    )
    has_copula = run.prefix.matches_before(
        len(run.prefix), "the|that"
    ) and next_run.prefix.matches_whole("(?:is|was) an?")
    if (
        (run.rejected and not next_run.rejected)
        or has_replace_verb
        or has_copula
        or next_run.prefix.matches_whole(REPLACEMENT_LINK)
    ):
        return run.text, next_run.text
    return None


def _substitute_at_position(
    text: str, run: _Run, rejected_text: str, replacement: str, code_format: CodeFormat
) -> str | None:
    """Apply "it ends in three, not two", where `rejected_text` may occur elsewhere in `text`."""
    span = _resolve_position(text, run, code_format)
    if span is None or text[span.start : span.stop] != rejected_text:
        return None
    return text[: span.start] + replacement + text[span.stop :]


def _substitute(
    text: str, rejected_text: str, replacement: str, code_format: CodeFormat
) -> str | None:
    if len(replacement) >= code_format.min_complete_length or not text:
        return replacement
    if text.count(rejected_text) == 1 and len(replacement) <= len(rejected_text) + 1:
        return text.replace(rejected_text, replacement)
    candidates = {
        text[:offset] + replacement + text[offset + len(replacement) :]
        for offset in range(len(text) - len(replacement) + 1)
        for inner in range(len(replacement))
        if text[offset : offset + len(replacement)]
        == replacement[:inner] + rejected_text + replacement[inner + len(rejected_text) :]
    }
    if len(candidates) == 1:
        return candidates.pop()
    return text if rejected_text not in text and replacement in text else None


def _resolve_position(text: str, run: _Run, code_format: CodeFormat) -> range | None:
    """Return the indexes in `text` that "the last digit" or "it starts with" refers to."""
    matches = list(run.prefix.find(f"(?:{_POSITION}){_UNIT}"))
    size = len(run.text)
    if not matches or size >= code_format.min_complete_length:
        return None
    match = matches[-1]
    if run.prefix.has_match(OMISSION):
        return range(len(text), len(text)) if match["last"] else range(0)
    is_counted = str.isalpha if match["unit"].startswith("letter") else str.isalnum
    if match["unit"].startswith(("digit", "number")) and run.text.isdigit():
        is_counted = str.isdigit
    indexes = [index for index, character in enumerate(text) if is_counted(character)]
    if match["last"] and code_format.groups and len(text) + size <= code_format.max_length:
        return range(len(text), len(text))
    if match["first"].startswith("area code") and len(text) + size == code_format.max_length:
        return range(0)
    if match["middle"]:
        start = code_format.groups[0] if code_format.groups else (len(text) - size) // 2
        return range(start, start + size)
    ordinal = int(match["nth"] or 1) - 1
    position = (
        len(indexes) - size if match["last"] else len(indexes) - 2 if match["penult"] else ordinal
    )
    if not 0 <= position < len(indexes):
        return None
    return range(indexes[position], indexes[position] + size)


def _extend_code(text: str, suffix: str, code_format: CodeFormat) -> str:
    """Append `suffix` to `text`, unless it restarts or overlaps the code."""
    is_complete = code_format.groups and len(text) + len(suffix) == code_format.max_length
    if is_complete and not (len(suffix) > 3 and suffix.startswith(text[:4]) and len(text) > 3):
        return text + suffix
    if len(suffix) > 1 and len(text) > 1 and (suffix.startswith(text) or suffix[:3] == text[:3]):
        return (
            suffix
            if len(suffix) >= len(text) or len(text) < code_format.min_complete_length
            else text
        )
    if (
        len(suffix) >= code_format.min_complete_length
        and len(text) + len(suffix) > code_format.max_length
    ):
        return suffix
    if len(text) + len(suffix) <= code_format.max_length:
        return text + suffix
    if (
        code_format.groups
        and len(text) == code_format.max_length - code_format.groups[0]
        and len(suffix) == len(text)
    ):
        return suffix
    for size in range(min(len(text), len(suffix)), 1, -1):
        if text.endswith(suffix[:size]):
            return text + suffix[size:]
    return suffix if len(text) >= code_format.max_length else text + suffix


def _apply_repair(text: str, fragment: str, code_format: CodeFormat) -> str:
    """Apply a mid-turn self-correction, which usually replaces the end of `text`."""
    if not code_format.groups:
        for offset in range(max(1, len(text) - len(fragment) + 1), len(text) - 1):
            same_kinds = all(
                a.isdigit() == b.isdigit() for a, b in zip(text[offset:], fragment, strict=False)
            )
            fits = (
                offset + len(fragment) <= code_format.max_length
                and text[0].isdigit() != fragment[0].isdigit()
            )
            if fits and same_kinds and _is_block(text, offset, len(text)):
                return text[:offset] + fragment
    if len(fragment) >= max(len(text), code_format.min_complete_length) or (
        len(fragment) >= len(text) and not code_format.groups
    ):
        return fragment
    if (
        code_format.groups
        and len(text) + len(fragment) == code_format.max_length
        and text[:2] != fragment[:2]
    ):
        return text + fragment
    if code_format.groups and len(text) < code_format.max_length < len(text) + len(fragment):
        return text[: code_format.max_length - len(fragment)] + fragment
    if len(fragment) > 1 and (
        overlaid := _overlay_fragment(text, fragment, code_format, latest=True)
    ):
        return overlaid
    return text[: max(0, len(text) - len(fragment))] + fragment


def _overlay_fragment(
    text: str, fragment: str, code_format: CodeFormat, *, latest: bool = False
) -> str | None:
    """Replace the substring most similar to `fragment`. Return None if that is ambiguous."""
    size = len(fragment)
    if (
        size >= min(code_format.min_complete_length + (not code_format.groups), len(text))
        and size >= len(text) - 1
    ):
        return fragment
    if size >= code_format.min_complete_length and fragment[0] == text[0]:
        return fragment
    boundaries = {sum(code_format.groups[:count]) for count in range(len(code_format.groups) + 1)}
    scores: dict[int, float] = {}
    for offset in range(len(text) - size + 1):
        old = text[offset : offset + size]
        score = sum(
            1.0
            if a == b
            else 0.6
            if sound_alike(a, b)
            else 0.0
            if a.isdigit() == b.isdigit()
            else -1
            for a, b in zip(old, fragment, strict=True)
        )
        if get_confusable_number(old) == fragment:
            score = size - 0.25
        if offset in boundaries and offset + size in boundaries:
            score += 1.5
        elif not code_format.groups and size > 1 and _is_block(text, offset, offset + size):
            score += 1
        scores[offset] = score
    best = max(scores.values(), default=0)
    indexes = [offset for offset, score in scores.items() if score == best]
    if best < min(size / 2, 1) or (len(indexes) > 1 and not latest):
        return fragment if size >= code_format.min_complete_length else None
    if size == 1 and fragment.isdigit() and text[indexes[0]].isdigit():
        return None
    return text[: indexes[-1]] + fragment + text[indexes[-1] + size :]


def _is_block(text: str, start: int, stop: int) -> bool:
    """Return whether `text[start:stop]` starts and ends at a letter/digit boundary."""
    return all(
        boundary in (0, len(text)) or text[boundary - 1].isdigit() != text[boundary].isdigit()
        for boundary in (start, stop)
    )
