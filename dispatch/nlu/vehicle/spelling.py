"""Writes a make or a model as the catalogue does, without changing which one it is."""

import re
from collections.abc import Sequence

from dispatch.nlu.slot_words import convert_spelled_numbers
from dispatch.nlu.vehicle.catalogue import MAKES, MODELS, Model, is_make, normalise_name

MAX_NAME_WORDS = 8


def make_key(words: Sequence[str]) -> str:
    return normalise_name(
        "".join(convert_spelled_numbers([word.lower().removesuffix("'s") for word in words]))
    )


def find_listed_models(words: Sequence[str], make: str | None) -> tuple[list[Model], int]:
    """Return the entries of `make` for the longest listed prefix of `words`, and its word count."""
    for count in range(min(len(words), MAX_NAME_WORDS), 0, -1):
        if count == 2 and re.fullmatch("(?i)[a-z] [a-z] [a-z]", " ".join(words[:3])):
            continue  # "S L K" is not an SL
        listed = MODELS.get(make_key(words[:count]), ())
        if models := [model for model in listed if is_make(model, make)]:
            return models, count
    return [], 0


def format_make(words: Sequence[str]) -> str:
    listed = MAKES.get(make_key(words))
    return _select_spelling(words, listed) if listed else _format_unlisted(words)


def format_model(words: Sequence[str], make: str | None) -> str:
    """Return the whole name. Only its listed prefix is respelled: "rav four hybrid"."""
    is_number = make_key(words[:1]).isdigit()
    models, count = find_listed_models(words, make)
    if not models and not is_number:
        models, count = find_listed_models(words, None)
    if not make and is_number and len(make_key(words[:count])) == 1:
        count = 0  # a bare "3" is not a Mazda3
    prefix = _select_spelling(words[:count], models[0].name) if count else ""
    suffix = " ".join(words[count:])
    # Beside a capitalised name, the lower case of "Prius v" and "RX 450h" is deliberate.
    if not (prefix and words[0][0].isupper() and re.fullmatch(r"\d*[a-z]", suffix)):
        suffix = _format_unlisted(words[count:])
    return f"{prefix} {suffix}".strip()


def _format_unlisted(words: Sequence[str]) -> str:
    """Keep the transcript's case if it has any. Otherwise capitalise, and join spelled letters."""
    text = " ".join(convert_spelled_numbers(words))
    if not text.islower() or "-" in text:
        return text
    text = re.sub(r"(?<![\w'])([a-z]) (?=[a-z]\b|\d)", lambda match: match[1].upper(), text)
    return " ".join(
        word.upper() if re.search(r"\d|^..?$|^[^aeiouy]+$|[A-Z]", word) else word.capitalize()
        for word in text.split()
    )


def _select_spelling(words: Sequence[str], listed: str) -> str:
    """Keep a word that is written as some badges have it: "MINI", "F150"."""
    if len(words) != len(listed_words := listed.split()):
        return listed
    return " ".join(
        word if word in (other.upper(), re.sub(r"^([A-Z])-(?=\d)", r"\1", other)) else other
        for word, other in zip(words, listed_words, strict=True)
    )
