"""The value types of the roadside fields."""

from typing import Literal

from voice.forms.values import CompoundValue

type Problem = Literal["battery", "flat_tire", "fuel", "lockout", "stuck", "accident", "tow"]
type Direction = Literal["north", "south", "east", "west"]
GPS_PARTS = ("latitude", "longitude", "accuracy_m")


class Location(CompoundValue):
    road: str | None = None
    direction: Direction | None = None
    mile_marker: int | float | None = None
    exit: str | None = None
    shoulder: Literal["left", "right"] | None = None
    house_number: str | None = None
    cross_street: str | None = None
    ramp: Literal["on-ramp", "off-ramp", "ramp"] | None = None
    landmark: str | None = None
    unit: str | None = None
    level: str | None = None
    gate_code: str | None = None
    city: str | None = None
    """The county, if the caller gives no town."""
    state: str | None = None
    zip_code: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    accuracy_m: float | None = None


class Vehicle(CompoundValue):
    year: int | None = None
    color: str | None = None
    make: str | None = None
    model: str | None = None
    body: str | None = None
    """A kind of vehicle, such as "pickup", if it was given in place of a model."""


class Service(CompoundValue):
    time: str | None = None
    """A later time at which the caller wants the service, in their words."""
    fuel_type: str | None = None
    has_spare: bool | None = None
    is_on_trailer: bool | None = None


class Tow(CompoundValue):
    flatbed: bool | None = None
    """Electric or all-wheel drive."""
    trailer: bool | None = None
    people: int | None = None
    destination: str | None = None
