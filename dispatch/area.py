"""A deployment's service area: validates locations, and knows its road and town names."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    field_validator,
    model_validator,
)
from rapidfuzz import fuzz

from dispatch.nlu.location.formatting import say_road
from dispatch.nlu.location.gazetteer import STATE_CODES, STATES
from dispatch.nlu.location.names import normalise_road
from dispatch.nlu.location.roads import (
    compute_name_similarity,
    get_road_stem,
    is_highway,
    is_short_form,
    split_numbered_road,
)
from dispatch.nlu.location.towns import is_postal_town, normalise_town_name
from dispatch.values import Direction, Location
from voice.errors import UserError
from voice.spoken.numbers import get_confusable_number
from voice.spoken.saying import say_number
from voice.spoken.text import say_text

_ROAD_PARTS = ("road", "cross_street")
_MIN_SIMILARITY = 80
"""The similarity, from 0 to 100, at which the caller is asked whether they said a listed name."""


def _validate_range(bounds: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= bounds[0] <= bounds[1] < 10_000:
        raise ValueError(
            f"expected [minimum, maximum] from 0 to 9999, got [{bounds[0]:g}, {bounds[1]:g}]"
        )
    return bounds


def _normalise_road_name(name: str) -> str:
    """Return `name` in the parser's canonical form: "I-95" for "Interstate 95"."""
    if not (normalised := normalise_road(name)):
        raise ValueError("must not be blank")
    return normalised


def _require_pair(value: object) -> object:
    if not (isinstance(value, list | tuple) and len(value) == 2):
        raise ValueError("expected [minimum, maximum], such as [43, 57]")
    return value


