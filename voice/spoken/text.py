"""Format arbitrary text as plain words for TTS."""

import re
import unicodedata

from voice.spoken.numbers import get_confusable_number
from voice.spoken.saying import say_digits, say_number, say_ordinal

_PRONUNCIATIONS = {"RAV": "Rav", "ZIP": "zip", "St": "Saint", "Jr": "Junior", "Dr": "Doctor"}
_PIECE = re.compile(r"\d{1,9}(?:st|nd|rd|th)\b|\d+(?:\.\d+)?|[A-Za-z]+(?:'[A-Za-z]+)*")
_MAX_INITIALISM_LENGTH = 4


def say_text(text: str, *, disambiguate: bool = False) -> str:
    """Return `text` with numbers spelled out, initials separated, and no markup."""
    decomposed = unicodedata.normalize("NFKD", text.replace("&", " and "))
    words, spelled_ordinals = [], []
    for piece in _PIECE.findall(decomposed.encode("ascii", "ignore").decode()):
        if piece[0].isdigit() and piece[-1].isalpha():
            words.append(say_ordinal(int(piece[:-2])))
            if disambiguate and get_confusable_number(piece[:-2]):
                spelled_ordinals.append(say_digits(piece))
        elif piece[0].isdigit():
            words.append(say_number(piece, disambiguate=disambiguate))
        elif piece in _PRONUNCIATIONS:
            words.append(_PRONUNCIATIONS[piece])
        else:
            is_initialism = piece.isupper() and len(piece) <= _MAX_INITIALISM_LENGTH
            words.append(" ".join(piece) if is_initialism else piece)
    return ", ".join([" ".join(words), *spelled_ordinals])
