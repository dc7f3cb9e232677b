"""Applies a spelling to the name that it spells: "Temper, T A M P A" is "Tampa"."""

from dataclasses import replace
from itertools import combinations

from dispatch.nlu.location.mentions import Mention
from dispatch.nlu.location.roads import compute_name_similarity
from dispatch.nlu.location.tagged import TaggedPhrase
from dispatch.values import Location

NAME_PARTS = ("road", "cross_street", "city")
_MIN_SIMILARITY = 35


def apply_spellings(tagged: TaggedPhrase, known: Location) -> None:
    """Respell a name in the turn, or else a known one that the turn may be correcting."""
    turn = tagged.turn
    for match in tagged.get_view("spelling").find(r"[a-z](?: [a-z]){2,}"):
        letters = match[0].replace(" ", "")
        spelling = Mention("spelling", letters, match.start, match.stop)
        names = [m for m in tagged.mentions if m.part in NAME_PARTS and not m.is_negated]
        if not names and turn.is_expected("location"):
            names = [
                replace(spelling, part=part, value=getattr(known, part))
                for part in NAME_PARTS
                if getattr(known, part)
            ]
        if not known.city and turn.is_asked("location", "town") and not tagged.has_part(["city"]):
            names = [replace(spelling, part="city", value=letters.title())]
        if not names:
            continue
        (similarity, value), name = max(
            ((_respell_name(name.value, letters), name) for name in names),
            key=lambda candidate: candidate[0][0],
        )
        if similarity >= _MIN_SIMILARITY:
            tagged.mentions = [mention for mention in tagged.mentions if mention != name]
            tagged.consume([replace(name, value=value), spelling])


def _respell_name(name: str, letters: str) -> tuple[float, str]:
    """Return the best similarity of `letters` to any words of `name`, and the name as spelled."""
    words = name.split()
    similarity, _, start, stop = max(
        (compute_name_similarity("".join(words[start:stop]), letters), start - stop, start, stop)
        for start, stop in combinations(range(len(words) + 1), 2)
    )
    if similarity < 100:
        words[start:stop] = [letters.title()]
    return similarity, " ".join(words)
