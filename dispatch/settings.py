"""The settings of the roadside intake."""

from functools import cached_property
from pathlib import Path

from pydantic import Field

from dispatch.area import ServiceArea
from dispatch.fields import build_form
from voice.forms.form import Form
from voice.turns.settings import TurnSettings


class IntakeSettings(TurnSettings):
    service_area: Path | None = None
    ask_name: bool = True
    ask_member_number: bool = False
    gps_accuracy_m: float = Field(50, gt=0)

    @cached_property
    def area(self) -> ServiceArea | None:
        return ServiceArea.load(self.service_area) if self.service_area else None

    @cached_property
    def form(self) -> Form:
        return build_form(
            self.area, ask_name=self.ask_name, ask_member_number=self.ask_member_number
        )

    def model_post_init(self, context: object) -> None:
        _ = self.area  # a bad file stops start-up rather than a call
