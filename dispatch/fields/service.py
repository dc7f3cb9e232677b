"""The service field: requested time, fuel type, spare and trailer. It is never asked for."""

from dataclasses import dataclass

from dispatch.nlu.problem import parse_service
from dispatch.values import Service
from voice.forms.fields import CompoundField
from voice.forms.parse_input import Extraction, ParseInput
from voice.spoken.text import say_text


@dataclass(frozen=True, kw_only=True, eq=False)
class ServiceField(CompoundField[Service]):
    def parse_cued(self, turn: ParseInput) -> Extraction | None:
        """Run first, or another field would take the number in "after 5"."""
        return parse_service(turn)

    def parse(self, turn: ParseInput) -> Extraction | None:
        return None

    def say_value(self, value: Service, *, disambiguate: bool) -> str:
        return ", and ".join(map(say_text, _describe_parts(value)))

    def show_value(self, value: Service) -> str:
        return ", ".join(_describe_parts(value))


def _describe_parts(service: Service) -> list[str]:
    parts = (
        service.time and f"service is wanted {service.time}",
        service.fuel_type and f"the fuel is {service.fuel_type}",
        service.has_spare is not None and f"there is {'a' if service.has_spare else 'no'} spare",
        service.is_on_trailer and "the fault is on the trailer",
    )
    return [part for part in parts if part] or ["service is wanted now"]


SERVICE = ServiceField(
    name="service",
    label="Service details",
    gating="none",
    is_asked=False,
    value_type=Service,
    part_labels={
        "time": "Later time",
        "fuel_type": "Fuel type",
        "has_spare": "Has a spare",
        "is_on_trailer": "Fault is on a trailer",
    },
    questions=("When do you want the service, and what should the driver bring?",),
    name_pattern="the time|fuel type|spare|diesel",
    is_read_back_last=True,
    read_back_template="Also, {value}.",
)
