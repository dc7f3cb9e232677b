"""Finds the letters with which a caller spells a name."""

import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from voice.spoken.repairs import REPAIR
from voice.spoken.spelling import Symbol, read_symbols
from voice.spoken.tokens import Phrase
from voice.spoken.words import FILLERS

LETTER_HINT = r"with an? (?P<letter>[a-z])"
_EXAMPLE_LINK = r"(?:[a-z]|oh|\w+ (?:as|is|like)) (?:as in|in|for|like|as)"
_CONNECTORS = FILLERS | {"capital", "small", "lowercase", "then", "and"}
_PUNCTUATION = {"hyphen": "-", "dash": "-", "apostrophe": "'"}


@dataclass(frozen=True)
class Spelling:
    """Consecutive letters."""

    groups: tuple[str, ...]
    """In lower case, divided where the caller paused for longer than between other letters."""
    start: int
    stop: int
    """The indexes of its tokens."""


def find_spellings(phrase: Phrase, name_words: Container[int]) -> list[Spelling]:
    """`name_words` are the word indexes of names, so that "Mike" is not read as an M."""
    phrase = phrase.mask_matches(LETTER_HINT).mask(
        (index, index + 1)
        for index, token in enumerate(phrase.tokens)
        if token.first_word in name_words
        and len(token.text) > 1
        and token.text != "double"
        and not phrase.matches_before(index, _EXAMPLE_LINK)
    )
    runs: list[list[Symbol]] = []
    for symbol in read_symbols(phrase, letters=True):
        ends_sentence = phrase.tokens[symbol.stop - 1].pause == "." and symbol.is_ambiguous
        is_word = symbol.is_guessed and (len(symbol.text) > 1 or (ends_sentence and not runs))
        if is_word or not symbol.text.isalpha():
            continue
        gap = phrase.tokens[runs[-1][-1].stop : symbol.start] if runs else None
        if gap is not None and all(t.text in _CONNECTORS or t.text in _PUNCTUATION for t in gap):
            runs[-1].append(symbol)
        else:
            runs.append([symbol])
    spellings: list[Spelling] = []
    for run in (run for run in runs if len(run) > 1 or len(run[0].text) > 2):
        spelling = Spelling(_group_letters(phrase, run), run[0].start, run[-1].stop)
        if spellings and phrase.slice_tokens(spellings[-1].stop, spelling.start).has_match(REPAIR):
            spellings.pop()
        spellings.append(spelling)
    return spellings


def _group_letters(phrase: Phrase, run: list[Symbol]) -> tuple[str, ...]:
    gaps = [phrase.tokens[one.stop - 1 : other.start] for one, other in pairwise(run)]
    pauses = [" ,.?".index(gap[0].pause or " ") for gap in gaps]
    usual_pause = median_low(pauses or [0])
    text = run[0].text
    for symbol, gap, pause in zip(run[1:], gaps, pauses, strict=True):
        marks = "".join(_PUNCTUATION.get(token.text, "") for token in gap[1:])
        is_joined = any(token.text in ("then", "and") for token in gap[1:])
        is_boundary = pause > usual_pause or (is_joined and pause > 0)
        text += (marks or " " * is_boundary) + symbol.text
    # A pause next to a single letter belongs to its example word.
    return tuple(re.sub(r"(?<![^ ])(\w) | (?=\w(?![^ ]))", r"\1", text).lower().split())
