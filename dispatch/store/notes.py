"""Merges a call's notes into the stored ones, which a dispatcher or another call may have changed.

A call reports its whole notes each time. Only the text that it has added is appended, so it can
neither overwrite another author's text nor restore what a dispatcher has deleted.
"""

import re

from sqlalchemy import select

from dispatch.store.change import Change
from dispatch.store.search import normalise_for_search
from dispatch.store.tables import CallRow, EventRow
from voice.forms.events import FieldView

_SENTENCE_ENDS = (".", "?", "!")
_SENTENCE_START = re.compile(r"^|(?<=[.?!] )")


def apply_call_notes(change: Change, call: CallRow, notes: FieldView) -> None:
    if notes.verified_by == "dispatcher":
        return  # The call is replaying an edit, not the caller's input.
    stored = change.get_field(notes.name)
    versions = [stored.text if stored else "", *_list_reported_texts(change, call, notes.name)]
    prefixes = (text for text in versions if f"{notes.text} ".startswith(f"{text} "))
    base = max(prefixes, key=len, default="")
    append_notes(change, notes, notes.text.removeprefix(base).strip())


def append_notes(change: Change, source: FieldView, addition: str) -> None:
    """Append `addition`, a part of the text of `source`, unless it is already stored."""
    stored = change.get_field(source.name)
    text, reasons = addition, source.reasons
    if not addition or (stored and _contains_sentences(stored.text, addition)):
        return
    if stored and stored.text:
        separator = " " if stored.text.endswith(_SENTENCE_ENDS) else ". "
        text = stored.text + separator + addition
        reasons = tuple(dict.fromkeys((*stored.reasons, *reasons)))
    update: dict[str, object] = {"value": text, "text": text, "reasons": reasons}
    if reasons:
        update |= {"state": "needs_confirmation", "verified_by": None}
    change.set_field(source.model_copy(update=update), record_history=False)
    if change.is_job or change.has_changed_since(0, f"edit:{source.name}"):
        change.add_history("noted", field=source.name, after=addition)


def _contains_sentences(text: str, sentences: str) -> bool:
    """A match must start a sentence: "No dog in the car." does not contain "Dog in the car."."""
    remainders = [text[match.start() :] for match in _SENTENCE_START.finditer(text)]
    # After a join, a call reports its earlier notes again as one sentence.
    return any(
        remainder.startswith(sentences)
        or normalise_for_search(remainder) == normalise_for_search(sentences)
        for remainder in remainders
    )


def _list_reported_texts(change: Change, call: CallRow, name: str) -> list[str]:
    # With a condition on `type`, the planner may read that index, which spans every call.
    bodies = change.session.scalars(select(EventRow.body).where(EventRow.call_id == call.id))
    fields = (body["field"] for body in bodies if body["type"] == "field")
    return [field["text"] for field in fields if field["name"] == name]
