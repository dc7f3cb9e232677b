"""Convert between spoken English and written values: numbers, codes, dates, yes and no."""

from voice.spoken.normalise import normalise_date, normalise_identifier, normalise_number
from voice.spoken.saying import say_code, say_digits, say_number

__all__ = [
    "normalise_date",
    "normalise_identifier",
    "normalise_number",
    "say_code",
    "say_digits",
    "say_number",
]