def _convert_to_list(value: object) -> object:
    """Accept a single table, or a string of comma-separated items, where a list is expected."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, dict) else value


def _normalise_direction(value: object) -> object:
    """Return "north" for "North", "northbound", "N" or "NB"."""
    text = re.sub(r"\W", "", str(value).lower())
    for direction in get_args(Direction.__value__):
        if text in (direction, f"{direction}bound", direction[0], f"{direction[0]}b"):
            return direction
    return value


_AS_LIST = BeforeValidator(_convert_to_list)
_Direction = Annotated[Direction, BeforeValidator(_normalise_direction)]
_Range = Annotated[
    tuple[float, float], BeforeValidator(_require_pair), AfterValidator(_validate_range)
]
_RoadName = Annotated[str, AfterValidator(_normalise_road_name)]


class Road(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: _RoadName
    aliases: Annotated[tuple[_RoadName, ...], _AS_LIST] = ()
    directions: Annotated[tuple[_Direction, ...], _AS_LIST] = ()
    markers: _Range | None = None
    exits: _Range | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_name_alone(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class ServiceArea(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    state: str | None = None
    towns: Annotated[tuple[str, ...], _AS_LIST] = ()
    roads: Annotated[tuple[Road, ...], _AS_LIST] = ()

    @field_validator("state")
    @classmethod
    def _normalise_state(cls, state: str | None) -> str | None:
        if state is None:
            return None
        code = STATE_CODES.get(state.strip().lower(), state.strip().upper())
        if code not in STATES:
            raise ValueError(f"{state!r} is not a US state")
        return code

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            area = cls.model_validate(tomllib.loads(Path(path).expanduser().read_text("utf-8-sig")))
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            raise UserError(f"{path}: {error}") from error
        except ValidationError as error:
            # A misspelled key is the cause of any missing one.
            first_error = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
            key_path = " ".join(
                f"#{key + 1}" if isinstance(key, int) else key for key in first_error["loc"]
            )
            message = first_error["msg"].removeprefix("Value error, ")
            if first_error["type"] == "extra_forbidden":
                message = _describe_unknown_key(first_error["loc"])
            raise UserError(f"{path}: {key_path}: {message}") from error
        if not (area.state or area.towns or area.roads):
            raise UserError(
                f"{path}: the service area is empty: give it a state, towns or roads, "
                "or unset ROADSIDE_SERVICE_AREA to accept any location"
            )
        return area

    def resolve_roads(self, transcribed: Mapping[str, str]) -> dict[str, str]:
        """Return the listed name of each road in `transcribed` that is an alias or a short form."""
        return {
            part: name
            for part in _ROAD_PARTS
            if part in transcribed
            and (name := self._resolve_road_name(transcribed[part]))
            not in (None, transcribed[part])
        }

    def find_similar_names(self, location: Location) -> dict[str, str]:
        """Return the closest listed name for each unlisted name in `location` that has one."""
        names = {part: self._find_similar_road(getattr(location, part)) for part in _ROAD_PARTS}
        if location.city and not self._has_town(location.city):
            names["city"] = _find_closest_name(location.city, {town: town for town in self.towns})
        return {part: name for part, name in names.items() if name}

    def _has_town(self, name: str) -> bool:
        return normalise_town_name(name) in map(normalise_town_name, self.towns)

    def _get_road_names(self) -> dict[str, str]:
        return {name: road.name for road in self.roads for name in (*road.aliases, road.name)}

    def _resolve_road_name(self, transcribed: str) -> str | None:
        names, transcribed = self._get_road_names(), normalise_road(transcribed)
        if transcribed in names:
            return names[transcribed]
        components = split_numbered_road(transcribed)
        # Callers say "Route" for any system.
        if components and components[0] == "Route ":
            transcribed = f"Highway {''.join(components[1:])}"
        return _get_unique_name(
            name for listed, name in names.items() if is_short_form(listed, transcribed)
        )

    def _find_similar_road(self, transcribed: str | None) -> str | None:
        if not transcribed or self._resolve_road_name(transcribed):
            return None
        road_type = transcribed.removeprefix(get_road_stem(transcribed))
        return _find_closest_name(
            get_road_stem(transcribed),
            {
                get_road_stem(listed): listed
                for listed in self._get_road_names()
                if listed.endswith(road_type) and not split_numbered_road(listed)
            },
        )

    def find_objection(self, location: Location) -> tuple[str, str] | None:
        """Return the first invalid part of `location` and a prompt that explains why, or `None`."""
        if self.state and location.state not in (None, self.state):
            return "town", f"I only cover {STATES[self.state]}."
        name = self._resolve_road_name(location.road or "") or location.road or ""
        # A road may be listed once for each covered segment.
        segments = [road for road in self.roads if road.name == name]
        spoken_name = say_road(name)
        # A listed highway is covered between the towns too.
        is_on_listed_highway = segments and is_highway(name) and not location.house_number
        if location.city and not is_on_listed_highway and self._excludes_town(location):
            return "town", f"I don't have {say_text(location.city)} in my area."
        if not segments:
            return self._find_road_objection(name, location.city)
        directions = list(
            dict.fromkeys(direction for road in segments for direction in road.directions)
        )
        if location.direction and directions and location.direction not in directions:
            return "direction", f"{spoken_name} runs {' and '.join(directions)} here."
        exit_match = re.match(r"\d+", location.exit or "")
        for label, number, ranges in (
            ("mile markers", location.mile_marker, [road.markers for road in segments]),
            ("exits", exit_match and int(exit_match[0]), [road.exits for road in segments]),
        ):
            defined_ranges = [bounds for bounds in ranges if bounds]
            if (
                number is not None
                and len(defined_ranges) == len(ranges)
                and not any(low <= number <= high for low, high in defined_ranges)
            ):
                spoken_ranges = " and ".join(
                    f"from {say_number(f'{low:g}')} to {say_number(f'{high:g}')}"
                    for low, high in defined_ranges
                )
                return "position", f"The {label} on {spoken_name} run {spoken_ranges} here."
        return None

    def _excludes_town(self, location: Location) -> bool:
        """A name that is no postal town may be a neighbourhood, or a listed town misrecognised."""
        city = location.city or ""
        is_unlisted = bool(self.towns) and not self._has_town(city)
        return is_unlisted and is_postal_town(city, location.state)

    def _find_road_objection(self, name: str, city: str | None) -> tuple[str, str] | None:
        has_highways = any(is_highway(road.name) for road in self.roads)
        if not (has_highways and split_numbered_road(name) and is_highway(name)):
            return None
        hint = self._format_similar_road_hint(name)
        if self._has_town(city or "") and not (hint or name.startswith(("I-", "US-"))):
            return None
        return "road", f"I don't have {say_road(name)} in my area.{hint}"

    def _format_similar_road_hint(self, name: str) -> str:
        number = (split_numbered_road(name) or ("", ""))[1]
        similar_roads = {
            road.name
            for road in self.roads
            if (split_numbered_road(road.name) or ("", ""))[1]
            in (number, get_confusable_number(number))
        }
        return (
            f" I do have {say_road(similar_road, disambiguate=True)}."
            if (similar_road := _get_unique_name(similar_roads))
            else ""
        )


def _describe_unknown_key(key_path: tuple[int | str, ...]) -> str:
    key, is_in_road = str(key_path[-1]).lower(), len(key_path) > 1
    if is_in_road and key in ServiceArea.model_fields:
        return "not a key of a road: move it above the first [[roads]]"
    keys = (Road if is_in_road else ServiceArea).model_fields
    return f"not a key: the nearest one is {max(keys, key=lambda known: fuzz.ratio(key, known))}"


def _get_unique_name(names: Iterable[str]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _find_closest_name(transcribed: str, names: Mapping[str, str]) -> str | None:
    scores = {
        listed_name: compute_name_similarity(transcribed, listed_name) for listed_name in names
    }
    best_score = max(scores.values(), default=0)
    return _get_unique_name(
        names[listed_name]
        for listed_name, score in scores.items()
        if score == best_score >= _MIN_SIMILARITY
    )
