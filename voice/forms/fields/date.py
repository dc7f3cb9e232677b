"""A whole date that is not in the future, such as a date of birth."""

import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import ParseContext
from voice.forms.spec import RANK_ASKED_NAME, RANK_KEYWORD, FieldSpec
from voice.forms.topic import Question
from voice.spoken.dates import MONTH_NAMES, find_date, match_dates, say_date
from voice.spoken.numbers import fold_text
from voice.spoken.repairs import is_rejected
from voice.spoken.tokens import Phrase

# ISO 8601's truncated form of a date with no year, as in vCard: "--03-04".
_NO_YEAR = "-"
_MAX_CUED_TOKENS = 9


@dataclass(frozen=True, kw_only=True, eq=False)
class DateField(FieldSpec[str]):
    """The value is ISO 8601: "1961-03-04"."""

    latest: datetime.date | None = None
    """The last date that is accepted, which also resolves two-digit years. Default: today."""
    key_count: int | None = 8
    stt_prompt: str = "What's the date? It's August 23rd, 1974."
    part_questions: Mapping[str, Sequence[str]] = field(
        default_factory=lambda: {"year": ("And what year?",)}
    )

    @property
    def latest_date(self) -> datetime.date:
        return self.latest or datetime.date.today()

    def parse(self, turn: ParseInput) -> Extraction | None:
        return self._extract_date(turn, turn.phrase) if turn.is_expected(self.name) else None

    def parse_cued(self, turn: ParseInput) -> Extraction | None:
        for match in turn.phrase.find(self.get_name_pattern()):
            # A date that comes later in the turn may be another field's.
            return self._extract_date(
                turn, turn.phrase.slice_tokens(match.stop, match.stop + _MAX_CUED_TOKENS)
            )
        return None

    def get_parse_rank(self, turn: ParseInput) -> int:
        has_month = turn.phrase.has_match("|".join(MONTH_NAMES).lower())
        if has_month and turn.is_asked(self.name):
            return RANK_ASKED_NAME
        return RANK_KEYWORD if has_month else super().get_parse_rank(turn)

    def is_correction(self, known: str, new: str) -> bool:
        return not new.endswith(known.removeprefix(_NO_YEAR))

    def normalise(self, arguments: Mapping[str, str], context: ParseContext) -> str | None:
        text = arguments.get("value", "")
        with suppress(ValueError):
            date = datetime.date.fromisoformat(text)
            return self._format_date(date.year, date.month, date.day)
        spoken = self._find_date(fold_text(text), "")
        return spoken[0] if spoken else None

    def get_missing_parts(self, value: str) -> tuple[str, ...]:
        return ("year",) if value.startswith(_NO_YEAR) else ()

    def parse_keys(self, digits: str, question: Question, known: str | None) -> str | None:
        if len(digits) != self.key_count:
            return None
        return self._format_date(int(digits[4:]), int(digits[:2]), int(digits[2:4]))

    def get_default_questions(self) -> Sequence[str]:
        return [
            *super().get_default_questions(),
            "Please say the month, the day and the year, slowly.",
            "Please say it slowly, or key two digits for the month, two for the day, "
            "and four for the year.",
        ]

    def say_value(self, value: str, *, disambiguate: bool) -> str:
        return say_date(datetime.date.fromisoformat(value))

    def _extract_date(self, turn: ParseInput, phrase: Phrase) -> Extraction | None:
        if not (found := self._find_date(phrase, turn.get_known_text(self.name))):
            return None
        is_ambiguous = len(match_dates(phrase, latest_year=self.latest_date.year)) > 1
        return turn.make_extraction(
            self.name, found[0], [found[1]], ["self_corrected"] if is_ambiguous else []
        )

    def _find_date(self, phrase: Phrase, known: str) -> tuple[str, range] | None:
        """Return a date and its word indexes. `phrase` may only complete or amend `known`."""
        latest_year = self.latest_date.year
        date = find_date(phrase, latest_year=latest_year)
        known_year = int(known[:4]) if known[:4].isdigit() else None
        if date is None and known:
            # The known date's tokens lead the turn, as if the caller had just said it.
            text = f"{MONTH_NAMES[int(known[-5:-3]) - 1]} {known[-2:]} {known_year or ''}"
            lead = [replace(token, first_word=-1, last_word=-1) for token in Phrase.of(text).tokens]
            rest = phrase if known_year else phrase.drop_words({"its", "it", "was", "is", "in"})
            date = find_date(Phrase([*lead, *rest.tokens]), latest_year=latest_year)
            if date and date.words.stop <= 0:
                years = [
                    m for m in phrase.find(r"(?:19|20) ?\d\d") if not is_rejected(phrase, m.start)
                ]
                if len(years) != 1 or sum(token.is_number for token in phrase.tokens) > 2:
                    return None
                words = phrase.get_word_indexes(years[0].start, years[0].stop)
                date = replace(date, year=int(years[0][0].replace(" ", "")), words=words)
        if date is None:
            return None
        value = self._format_date(date.year or known_year, date.month, date.day)
        return (value, range(max(date.words.start, 0), date.words.stop)) if value else None

    def _format_date(self, year: int | None, month: int, day: int) -> str | None:
        if year is None:
            return f"{_NO_YEAR}-{month:02}-{day:02}"
        with suppress(ValueError):
            date = datetime.date(year, month, day)
            return date.isoformat() if year >= 1900 and date <= self.latest_date else None
        return None
