"""Format numbers and codes as plain words for TTS."""

import re

from num2words import num2words

from voice.spoken.numbers import get_confusable_number
from voice.spoken.spelling import NATO

# Synthesisers stress "papa" on its second syllable.
_TTS_ALPHABET = NATO | {"P": "poppa"}


def _say_cardinal(number: int) -> str:
    return str(num2words(number)).replace(" and ", " ").replace(",", "")


def say_digits(digits: str) -> str:
    """Return one word per digit. Other characters are omitted."""
    return " ".join(_say_cardinal(int(digit)) for digit in re.findall("[0-9]", digits))


def say_number(number: str, *, disambiguate: bool = False) -> str:
    """Format `number` as a road or house number: "two ninety-five", "twelve point four".

    With `disambiguate`, a confusable number is repeated digit by digit: "fifteen, one five".
    """
    integer, _, decimals = number.partition(".")
    spoken = _say_in_pairs(integer) + (f" point {say_digits(decimals)}" if decimals else "")
    if disambiguate and get_confusable_number(integer) and spoken != say_digits(integer):
        return f"{spoken}, {say_digits(integer)}" + (
            f" point {say_digits(decimals)}" if decimals else ""
        )
    return spoken


def _say_in_pairs(digits: str) -> str:
    if len(digits) > 4 or (digits.startswith("0") and len(digits) > 1) or not digits:
        return say_digits(digits)
    if len(digits) <= 2 or digits.endswith("000"):
        return _say_cardinal(int(digits))
    head, tail = _say_cardinal(int(digits[:-2])), int(digits[-2:])
    if tail == 0:
        return f"{head} hundred"
    return f"{head} oh {_say_cardinal(tail)}" if tail < 10 else f"{head} {_say_cardinal(tail)}"


def say_ordinal(number: int) -> str:
    return str(num2words(number, to="ordinal")).replace(" and ", " ").replace(",", "")


def say_code(code: str, *, disambiguate: bool) -> str:
    """Format `code` character by character. `disambiguate` adds a spelling word to each letter."""
    groups = []
    for block in re.findall("[0-9]{1,4}|[A-Z]+", code.upper()):
        if block.isdigit():
            groups.append(say_digits(block))
        else:
            groups += [
                f"{letter} as in {_TTS_ALPHABET[letter]}" if disambiguate else letter
                for letter in block
            ]
    return ", ".join(groups)
