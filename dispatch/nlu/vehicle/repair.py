"""Repairs a make or a model that the recogniser misspelled."""

import re
from collections.abc import Collection

import jellyfish
from rapidfuzz import fuzz

from dispatch.nlu.vehicle.catalogue import MAKES, get_models
from dispatch.nlu.vehicle.spelling import find_listed_models, make_key

_MIN_MAKE_SCORE = 78
_MIN_EXPECTED_MAKE_SCORE = 55
_MIN_MODEL_SPELLING_SCORE = 75
_MIN_MODEL_PHONETIC_SCORE = 88
_MIN_REPAIRED_LENGTH = 5
"""A shorter model name is one edit away from too many others."""

type Words = tuple[str, ...]


def repair_names(make: Words, model: Words, known_make: str | None) -> tuple[Words, Words]:
    """Return `make` and `model`, each with a misspelling replaced by the listed name."""
    key = make_key(make)
    if not make or key in MAKES:
        return make, _repair_model(model, MAKES.get(key, known_make))
    # The recogniser may join a make to the start of its model: "Buickler Saber".
    for form in (form for form in MAKES if key.startswith(form) and model):
        if name := _find_model(key.removeprefix(form) + model[0].lower(), MAKES[form]):
            return (MAKES[form],), (name, *model[1:])
    listed = find_listed_models(_repair_model(model, None), None)[0]
    if name := _find_make(key, {entry.make for entry in listed}):
        return (name,), _repair_model(model, name)
    return make, model


def _repair_model(words: Words, make: str | None) -> Words:
    if words and not find_listed_models(words, None)[0] and (name := _find_model(words[0], make)):
        return (name, *words[1:])
    return words


def _find_make(key: str, expected_makes: Collection[str]) -> str | None:
    """Return the make that sounds like `key`. One of `expected_makes` may be less like."""
    score, make = max(
        ((fuzz.ratio(key, form) + _compare_sounds(key, form)) / 2, make)
        for form, make in MAKES.items()
        if make in expected_makes or not expected_makes
    )
    return (
        make if score >= (_MIN_EXPECTED_MAKE_SCORE if expected_makes else _MIN_MAKE_SCORE) else None
    )


def _find_model(transcribed: str, make: str | None) -> str | None:
    """Return the model of `make` of which `transcribed` is clearly a misspelling, if any."""
    # Initials and numbers differ by one character from another model's: "SL-Class", "S-Class".
    if not re.fullmatch(rf"[A-Za-z][a-z]{{{_MIN_REPAIRED_LENGTH - 1},}}", transcribed):
        return None
    key = transcribed.lower()
    candidates = [name for name in get_models(make) if _is_misspelling(key, name.lower())]
    return max(candidates, key=lambda name: fuzz.ratio(key, name.lower()), default=None)


def _is_misspelling(key: str, listed: str) -> bool:
    # A listed name with a prefix or a suffix is another model.
    if not listed.isalpha() or key.endswith(listed) or listed in key[:-2]:
        return False
    is_transposed = sorted(key) == sorted(listed) and (
        jellyfish.damerau_levenshtein_distance(key, listed) == 1
    )
    is_homophone = (
        fuzz.ratio(key, listed) >= _MIN_MODEL_SPELLING_SCORE
        and _compare_sounds(key, listed) >= _MIN_MODEL_PHONETIC_SCORE
    )
    return is_transposed or is_homophone or key == f"{listed}s"


def _compare_sounds(first: str, second: str) -> float:
    codes = (jellyfish.metaphone(word.replace("y", "i")) for word in (first, second))
    first_code, second_code = (re.sub("^[AEIOU]", "A", code) for code in codes)
    return fuzz.ratio(first_code, second_code)
