"""`GET /api/fields`: the field descriptions from which both pages render their fields."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from dispatch.fields import FORM
from frontend.board.context import create_api_router
from voice.forms.fields import ChoiceField, CompoundField
from voice.forms.spec import FieldSpec, Gating

# The playground has no sign-in, and the descriptions hold no caller's data.
router = create_api_router(public=True)

type PartType = Literal["text", "number", "boolean"]
_PART_TYPES: dict[str, PartType] = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
}


class PartDescription(BaseModel):
    name: str
    label: str
    type: PartType = "text"
    choices: dict[str, str] | None = Field(default=None, description="Labels by allowed value.")


class FieldDescription(BaseModel):
    name: str
    label: str
    gating: Gating = Field(
        description="What dispatch requires. `confirmed`: confirmed, and never unknown. "
        "`verified`: clean, confirmed or unknown. `none`: nothing."
    )
    choices: dict[str, str] | None = Field(default=None, description="Labels by allowed value.")
    parts: list[PartDescription] = Field(
        default=[], description="Empty for a plain value. GPS coordinates are not listed."
    )


def describe_fields() -> list[FieldDescription]:
    """Return the form's fields, with those that dispatch needs most first."""
    gating_order = get_args(Gating.__value__)
    specs = sorted(FORM.fields, key=lambda spec: gating_order.index(spec.gating))
    return [_describe_field(spec) for spec in specs]


def _describe_field(spec: FieldSpec[Any]) -> FieldDescription:
    description = FieldDescription(name=spec.name, label=spec.label, gating=spec.gating)
    if isinstance(spec, ChoiceField):
        description.choices = {key: choice.label for key, choice in spec.choices.items()}
    elif isinstance(spec, CompoundField):
        for name, schema in spec.get_schema()["properties"].items():
            option = schema["anyOf"][0]
            choices = {value: value.capitalize() for value in option.get("enum", ())}
            part = PartDescription(
                name=name,
                label=spec.part_labels[name],
                type=_PART_TYPES[option["type"]],
                choices=choices or None,
            )
            description.parts.append(part)
    return description


@router.get("/fields")
def list_fields() -> list[FieldDescription]:
    """Every field, in display order."""
    return describe_fields()
