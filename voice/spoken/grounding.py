"""Find the words in a transcript that state a value."""

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from voice.spoken.dates import find_date, find_dates
from voice.spoken.dictation import (
    CodeFormat,
    infer_code_format,
    mask_position_references,
    parse_dictation,
)
from voice.spoken.normalise import get_latest_year
from voice.spoken.numbers import fold_text, get_digit_readings
from voice.spoken.repairs import is_rejected
from voice.spoken.spelling import Symbol, read_symbols
from voice.spoken.tokens import Phrase, make_vocabulary
from voice.spoken.words import FILLERS, STOP_WORDS

_MIN_STEM_LENGTH = 3
_MAX_CODE_LENGTH = 32
# These bound the search, which parses every window of consecutive symbol groups.
_MAX_GAP_TOKENS = 10
_MAX_EXTRA_GROUPS = 6
# Adding or omitting these keeps a value's meaning, unlike other stop words: "minutes", "near".
_LINKING_WORDS = FILLERS | make_vocabulary(
    "a an the my our your in at on of for is are was were be its im thats called named"
)
# A value may omit these, but not add them: "Elm Street, over in Reston", and "over 100".
_PADDING_WORDS = make_vocabulary("here there over out down up just right that which please")

type _DateParts = tuple[int | None, int, int]
"""The year, if there is one, the month and the day."""


@dataclass(frozen=True)
class Mention:
    words: frozenset[int] = frozenset()
    """The indexes of the words that state the value, or parts of it."""
    is_whole: bool = False
    """Every part of the value was said, and the parts were said together."""


def find_mention(
    value: object, phrase: Phrase, *, known_code: str = "", code_format: CodeFormat | None = None
) -> Mention:
    """Return the last mention of `value`, or else the last mention of each of its words.

    `phrase` must have its numbers folded. A rejected mention ("not fifteen") does not count.
    `known_code` is from earlier turns, and `phrase` may continue or correct it to give `value`.
    `code_format` defaults to the format of `value` itself.
    """
    value_phrase = _tokenise_value(value)
    terms, spoken = _get_terms(value_phrase), _get_terms(phrase)
    is_date = isinstance(value, datetime.date)
    verbatim = None if is_date else _find_verbatim(phrase, spoken, "".join(terms))
    candidates = [verbatim, _find_date_words(value, phrase)]
    if terms and not is_date:
        # Only a later mention can supersede a verbatim one.
        later = Phrase(t for t in phrase.tokens if not verbatim or t.first_word >= verbatim.stop)
        code = "".join(terms).upper()
        candidates.append(_find_dictated(code, later, known_code, code_format))
        if str(value).startswith("+1"):  # Callers usually omit an E.164 number's country code.
            candidates.append(
                _find_dictated(code[1:], later, known_code.removeprefix("+1"), code_format)
            )
    if spans := [span for span in candidates if span]:
        return Mention(frozenset(max(spans, key=lambda span: span.stop)), is_whole=True)
    paraphrase_indexes = [] if is_date else _find_paraphrase(phrase, spoken, value_phrase)
    indexes = paraphrase_indexes or [
        index
        for term in terms
        if term not in STOP_WORDS and (index := _find_term(phrase, spoken, term)) is not None
    ]
    words = (word for index in indexes for word in phrase.get_word_indexes(index, index + 1))
    return Mention(frozenset(words), is_whole=bool(paraphrase_indexes))


def has_doubtful_century(value: object, phrase: Phrase) -> bool:
    """Return whether `value` is a date whose century the caller did not say, and may not mean.

    Two digits are trusted only for a past year whose next occurrence is too distant to plan for.
    """
    if (date := _parse_date_value(value)) is None or (year := date[0]) is None:
        return False
    if get_latest_year() - 100 < year <= datetime.date.today().year:
        return False
    # With an earlier `latest_year`, only four digits give `year`.
    said_in_full = _find_date_spans(date, phrase, latest_year=year - 1)
    return not said_in_full and bool(_find_date_spans(date, phrase, latest_year=year))


