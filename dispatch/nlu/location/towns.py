"""Looks up postal towns: by ZIP code, and by a name that may be misrecognised."""

import math
import re
from collections import Counter
from functools import cache, lru_cache

import jellyfish
import zipcodes
from rapidfuzz import fuzz

# Small towns are so numerous that almost any input would match one of them.
_MIN_ZIP_CODE_COUNT = 3
_MIN_SCORE = 76
_MIN_SCORE_MARGIN = 4


@cache
def _load_towns(state: str) -> tuple[Counter[str], frozenset[str]]:
    """Return the ZIP code count of each town in `state`, and all normalised postal names."""
    records = zipcodes.filter_by(state=state)
    zip_code_counts = Counter(str(record["city"]) for record in records)
    aliases = (
        alias
        for record in records
        for alias in record["acceptable_cities"] + record["unacceptable_cities"]
    )
    return zip_code_counts, frozenset(map(normalise_town_name, (*zip_code_counts, *aliases)))


def find_zip_code_town(zip_code: str) -> tuple[str, str] | None:
    """Return the town and the state of `zip_code`, or `None` if it is not assigned."""
    records = zipcodes.matching(zip_code) if re.fullmatch("[0-9]{5}", zip_code) else []
    return (str(records[0]["city"]), str(records[0]["state"])) if records else None


def is_postal_town(name: str, state: str | None) -> bool:
    """Return whether `name` has a ZIP code of its own in `state`, or in any state for `None`."""
    if state is None:
        return bool(zipcodes.filter_by(city=name))
    return normalise_town_name(name) in _load_town_names(state)


@cache
def _load_town_names(state: str) -> frozenset[str]:
    return frozenset(map(normalise_town_name, _load_towns(state)[0]))


@lru_cache(maxsize=256)
def find_similar_town(transcribed: str, state: str) -> str | None:
    """Return the town in `state` that best matches an unknown name: Knoxville for "Noxel".

    Return `None` if `transcribed` is a postal name, or if no town is a clear best match.
    """
    zip_code_counts, known_names = _load_towns(state)
    name = normalise_town_name(transcribed)
    if name in known_names or any(map(str.isdigit, transcribed)):
        return None
    scores = [
        (
            _compute_similarity(name, normalise_town_name(town)) + 2 * math.log2(zip_code_count),
            town,
        )
        for town, zip_code_count in zip_code_counts.items()
        if zip_code_count >= _MIN_ZIP_CODE_COUNT
    ]
    (second_score, _), (best_score, town) = sorted([(0.0, ""), (0.0, ""), *scores])[-2:]
    return (
        town
        if best_score >= _MIN_SCORE and best_score - second_score >= _MIN_SCORE_MARGIN
        else None
    )


def normalise_town_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower().replace("saint ", "st ")))


def _compute_similarity(first: str, second: str) -> float:
    phonetic_codes = map(jellyfish.metaphone, (first, second))
    return (fuzz.ratio(first, second) + fuzz.ratio(*phonetic_codes)) / 2
