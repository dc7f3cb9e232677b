"""An operator's edit of a field: conflict detection, part-wise merge and stale coordinates."""

from dataclasses import dataclass

from dispatch.fields import FORM
from dispatch.position import Parts, drop_stale_coordinates
from dispatch.store.change import Change, get_parts, has_same_value
from dispatch.store.revisions import build_stale_error
from dispatch.values import GPS_PARTS
from voice.errors import UserError
from voice.forms.events import FieldView
from voice.forms.gate import verify_operator_value

EVIDENCE_KEYS = ("words", "risk", "confidence", "spans")


@dataclass(frozen=True)
class Edit:
    field: FieldView
    revision: int
    base: Parts | None = None
    """The compound value at `revision`. Without it, no concurrent edit can be merged."""
    keep_coordinates: bool = False


def apply_edit(change: Change, edit: Edit) -> None:
    field, old_field = edit.field, change.get_field(edit.field.name)
    is_stale = change.has_changed_since(edit.revision, field.name)
    if field.name == "location" and not edit.keep_coordinates:
        base = edit.base or get_parts(old_field)
        field = _replace_parts(field, drop_stale_coordinates(base, get_parts(field)))
    if is_stale:
        is_edited = old_field and old_field.verified_by == "dispatcher"
        if field.name in change.row.disputed or not is_edited:
            raise build_stale_error(change.session, change.row, field.name)
        if has_same_value(old_field, field):
            return
        field = _merge_parts(change, edit, field)
    evidence = {key: getattr(old_field, key) for key in EVIDENCE_KEYS} if old_field else {}
    change.set_field(field.model_copy(update=evidence), record_history=True)
    change.mark_changed(f"edit:{field.name}")


def _merge_parts(change: Change, edit: Edit, field: FieldView) -> FieldView:
    """Return a three-way merge with the stored value, or raise if one part has two changes."""
    base, ours, theirs = edit.base, get_parts(field), get_parts(change.get_field(field.name))
    # A caller's change is never merged: the result could be a location that nobody gave.
    if not base or not ours or not theirs or _has_call_changed(change, edit):
        raise build_stale_error(change.session, change.row, field.name)
    changed_names = [name for name in ours | base if ours.get(name) != base.get(name)]
    conflicting_names = [
        name for name in changed_names if theirs.get(name) not in (base.get(name), ours.get(name))
    ]
    if not conflicting_names:
        merged = theirs | {name: ours.get(name) for name in changed_names}
        try:
            return _replace_parts(field, {k: v for k, v in merged.items() if v is not None})
        except UserError:
            conflicting_names = changed_names  # Each edit is valid, but their combination is not.
    parts = [name for name in conflicting_names if name not in GPS_PARTS]
    raise build_stale_error(change.session, change.row, field.name, parts)


def _has_call_changed(change: Change, edit: Edit) -> bool:
    return change.has_changed_since(edit.revision, f"call:{edit.field.name}")


def _replace_parts(field: FieldView, parts: Parts) -> FieldView:
    if parts == get_parts(field):
        return field
    return verify_operator_value(FORM[field.name], parts, reason="")