def get_stem(word: str) -> str:
    stem = re.sub(r"(?:ing|ed|es|e|s)$", "", word)
    return stem if len(stem) >= _MIN_STEM_LENGTH else word


def _tokenise_value(value: object) -> Phrase:
    if value is None or isinstance(value, bool):
        return Phrase(())
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, datetime.date):
        value = f"{value:%B} {value.day} {value.year}"
    return fold_text(str(value).replace("_", " "))


def _get_terms(phrase: Phrase) -> list[str]:
    """Return the text of each token, without any ordinal suffix."""
    return [re.sub(r"(?<=\d)(?:st|nd|rd|th)$", "", token.text) for token in phrase.tokens]


def _find_verbatim(phrase: Phrase, spoken: list[str], expected: str) -> range | None:
    """Spacing is ignored, so "AB 12" is a mention of "AB12". Part of a word is no mention."""
    for start in reversed(range(len(spoken)) if expected else ()):
        joined, stop = "", start
        while stop < len(spoken) and joined != expected and expected.startswith(joined):
            joined, stop = joined + spoken[stop], stop + 1
        if joined == expected and _is_usable(phrase, start, stop):
            return phrase.get_word_indexes(start, stop)
    return None


def _find_term(phrase: Phrase, spoken: list[str], term: str) -> int | None:
    for index in reversed(range(len(spoken))):
        if _get_key(spoken[index]) == _get_key(term) and _is_usable(phrase, index, index + 1):
            return index
    return None


def _get_key(term: str) -> str:
    return get_stem(term) if term.isalpha() else term


def _find_paraphrase(phrase: Phrase, spoken: list[str], value: Phrase) -> list[int]:
    """Return the token indexes of the last run that differs from `value` only in linking words.

    The run may also have its two halves swapped: "in Reston at 12 Elm Street".
    """
    terms = _get_terms(value)
    if STOP_WORDS.issuperset(terms):
        return []
    # In "lights on" and "12A Elm Street", these words link nothing.
    significant = {terms[-1], *(token.text for token in value.tokens if token.raw.isupper())}
    skipped = (_LINKING_WORDS - significant) | (_PADDING_WORDS - set(terms))
    expected = [_get_key(term) for term in terms if term not in skipped]
    rotations = [expected[index:] + expected[:index] for index in range(len(expected))]
    # A number belongs to its neighbours: "exit 40 on Elm Street" is not "40 Elm Street".
    number_pairs = {
        (_get_key(pair[0]), _get_key(pair[1]))
        for index, pair in enumerate(pairwise(terms))
        if any(map(str.isdigit, pair))
        and skipped.isdisjoint(pair)
        and not (index and value.has_pause_after(index))
    }
    keys = [_get_key(text) for text in spoken]
    content = [index for index, text in enumerate(spoken) if text not in skipped]
    for start in reversed(range(len(content) - len(expected) + 1)):
        run = content[start : start + len(expected)]
        found = [keys[index] for index in run]
        # Swapped to "Oak Street", the middle of "Elm Street at Oak Avenue" would split both names.
        is_match = found == expected or (
            found in rotations
            and _is_phrase_boundary(phrase, run[0])
            and _is_phrase_boundary(phrase, run[-1] + 1)
        )
        if (
            is_match
            and number_pairs <= set(pairwise(keys[run[0] : run[-1] + 1]))
            and all(_is_usable(phrase, index, index + 1) for index in run)
        ):
            return run
    return []


def _is_phrase_boundary(phrase: Phrase, boundary: int) -> bool:
    neighbours = phrase.get_text(boundary - 1), phrase.get_text(boundary)
    return phrase.has_pause_after(boundary - 1) or not STOP_WORDS.isdisjoint(neighbours)


def _is_usable(phrase: Phrase, start: int, stop: int) -> bool:
    splits_code = _is_inside_code(phrase, start) or _is_inside_code(phrase, stop)
    return not splits_code and not is_rejected(phrase, start)


def _is_inside_code(phrase: Phrase, boundary: int) -> bool:
    """The 12 of "AB12" is part of a code; the 2 of "2-bedroom" is a number."""
    is_attached = 0 < boundary < len(phrase) and phrase.tokens[boundary].is_attached
    neighbours = phrase.tokens[boundary - 1 : boundary + 1]
    return is_attached and not any(token.raw.islower() for token in neighbours)


