"""Convert a spoken value to its written form, for tool arguments."""

import datetime
import re

from voice.spoken.dates import find_date, format_date
from voice.spoken.dictation import CodeFormat, parse_dictation
from voice.spoken.numbers import fold_text, join_numbers
from voice.spoken.spelling import read_symbols

_IDENTIFIER_FORMAT = CodeFormat(max_length=64, min_complete_length=64)
_MAX_YEARS_AHEAD = 10
_SCALES = {"k": 1000, "grand": 1000, "1000": 1000, "1000000": 10**6, "100": 100}


def normalise_identifier(text: str) -> str:
    """Convert "a b c one two three" to "ABC123". One word, or other text, is unchanged."""
    text = text.strip()
    if len(text.split()) < 2 and not re.fullmatch(r"\w(?:[-.]\w)+\.?", text):
        return text
    phrase = fold_text(text)
    symbols = read_symbols(phrase, letters=True)
    dictation = parse_dictation(phrase, symbols, _IDENTIFIER_FORMAT, correcting=False)
    if dictation is None:
        return text
    consumed = {index for symbol in symbols for index in range(symbol.start, symbol.stop)}
    remaining = phrase.mask((index, index + 1) for index in consumed)
    if not dictation.is_self_corrected and remaining.has_match(
        r"(?!_|dash|hyphen|u[mh]|and|then|its?|is)\S+"
    ):
        return text
    return (
        re.sub(r"(?<=\d)O+|O+(?=\d)(?<![A-NP-Z]O)", _to_zeros, dictation.text)
        if "oh" in phrase.text.split()
        else dictation.text
    )


def _to_zeros(match: re.Match[str]) -> str:
    return "0" * len(match[0])


def normalise_number(text: str) -> int | float | None:
    """Return the only number in `text` ("fifteen hundred dollars", "$1,500", "1.5k"), or None."""
    phrase = fold_text(text)
    scale = 1
    for match in phrase.find(rf"(?<=\d )(?:{'|'.join(_SCALES)})"):
        if not phrase.tokens[match.start].raw.isdigit():
            scale, phrase = _SCALES[match[0]], phrase.mask([(match.start, match.stop)])
    numbers = list(join_numbers(phrase).find(r"[0-9]+(?:\.[0-9]+)?"))
    if len(numbers) != 1:
        return None
    is_negative = phrase.has_match("minus|negative") or re.match(r"\s*\$?-\$?\d", text)
    digits = numbers[0][0]
    value = round((float(digits) if "." in digits else int(digits)) * scale, 9)
    value = -value if is_negative else value
    return int(value) if value == int(value) else value


def normalise_date(text: str) -> str:
    """Convert "the fifteenth of march" to "March 15". Other text is returned unchanged."""
    date = find_date(fold_text(text), latest_year=get_latest_year())
    return format_date(date) if date else text.strip()


def get_latest_year() -> int:
    """Return the last year that two digits can mean, for a date that may be past or future."""
    return datetime.date.today().year + _MAX_YEARS_AHEAD
