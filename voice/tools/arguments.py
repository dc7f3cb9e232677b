"""Convert an LLM's arguments to the forms that the tool declares."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rapidfuzz.fuzz import ratio

from voice.spoken import normalise_identifier, normalise_number
from voice.spoken.dates import find_date, format_date
from voice.spoken.normalise import get_latest_year
from voice.spoken.numbers import fold_text
from voice.tools.history import TranscriptHistory
from voice.tools.tool import Tool

_MIN_SIMILARITY = 80


class ArgumentNormaliser:
    """Normalises one call. `result_values`, from earlier tool results, are passed on unchanged."""

    def __init__(
        self, tool: Tool, history: TranscriptHistory, result_values: Sequence[Any]
    ) -> None:
        self.has_changed_value = False
        """True once a value, and not only its format, differs from the LLM's proposal."""
        self._tool = tool
        self._history = history
        self._result_values = result_values

    def normalise(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {
            name: self._normalise_value(name, value)
            for name, value in arguments.items()
            if name in self._tool.parameters.model_fields
        }

    def _normalise_value(self, name: str, value: Any) -> Any:
        kind = self._tool.kind(name)
        if value in self._result_values:
            return value
        if kind and isinstance(value, list):
            return [self._normalise_value(name, item) for item in value]
        if kind == "identifier" and isinstance(value, str | int):
            return self._normalise_identifier(str(value))
        if not isinstance(value, str):
            return value
        if kind in ("date", "calendar_date"):
            return self._normalise_date(value.strip(), is_iso=kind == "calendar_date")
        if kind == "category":
            nouns = "|".join(name.split("_"))
            return re.sub(rf"^(?:the|my) |[ _](?:{nouns})$", "", value.strip().lower())
        return _parse_scalar(value.strip(), self._tool.schema["parameters"]["properties"][name])

    def _normalise_identifier(self, text: str) -> str:
        code = re.sub(r"[\W_]", "", normalise_identifier(text)).upper()
        if not code or self._history.find_mention(code).is_whole:
            return code
        if text.startswith("+1") and self._history.find_mention(code[1:]).is_whole:
            return code[1:]
        # Without a read-back, the call is refused and the LLM gets the similar code instead.
        if self._tool.reads_back and (similar := find_similar_code(code, self._history)):
            self.has_changed_value = True
            return similar
        return code

    def _normalise_date(self, text: str, *, is_iso: bool) -> str:
        proposed = find_date(fold_text(text), latest_year=get_latest_year())
        if proposed is None:
            return text
        date, spoken = proposed, self._history.find_date(proposed.month, proposed.day)
        is_grounded = proposed.year and self._history.find_mention(format_date(proposed)).is_whole
        # LLMs omit the caller's year, or fill in the year of their training data.
        if spoken and not is_grounded and (spoken.year or not is_iso):
            date = replace(proposed, year=spoken.year)
        self.has_changed_value |= date != proposed
        if is_iso and date.year:
            return f"{date.year}-{date.month:02}-{date.day:02}"
        return format_date(date)


def find_similar_code(code: str, history: TranscriptHistory) -> str | None:
    """Return the only code in `history` that resembles `code`.

    LLMs drop a code's leading letter, or miscount its repeated digits.
    """
    texts = {other.text for other in history.get_codes()}
    similar = [text for text in texts if ratio(code, text) >= _MIN_SIMILARITY]
    return similar[0] if len(similar) == 1 else None


def _parse_scalar(text: str, schema: dict[str, Any]) -> Any:
    types = {option.get("type") for option in schema.get("anyOf", [schema])}
    if "boolean" in types and text.lower() in ("true", "false"):
        return text.lower() == "true"
    # If strings are allowed too, "5th Avenue" and the postcode "02134" stay strings.
    is_amount = "string" not in types or re.fullmatch(r"\$?(?!0\d)[\d,.]+k?(?: dollars)?", text)
    if types & {"number", "integer"} and is_amount:
        number = normalise_number(text)
        return text if number is None else number
    return text
