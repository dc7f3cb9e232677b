"""Finds the common names that a string of spelled letters may be."""

from functools import lru_cache
from itertools import product

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

_MIN_NAME_LENGTH = 3
_MAX_EDIT_SHARE = 0.41
_MAX_MATCH_COUNT = 3
_MAX_CANDIDATE_COUNT = 12


def list_similar_spellings(letters: str, names: tuple[str, ...]) -> list[str]:
    """Return `letters` with the whole, or either or both of two parts, changed to a name."""
    spellings = _index_spellings(names)
    distances: dict[str, int] = {}
    for parts in _split_letters(letters):
        for options in product(*(_find_matches(part, spellings) for part in parts)):
            text, distance = "".join(o[0] for o in options), sum(o[1] for o in options)
            distances[text] = min(distance, distances.get(text, distance))
    return sorted(distances, key=distances.__getitem__)[:_MAX_CANDIDATE_COUNT]


def count_listed_letters(letters: str, names: tuple[str, ...]) -> int:
    """Return how many of `letters` are in names, if they spell one word or two."""
    spellings = frozenset(_index_spellings(names))
    return max(
        sum(len(part) for part in parts if part in spellings) for parts in _split_letters(letters)
    )


@lru_cache(maxsize=4)
def _index_spellings(names: tuple[str, ...]) -> list[str]:
    return [name.upper() for name in names]


def _split_letters(letters: str) -> list[tuple[str, ...]]:
    cuts = range(_MIN_NAME_LENGTH, len(letters) - _MIN_NAME_LENGTH + 1)
    return [(letters,), *((letters[:cut], letters[cut:]) for cut in cuts)]


def _find_matches(part: str, spellings: list[str]) -> list[tuple[str, int]]:
    """Return (spelling, cost) pairs. Leaving `part` unlisted costs more than any listed match."""
    max_distance = int(_MAX_EDIT_SHARE * len(part))
    matches = process.extract(
        part,
        spellings,
        scorer=Levenshtein.distance,
        score_cutoff=max_distance,
        limit=_MAX_MATCH_COUNT,
    )
    return [*((text, int(distance)) for text, distance, _ in matches), (part, max_distance + 1)]
