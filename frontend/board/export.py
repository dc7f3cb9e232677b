"""Jobs as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime

from dispatch.fields import FORM
from dispatch.store.views import ExportedJob

JOB_COLUMNS = (
    "reference",
    "status",
    "urgent",
    "is_test",
    "channel",
    "caller_id",
    "created_at",
    "dispatched_at",
    "closed_at",
    "claimed_by",
    "truck",
    "arrives_at",
    "callback_reason",
    "disputed",
    "delivery",
    "id",
)
# Spreadsheets refer to columns by index, so a new column goes last, as does a new field.
FIELD_NAMES = (
    *("callback", "location", "problem", "vehicle", "plate", "tow", "name", "member_number"),
    *("service", "notes"),
)
LATER_JOB_COLUMNS = ("on_scene_at", "dispatcher_notes")
LATER_FIELD_NAMES = tuple(name for name in FORM.specs if name not in FIELD_NAMES)
SECTIONS = ((JOB_COLUMNS, FIELD_NAMES), (LATER_JOB_COLUMNS, LATER_FIELD_NAMES))
FORMULA_PREFIXES = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def generate_csv(pages: Iterable[list[ExportedJob]]) -> Iterator[str]:
    header: list[str] = []
    for columns, field_names in SECTIONS:
        header += columns
        header += (name + end for name in field_names for end in ("", "_state", "_verified_by"))
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + _format_rows([header])
    for jobs in pages:
        yield _format_rows(map(_build_row, jobs))


def _build_row(job: ExportedJob) -> list[str]:
    values: list[object] = []
    for columns, field_names in SECTIONS:
        values += (getattr(job, name) for name in columns)
        for field in map(job.fields.get, field_names):
            values += [field.text, field.state, field.verified_by] if field else [None] * 3
    return [_format_cell(value) for value in values]


def _format_cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.isoformat(timespec="seconds")
        case list():
            return " ".join(value)
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text


def _format_rows(rows: Iterable[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
