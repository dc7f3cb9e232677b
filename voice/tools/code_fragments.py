"""Detect a value that is only part of a dictated code: the 447 of "447 1902"."""

import re
from collections.abc import Collection

from voice.spoken.dates import match_dates
from voice.spoken.spelling import Symbol, read_symbols
from voice.spoken.tokens import Phrase

_SEPARATOR = r"|dash|hyphen|space|(?:and )?then|followed by"
# The groups that a pause does not separate. Longer groups are codes in their own right.
_GROUP_AT_PAUSE = {",": r"\d{1,4}", ".": r"\d{3,4}", "?": r"\d{3,4}"}
_PHONE_NUMBER_LENGTH = 10
_MAX_QUANTITY_LENGTH = 2


def is_code_fragment(phrase: Phrase, words: Collection[int], *, letters: bool) -> bool:
    """Return whether the dictation continues before or after the word indexes `words`.

    Without `letters` only digits continue it, so "500 USD" is a complete number.
    """
    dates = [(date.start, date.stop) for date in match_dates(phrase) if date.date.is_valid]
    indexes = [index for index, token in enumerate(phrase.tokens) if token.first_word in words]
    if not indexes:
        return False
    start, stop = indexes[0], indexes[-1] + 1
    phrase = phrase.mask(date for date in dates if date[1] <= start or stop <= date[0])
    symbols = [s for s in read_symbols(phrase, letters=letters) if not s.is_guessed]
    inside = [symbol for symbol in symbols if start <= symbol.start < stop]
    if not inside:
        return False
    code = "".join(symbol.text for symbol in inside)
    before = next((symbol for symbol in reversed(symbols) if symbol.stop <= start), None)
    after = next((symbol for symbol in symbols if symbol.start >= stop), None)
    if before and _are_joined(phrase, before, inside[0]):
        is_restart = phrase.has_pause_after(before.stop - 1) and code.startswith(before.text)
        is_country_code = before.text == "1" and len(code) == _PHONE_NUMBER_LENGTH
        if not (is_restart or is_country_code):
            return True
    return bool(
        after and _are_joined(phrase, inside[-1], after) and not _is_quantity(phrase, after)
    )


def _are_joined(phrase: Phrase, left: Symbol, right: Symbol) -> bool:
    if not re.fullmatch(_SEPARATOR, phrase.slice_tokens(left.stop, right.start).text):
        return False
    pause = phrase.tokens[left.stop - 1].pause
    if not pause:
        return True
    # "K42, K43" is a list, and "214, 215" may be one.
    return not phrase.tokens[left.start].is_attached and all(
        re.fullmatch(_GROUP_AT_PAUSE[pause], symbol.text) for symbol in (left, right)
    )


def _is_quantity(phrase: Phrase, symbol: Symbol) -> bool:
    """Return whether `symbol` counts the next word: the 3 of "room 214, 3 nights"."""
    return (
        symbol.text.isdigit()
        and len(symbol.text) <= _MAX_QUANTITY_LENGTH
        and not phrase.has_pause_after(symbol.stop - 1)
        and phrase.matches_after(
            symbol.stop, r"of|(?!(?:is|was|its|thats|thanks)\b)[a-z]+s|bedroom|people"
        )
    )
