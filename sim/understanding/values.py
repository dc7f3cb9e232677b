"""Generates slot values, so that the model learns a slot from its context and not from a list."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib import import_module
from random import Random

import zipcodes
from faker.providers.address.en_US import Provider as AddressProvider
from num2words import num2words

from dispatch.nlu.location.gazetteer import STATES
from dispatch.nlu.vehicle.catalogue import MODELS
from sim.understanding.corpus import Turn

_LOCALES = ("en_US", "es_MX", "en_IN", "en_NG", "fr_CA")
_DIRECTIONS = ("North", "South", "East", "West")
_QUADRANTS = ("Northeast", "Northwest", "Southeast", "Southwest", "NE", "NW", "SE", "SW")
_COMMON_STREET_TYPES = (
    "Street", "Street", "Street", "Avenue", "Avenue", "Road", "Road", "Drive", "Boulevard", "Lane",
    "Parkway", "Highway", "Pike", "Way", "Court", "Place", "Circle", "St", "Ave", "Rd", "Blvd",
)  # fmt: skip
_ROUTE_SYSTEMS = (
    "I-", "I-", "I ", "Interstate ", "US ", "US-", "U.S. ", "US Highway ", "Route ", "Highway ",
    "State Route ", "State Road ", "State Highway ", "County Road ", "Old Highway ", "FM ",
    "Business ", "Loop ", "Township Road ", "Old US ",
)  # fmt: skip
_MODEL_SUFFIXES = (
    "Hybrid", "Sport", "GT", "EV", "1500", "2500", "3500 HD", "XL", "Coupe", "Wagon", "Limited",
    "Plug-in Hybrid", "Prime", "Classic", "Touring", "Unlimited", "Convertible", "Si", "Max",
    "Electric", "Cross", "Sportback", "Van", "Express", "Roadster", "S", "V", "Type R", "Custom",
)  # fmt: skip
_POOLED_KINDS = ("landmark", "county", "color", "unit", "level", "time", "direction", "spelling")


class ValueGenerator:
    def __init__(self, turns: Iterable[Turn], random: Random) -> None:
        self._random = random
        values: dict[str, set[str]] = defaultdict(set)
        for segment in (segment for turn in turns for segment in turn.segments):
            if segment.role != "destination":
                values[segment.kind].add(segment.text)
        self._pools = {kind: sorted(texts) for kind, texts in values.items()}
        self._towns = sorted({str(record["city"]) for record in zipcodes.list_all()})
        self._models = [model for models in MODELS.values() for model in models]
        self._words = sorted(
            {word.title() for word in values[""] if re.fullmatch("[a-z]{4,}", word)}
        )
        people = [import_module(f"faker.providers.person.{code}").Provider for code in _LOCALES]
        self._first_names = sorted({name for source in people for name in source.first_names})
        self._last_names = sorted({name for source in people for name in source.last_names})
        self._generators: dict[str, Callable[[], str]] = {
            "road": self._generate_road,
            "cross_street": self._generate_road,
            "city": lambda: random.choice(self._towns),
            "state": lambda: random.choice(sorted(STATES.values())),
            "house_number": lambda: str(random.randrange(1, 10 ** random.choice((2, 3, 4, 4, 5)))),
            "year": lambda: str(random.randrange(1985, 2028)),
            "make": lambda: random.choice(self._models).make,
            "model": self._generate_model,
            "name": self._generate_name,
        }

    def replace_value(self, kind: str, text: str) -> str:
        """Return another value of `kind`, or `text` if the turn's meaning depends on it."""
        random = self._random
        if kind in ("road", "cross_street") and re.fullmatch(r"\d+", text):
            return str(random.randrange(1, 10 ** random.choice((2, 3))))
        if kind in self._generators and random.random() < 0.7:
            return self._generators[kind]()
        if kind in self._generators or kind in _POOLED_KINDS:
            return random.choice(self._pools[kind])
        if kind in ("note", "question"):
            return text
        return re.sub(r"\d(?![a-z]{2})", lambda _: random.choice("1234567890"), text)

    def spell_numbers(self, text: str) -> str:
        """Write the numbers of `text` in words, as a recogniser without formatting does."""

        def spell(match: re.Match[str]) -> str:
            digits = match[1]
            if match[2]:
                return f" {num2words(int(digits), to='ordinal')} "
            if len(digits) > 4 or digits[0] == "0" or self._random.random() < 0.2:
                groups = list(digits)
            else:
                groups = [digits[:-2], *(digits[-2:] if digits[-2:-1] == "0" else [digits[-2:]])]
            zero = self._random.choice(("oh", "zero"))
            return f" {' '.join(num2words(int(g)) if int(g) else zero for g in groups if g)} "

        spelled = re.sub(r"(\d+)(st|nd|rd|th)?", spell, re.sub(r"(?<=\d)\.(?=\d)", " point ", text))
        return " ".join(spelled.replace("-", " ").split())

    def _generate_road(self) -> str:
        random = self._random
        if random.random() < 0.3:
            suffix = random.choice("ABEW") if random.random() < 0.06 else ""
            number = random.randrange(1, 10 ** random.choice((2, 2, 3)))
            return f"{random.choice(_ROUTE_SYSTEMS)}{number}{suffix}"
        stem = random.choice(
            (
                *random.choices(self._last_names, k=3),
                *random.choices(self._towns, k=4),
                random.choice(sorted(STATES.values())),
                f"{random.choice(self._first_names)} {random.choice(self._last_names)}",
                f"{random.choice(self._towns)} {random.choice(AddressProvider.street_suffixes)}",
                *(num2words(random.randrange(1, 130), to="ordinal_num") for _ in range(2)),
            )
        )
        street_type = random.choice(
            _COMMON_STREET_TYPES if random.random() < 0.88 else AddressProvider.street_suffixes
        )
        words = (
            (random.choice(_DIRECTIONS * 6 + _QUADRANTS), 0.35),
            (stem, 1.0),
            (street_type, 0.85),
            (random.choice(_QUADRANTS), 0.07),
        )
        return " ".join(word for word, share in words if random.random() < share)

    def _generate_model(self) -> str:
        random = self._random
        letters = "".join(random.choices(string.ascii_uppercase, k=random.randint(1, 3)))
        number = random.choice((random.randint(1, 9), random.randrange(10, 1000, 10)))
        name = random.choice(
            (
                *(model.name for model in random.choices(self._models, k=7)),
                random.choice(self._towns),
                random.choice(self._last_names),
                random.choice((f"{letters}{number}", f"{letters} {number}", f"{number}{letters}")),
                random.choice((letters, f"{letters}-Class", str(number))),
            )
        )
        return f"{name} {random.choice(_MODEL_SUFFIXES)}" if random.random() < 0.25 else name

    def _generate_name(self) -> str:
        random = self._random
        first_name = random.choice(self._first_names)
        # Any word can be a surname, so the model must learn a name from its position.
        last_name = random.choice(
            random.choice((*[self._last_names] * 4, self._towns, self._words))
        )
        return first_name if random.random() < 0.4 else f"{first_name} {last_name}"