def _parse_date_value(value: object) -> _DateParts | None:
    """Parse a `date`, or a string that is one date with a four-digit year or with none."""
    if isinstance(value, datetime.date):
        return value.year, value.month, value.day
    if not isinstance(value, str):
        return None
    date = find_date(fold_text(value), latest_year=get_latest_year())
    if date is None or len(date.words) < len(value.split()):
        return None
    has_short_year = date.year and not re.search(rf"\b{date.year}\b", value)
    return None if has_short_year else (date.year, date.month, date.day)


def _find_date_words(value: object, phrase: Phrase) -> range | None:
    """Match a date in any spoken form. Two digits match that year of any century."""
    date = _parse_date_value(value)
    spans = _find_date_spans(date, phrase, latest_year=date[0] or get_latest_year()) if date else []
    return spans[-1] if spans else None


def _find_date_spans(expected: _DateParts, phrase: Phrase, *, latest_year: int) -> list[range]:
    year, month, day = expected
    return [
        date.words
        for date in find_dates(phrase, latest_year=latest_year)
        if (date.month, date.day) == (month, day) and year in (None, date.year)
    ]


def _find_dictated(
    code: str, phrase: Phrase, known_code: str, code_format: CodeFormat | None
) -> range | None:
    if not (code.isalnum() and 1 < len(code) <= _MAX_CODE_LENGTH):
        return None
    code_format = code_format or infer_code_format(code)
    for reading in get_digit_readings(phrase) if code.isdigit() else [phrase]:
        symbols = read_symbols(mask_position_references(reading), letters=not code.isdigit())
        for window in _iter_windows(reading, symbols, len(code) + _MAX_EXTRA_GROUPS):
            if _parses_to(code, reading, window, code_format):
                return reading.get_word_indexes(window[0].start, window[-1].stop)
        if known_code and any(
            _parses_to(
                code, reading, symbols, code_format, known_code=known_code, correcting=correcting
            )
            for correcting in (True, False)
        ):
            return reading.get_word_indexes(symbols[0].start, symbols[-1].stop)
    return None


def _iter_windows(
    phrase: Phrase, symbols: Sequence[Symbol], max_group_count: int
) -> Iterator[list[Symbol]]:
    """Yield each slice of `symbols` that starts and ends at a pause or a word, last first."""
    groups: list[list[Symbol]] = []
    for symbol in symbols:
        is_adjacent = groups and groups[-1][-1].stop == symbol.start
        if is_adjacent and not phrase.has_pause_after(symbol.start - 1):
            groups[-1].append(symbol)
        else:
            groups.append([symbol])
    for last in reversed(range(len(groups))):
        window: list[Symbol] = []
        for group in groups[last::-1][:max_group_count]:
            if window and window[0].start - group[-1].stop > _MAX_GAP_TOKENS:
                break
            window = group + window
            if _is_usable(phrase, window[0].start, window[-1].stop):
                yield window


def _parses_to(
    code: str,
    phrase: Phrase,
    symbols: Sequence[Symbol],
    code_format: CodeFormat,
    *,
    known_code: str = "",
    correcting: bool = False,
) -> bool:
    if not known_code and sum(len(symbol.text) for symbol in symbols) < len(code):
        return False
    # The words before the first symbol say which part of `known_code` it replaces.
    offset = 0 if known_code else symbols[0].start
    shifted = [replace(s, start=s.start - offset, stop=s.stop - offset) for s in symbols]
    dictation = parse_dictation(
        phrase.slice_tokens(offset),
        shifted,
        code_format,
        known_code=known_code,
        correcting=correcting,
    )
    # A symbol that the parser skipped belongs to another value.
    if dictation is None or (not known_code and shifted[-1] not in dictation.symbols):
        return False
    if any(symbol.kind == "oh" for symbol in symbols):
        return dictation.text.replace("O", "0") == code.replace("O", "0")
    return dictation.text == code
