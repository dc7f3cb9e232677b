"""The closed lists of colors, body styles and trims. A word outside them is read back."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from voice.spoken.tokens import make_vocabulary

_BASIC_COLORS = make_vocabulary(
    "black white silver gray red blue green yellow orange brown tan beige gold purple pink"
)
_BASIC_COLOR = re.compile(rf"\b(grey|{'|'.join(sorted(_BASIC_COLORS))})(?:d?ish|y)?\b")
_SYNONYMS = {"grey": "gray", "charcoal": "gray", "gunmetal": "gray", "pearl": "white"}
_SHADES = make_vocabulary(
    "amber aqua aquamarine azure bluish brass bronze burgundy camo camouflage caramel champagne "
    "cherry chocolate chrome cobalt copper coral cranberry cream crimson cyan ebony emerald "
    "fuchsia golden graphite indigo ivory jade khaki lavender lilac lime magenta mahogany "
    "maroon mauve mint mocha mustard navy olive onyx orangish peach pewter platinum plum "
    "purplish ruby rust sage salmon sand sapphire scarlet slate tangerine taupe teal titanium "
    "turquoise violet whitish wine"
)
_HOMOPHONES = {
    "blew": "blue", "wide": "white", "light": "white", "wait": "white", "great": "gray",
    "grade": "gray",
}  # fmt: skip
"""Those that are more than one edit away from their color."""
_BODY_WORDS = make_vocabulary(
    "box bus cab camper car cargo compact convertible coupe crew crossover door extended "
    "flatbed four hatch hatchback limo limousine mini minivan motorcycle motorhome pick pickup "
    "roadster rv scooter sedan semi sports station suv truck two up van wagon 2 4"
)
_TRIM_WORDS = make_vocabulary(
    "awd classic diesel duty electric ev ex gt hd hybrid le limited lt lx max platinum plus "
    "premium prime se si sport super touring turbo unlimited xl xle xlt 1500 2500 3500"
)


def find_color(words: Sequence[str]) -> str:
    """Reduce a shade to its basic color, or keep it as said if it names none."""
    text = " ".join(words).lower().partition(" and ")[0]
    shades = [word for word in re.findall("[a-z]+", text) if word in _SHADES or word in _SYNONYMS]
    color: str = (_BASIC_COLOR.findall(text) or shades or text.split())[-1]
    return _SYNONYMS.get(color, color)


def is_listed_color(color: str) -> bool:
    return color in _BASIC_COLORS or color in _SHADES


def find_similar_color(word: str) -> str | None:
    """Return the one basic color of which `word` is a near-homophone, if there is one."""
    colors = [color for color in _BASIC_COLORS if Levenshtein.distance(word, color) == 1]
    return _HOMOPHONES.get(word) or (colors[0] if len(colors) == 1 else None)


def is_listed_body(body: str) -> bool:
    return _BODY_WORDS.issuperset(re.findall(r"\w+", body.lower()))


def is_listed_trim(words: Sequence[str]) -> bool:
    """Return whether each of `words`, which follow a listed model, is a trim or a body style."""
    return all(word.lower() in _TRIM_WORDS or is_listed_body(word) for word in words)
