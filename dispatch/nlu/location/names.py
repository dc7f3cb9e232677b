"""Writes the words of a slot as a name: as heard, with only case and abbreviations changed."""

import re
from collections.abc import Sequence

from dispatch.nlu.location.gazetteer import CARDINAL_DIRECTIONS, GENERIC_LANDMARK_WORDS
from dispatch.nlu.location.roads import ROAD_TYPES, find_numbered_roads
from voice.spoken.numbers import fold_text, join_numbers
from voice.spoken.tokens import Token, make_vocabulary

_PARTICLES = make_vocabulary("of and or the by on at for de del la las los du")
_DIRECTIONS = {direction[0]: direction.title() for direction in CARDINAL_DIRECTIONS}
_QUADRANTS = {"ne": "Northeast", "nw": "Northwest", "se": "Southeast", "sw": "Southwest"}
_TITLES = {"st": "Saint", "mt": "Mount", "ft": "Fort", "dr": "Dr"}
_INITIALISMS = make_vocabulary("us sr fm cr mlk jfk")
_ORDINAL_SUFFIXES = {"1": "st", "2": "nd", "3": "rd"}


def capitalise_name(text: str) -> str:
    """Capitalise the words of `text` that have no capital, except inner particles."""
    words = text.replace(",", " ").split()
    return " ".join(
        word.capitalize() if word.islower() and not (index and word in _PARTICLES) else word
        for index, word in enumerate(words)
    )


def is_county(name: str) -> bool:
    return name.endswith((" County", " Parish"))


def format_landmark(text: str, *, is_cased: bool) -> str:
    """If the transcript has no capitals, add them to the words that can only be a name."""
    if is_cased:
        return text
    common_words = GENERIC_LANDMARK_WORDS | _PARTICLES
    return " ".join(word if word in common_words else word.capitalize() for word in text.split())


def is_named_landmark(landmark: str) -> bool:
    """Return whether `landmark` has a proper name: "Kroger parking lot", not "Gas station"."""
    words = re.findall(r"\w+", landmark)
    return any(word[0].isupper() and word.lower() not in GENERIC_LANDMARK_WORDS for word in words)


def format_road(tokens: Sequence[Token], words: Sequence[str]) -> str:
    """Return the name that `tokens` form. `words` are those that they index."""
    name = ""
    for index, token in enumerate(tokens):
        word = words[token.first_word]
        if token.is_attached and index:
            name += "-" * ("-" in word) + token.raw.capitalize()
        else:
            name += f" {_format_road_token(tokens, index)}"
    name = re.sub(r"(North|South) (East|West)$", lambda m: m[0].replace(" ", "").title(), name)
    return name.strip()


def _format_road_token(tokens: Sequence[Token], index: int) -> str:
    token, following = tokens[index], [token.text for token in tokens[index + 1 :]]
    text, next_text = token.text, "".join(following[:1])
    if text[0].isdigit():
        if token.is_number and not index and ROAD_TYPES.get(next_text) in ("Street", "Avenue"):
            return text + ("th" if text[-2:-1] == "1" else _ORDINAL_SUFFIXES.get(text[-1], "th"))
        # The number in "Six Forks Road" is a word.
        is_word = token.is_number and token.raw.isalpha() and not index and len(following) > 1
        return token.raw.capitalize() if is_word and next_text != "mile" else text
    is_final = all(word in (*CARDINAL_DIRECTIONS, *_DIRECTIONS, *_QUADRANTS) for word in following)
    if text in ROAD_TYPES and (text not in _TITLES or (is_final and index)):
        return ROAD_TYPES[text]
    if text in _DIRECTIONS:
        # The letter is the name in "E Street", "Avenue N" and "M L K".
        others = [other.text for other in tokens if other is not token]
        has_other_name = any(
            len(word) > 1 and word not in (*ROAD_TYPES, *_QUADRANTS, "county", "route", "us")
            for word in others
        )
        is_edge = index in (0, len(tokens) - 1)
        is_initial = len(next_text) == 1 and next_text.isalpha()
        return _DIRECTIONS[text] if is_edge and has_other_name and not is_initial else text.upper()
    if text in _INITIALISMS:
        return text.upper()
    if expansion := (_QUADRANTS | _TITLES).get(text):
        return expansion
    raw = token.raw.replace(".", "")
    if raw.isupper() and len(raw) > 3:
        return raw.capitalize()
    return raw.capitalize() if raw.islower() and not (index and text in _PARTICLES) else raw


def normalise_road(text: str) -> str:
    """Return the name that the parser would give the road `text`: "I-95" for "interstate 95"."""
    phrase = join_numbers(fold_text(text))
    for road in find_numbered_roads(phrase, expected=True):
        if road.stop - road.start == len(phrase):
            return road.name
    return format_road(phrase.tokens, text.split())


def format_house_number(tokens: Sequence[Token], heard: str) -> str:
    """Keep "89-11", "W156 N8480" and "221B" as written, and write anything spoken in digits."""
    if re.fullmatch(r"\d{2,3}-\d{2,4}|[a-z]\d+ ?[a-z]\d+", heard, re.IGNORECASE):
        return heard.upper()
    symbols = [
        {"dash": "-", "oh": "0"}.get(token.text, token.text)
        for token in tokens
        if re.fullmatch(r"[\d.]+|[a-z]|dash|oh", token.text)
    ]
    if len(symbols) == 2 and symbols[0] == symbols[1]:
        symbols.pop()
    return "".join(symbols).upper().replace(".5", " 1/2")
