"""The roadside form. To add a field, write its spec in a module here and list it in `FIELDS`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from dispatch.area import ServiceArea
from dispatch.fields.callback import CALLBACK
from dispatch.fields.location import LOCATION
from dispatch.fields.member_number import MEMBER_NUMBER
from dispatch.fields.name import NAME
from dispatch.fields.plate import PLATE
from dispatch.fields.problem import PROBLEM
from dispatch.fields.service import SERVICE
from dispatch.fields.tow import TOW
from dispatch.fields.vehicle import VEHICLE
from dispatch.nlu.llm_labels import LABELS
from voice.forms.fields import NotesField
from voice.forms.form import Form
from voice.forms.spec import FieldSpec

FIELDS: tuple[FieldSpec[Any], ...] = (
    CALLBACK,
    LOCATION,
    PROBLEM,
    SERVICE,
    VEHICLE,
    PLATE,
    TOW,
    NAME,
    MEMBER_NUMBER,
    NotesField(name="notes", label="Notes"),
)
FORM = Form(
    greeting=(
        "Roadside assistance. I'm an automated assistant, and parts of this call are recorded."
    ),
    fields=FIELDS,
    notes_field="notes",
    purpose="a roadside assistance call",
    labels=LABELS,
)
"""The form under default settings."""

if TYPE_CHECKING:
    type FieldName = str
else:
    # Pydantic validates against this, and lists the names in the API's schema.
    type FieldName = Literal[*FORM.specs]


def build_form(area: ServiceArea | None, *, ask_name: bool, ask_member_number: bool) -> Form:
    configured: list[FieldSpec[Any]] = [
        replace(LOCATION, area=area),
        replace(NAME, is_asked=ask_name),
        replace(MEMBER_NUMBER, is_asked=ask_member_number),
    ]
    specs = FORM.specs | {spec.name: spec for spec in configured}
    return replace(FORM, fields=tuple(specs.values()))
