"""Parse spoken dates, and format dates for speech. Numeric dates are in US order."""

import calendar
import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from voice.spoken.repairs import REPAIR, is_rejected
from voice.spoken.saying import say_number, say_ordinal
from voice.spoken.tokens import Phrase

MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip

_MONTH_NUMBERS = {
    alias.lower(): number
    for number, name in enumerate(MONTH_NAMES, start=1)
    for alias in (name, name[:3])
} | {"sept": 9}
_MONTH = "|".join(_MONTH_NUMBERS)
_DAY = r"(?:(?:oh|o|0) (?=[1-9](?!\d)))?(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NUMBER = r"\d+|oh|o"
_FULL_YEAR = r"(?:19|20)\d\d"
# "March 4th, 20 people" has no year: a two-digit year must end its clause or precede one of these.
_AFTER_SHORT_YEAR = rf"{REPAIR}|and|but|so|not|my|the|i|im|is|its|thats|please|thanks?|u[mh]"
_UNITS = r"dollars?|bucks|euros?|pounds|miles|points"
_AMENDMENT_LEAD = rf"(?:(?:oh|u[mh]) )?(?:(?:{REPAIR}) )+(?:(?:its|it is|thats|the|in) )*"
_MAX_NUMERIC_TOKENS = 8
_LEAP_YEAR = 2000


@dataclass(frozen=True)
class SpokenDate:
    month: int
    day: int
    year: int | None
    words: range
    """The indexes of the words that state the date."""

    @property
    def is_valid(self) -> bool:
        if not 1 <= self.month <= 12:
            return False
        return 1 <= self.day <= calendar.monthrange(self.year or _LEAP_YEAR, self.month)[1]


@dataclass(frozen=True)
class DateMatch:
    """A date over the tokens from `start` up to `stop`. It may be invalid or rejected."""

    date: SpokenDate
    start: int
    stop: int


def find_date(phrase: Phrase, *, latest_year: int) -> SpokenDate | None:
    """Return the last date that was not rejected, or None if there is none or it is invalid.

    A two-digit year resolves to the latest such year that is not after `latest_year`.
    """
    dates = list(find_dates(phrase, latest_year=latest_year))
    return dates[-1] if dates and dates[-1].is_valid else None


def find_dates(phrase: Phrase, *, latest_year: int = _LEAP_YEAR) -> Iterator[SpokenDate]:
    """Yield each date that was not rejected, followed by each self-correction of it."""
    matches = match_dates(phrase, latest_year=latest_year)
    for index, original in enumerate(matches):
        if is_rejected(phrase, original.start):
            continue
        scope = (
            phrase.slice_tokens(0, matches[index + 1].start) if index + 1 < len(matches) else phrase
        )
        match: DateMatch | None = original
        while match:
            yield match.date
            match = _match_amendment(scope, match, latest_year)


def match_dates(phrase: Phrase, *, latest_year: int = _LEAP_YEAR) -> list[DateMatch]:
    """Return every date in `phrase`, in order. Omit `latest_year` if only the spans matter."""
    matches: list[DateMatch] = []
    for month in phrase.find(_MONTH):
        remaining = phrase.mask((match.start, match.stop) for match in matches)
        if match := _match_named_date(remaining, month.start, latest_year):
            matches.append(match)
    remaining = phrase.mask((match.start, match.stop) for match in matches)
    for start, stop in _find_number_runs(remaining):
        if match := _match_numeric_date(remaining, start, stop, latest_year):
            matches.append(match)
    return sorted(matches, key=lambda match: match.start)


def format_date(date: SpokenDate) -> str:
    """Return "March 4, 1961", or "March 4" if `date` has no year."""
    return f"{MONTH_NAMES[date.month - 1]} {date.day}" + (f", {date.year}" if date.year else "")


def say_date(date: datetime.date) -> str:
    """Return `date` in words: "March fourth, nineteen sixty-one"."""
    return f"{MONTH_NAMES[date.month - 1]} {say_ordinal(date.day)}, {say_number(str(date.year))}"


def _match_named_date(phrase: Phrase, month_index: int, latest_year: int) -> DateMatch | None:
    following = month_index + 1
    lead = phrase.slice_tokens(0, month_index)
    day_before = next(lead.find(rf"{_DAY}(?P<of>(?: day)? of)?$"), None)
    day_after = next(phrase.slice_tokens(following).find(rf"^(?:the )?{_DAY}"), None)
    # In "4 March 19 61" the 19 belongs to the year; in "for 2 March 15" the 2 is no day.
    is_day_first = day_before and (
        day_before["of"]
        or (
            not phrase.has_pause_after(month_index - 1)
            and (
                not day_after
                or int(day_after["day"]) > 31
                or _match_full_year(phrase, following) is not None
            )
        )
    )
    if day_before and is_day_first:
        day, start, stop = int(day_before["day"]), day_before.start, following
    elif day_after and int(day_after["day"]) <= 31:
        day, start, stop = int(day_after["day"]), month_index, following + day_after.stop
    else:
        return None
    year, stop = _match_year(phrase, stop, latest_year) or (None, stop)
    month = _MONTH_NUMBERS[phrase.get_text(month_index)]
    return DateMatch(
        SpokenDate(month, day, year, phrase.get_word_indexes(start, stop)), start, stop
    )


def _match_year(phrase: Phrase, start: int, latest_year: int) -> tuple[int, int] | None:
    """Return the year that begins at token `start`, and the index of the token after it."""
    has_preposition = phrase.get_text(start) in ("of", "in")
    start += has_preposition
    if full_year := _match_full_year(phrase, start):
        return full_year
    if start >= len(phrase) or phrase.tokens[start - 1].pause in (".", "?"):
        return None
    for stop in (start + 1, start + 2):
        digits = _join_digits(phrase, start, stop)
        is_closed = phrase.has_pause_after(stop - 1) or phrase.matches_after(
            stop, _AFTER_SHORT_YEAR
        )
        if re.fullmatch(r"\d\d", digits) and is_closed and not phrase.get_text(stop).isdigit():
            return _expand_year(digits, latest_year), stop
    return None


def _match_full_year(phrase: Phrase, start: int) -> tuple[int, int] | None:
    for stop in range(start + 1, start + 5):
        digits = _join_digits(phrase, start, stop)
        if re.fullmatch(_FULL_YEAR, digits) and not phrase.matches_after(stop, _UNITS):
            return int(digits), stop
    return None


def _match_amendment(phrase: Phrase, match: DateMatch, latest_year: int) -> DateMatch | None:
    """Apply a correction of only the day or the year: "sixty-one, no, sixty-two"."""
    lead = next(
        phrase.slice_tokens(match.stop).find(rf"^{_AMENDMENT_LEAD}(?:{_NUMBER}|\d+[a-z]+)"), None
    )
    if lead is None:
        return None
    start, date = match.stop + lead.stop - 1, match.date
    if ordinal := re.fullmatch(r"(\d\d?)[a-z]+", phrase.get_text(start)):
        year, stop = _match_year(phrase, start + 1, latest_year) or (date.year, start + 1)
        date = replace(date, day=int(ordinal[1]), year=year)
    elif date.year and (new_year := _match_year(phrase, start, latest_year)):
        date, stop = replace(date, year=new_year[0]), new_year[1]
    else:
        return None
    return DateMatch(
        replace(date, words=phrase.get_word_indexes(match.start, stop)), match.start, stop
    )


def _find_number_runs(phrase: Phrase) -> Iterator[tuple[int, int]]:
    """Yield the token span of each run of numbers within one sentence."""
    for run in phrase.find(rf"(?:{_NUMBER})(?: (?:{_NUMBER}))*"):
        # An "oh" followed by a pause is an interjection.
        start = run.start + (
            phrase.get_text(run.start) == "oh" and phrase.has_pause_after(run.start)
        )
        for index in range(start, run.stop):
            if index + 1 == run.stop or phrase.tokens[index].pause in (".", "?"):
                yield start, index + 1
                start = index + 1


def _match_numeric_date(
    phrase: Phrase, start: int, stop: int, latest_year: int
) -> DateMatch | None:
    """Split a whole run into month, day and year. Return None if the split is ambiguous."""
    groups = [_join_digits(phrase, index, index + 1) for index in range(start, stop)]
    if len(groups) == 1 and len(groups[0]) in (6, 8):
        groups = [groups[0][:2], groups[0][2:4], groups[0][4:]]
    elif len(groups) == 3 and re.fullmatch(_FULL_YEAR, groups[0]):  # ISO 8601
        groups = [*groups[1:], groups[0]]
    if len(groups) > _MAX_NUMERIC_TOKENS:
        return None
    ranked: dict[tuple[bool, int], list[SpokenDate]] = {}
    for day_index, year_index in combinations(range(1, len(groups)), 2):
        parts = groups[:day_index], groups[day_index:year_index], groups[year_index:]
        month, day, year = map("".join, parts)
        if len(month) > 2 or len(day) > 2 or not re.fullmatch(rf"{_FULL_YEAR}|\d\d", year):
            continue
        words = phrase.get_word_indexes(start, stop)
        date = SpokenDate(int(month), int(day), _expand_year(year, latest_year), words)
        # "One two nineteen sixty-one" is January 2: December would be said as "twelve".
        join_count = sum(len(part) > 1 and part[0] != "0" for part in parts[:2])
        ranked.setdefault((not date.is_valid, join_count), []).append(date)
    best = ranked[min(ranked)] if ranked else []
    is_date = len(best) == 1 and 1 <= best[0].month <= 12 and 1 <= best[0].day <= 31
    return DateMatch(best[0], start, stop) if is_date else None


def _join_digits(phrase: Phrase, start: int, stop: int) -> str:
    """Return the tokens as one string of digits, or "" if any of them is not a number."""
    texts = [phrase.get_text(index) for index in range(start, stop)]
    if not all(re.fullmatch(_NUMBER, text, re.ASCII) for text in texts):
        return ""
    return "".join(text if text.isdigit() else "0" for text in texts)


def _expand_year(digits: str, latest_year: int) -> int:
    return int(digits) if len(digits) == 4 else latest_year - (latest_year - int(digits)) % 100
