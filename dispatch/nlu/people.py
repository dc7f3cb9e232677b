"""Counts the people who are with the vehicle."""

from dispatch.values import Tow
from voice.forms.parse_input import ParseInput
from voice.spoken.tokens import Phrase

_COMPANION = (
    r"wife|husband|son|daughter|friend|kid|child|baby|mom|mother|dad|father|brother|sister|partner"
    r"|girlfriend|boyfriend|passenger|coworker|buddy|grandma|grandpa|grandson|granddaughter|other"
    r"|adult|boy|girl|toddler|infant|teenager|grandkid|cousin|aunt|uncle|niece|nephew|neighbor"
    r"|fiancee?|roommate|boss"
)
_GROUP = (
    rf"(?:\d\d? (?:year|month) old)(?: (?:{_COMPANION}))?"
    rf"|(?P<count>\d) (?:\w+ )??(?:(?:{_COMPANION})s?|children|people|more)|(?:{_COMPANION})s?"
    r"|(?P<pair>twins|parents|grandparents)"
)
_TOTAL = r"(\d\d?) (?:of us|people|persons?|total|in (?:the car|total|all))|(?:so|makes) (\d\d?)$"
_ALONE = r"(?:just|only) (?:me|myself)|(?:im|am) (?:all )?alone|by (?:myself|my lonesome)"
_NUMBER_HOMOPHONES = {"both": 2, "to": 2, "too": 2, "for": 4, "won": 1}


def parse_people_count(turn: ParseInput) -> tuple[int, range] | None:
    """Return the count, with the caller, and the indexes of its words."""
    is_asked = turn.is_asked("tow", "people") or (
        turn.is_correcting("tow") and turn.get_known_parts("tow", Tow).people is not None
    )
    found = _find_count(turn.phrase, is_asked=is_asked)
    return found and (found[0], turn.phrase.get_word_indexes(*found[1:]))


def _find_count(phrase: Phrase, *, is_asked: bool) -> tuple[int, int, int] | None:
    """Return the count, and the start and stop of its tokens."""
    excludes_caller = phrase.has_match(r"(?:besides|plus|not counting|other than) (?:me|myself)")
    for match in reversed(list(phrase.find(_TOTAL))):
        if (is_asked or match[1]) and not phrase.matches_before(match.start, "me and|me plus|no"):
            return int(match[1] or match[2]) + excludes_caller, match.start, match.stop
    # In "Two. My brother is here", the rest only explains the number.
    opens_with_total = phrase.matches_after(0, r"\d\d? (?!\d|no|sorry|wait|actually|and|plus)\w+")
    if is_asked and opens_with_total and phrase.has_pause_after(0) and not excludes_caller:
        return int(phrase.get_text(0)), 0, 1
    groups = list(phrase.find(_GROUP))
    if groups and (is_asked or phrase.has_match(r"(?:just|its) me and")):
        includes_caller = phrase.has_match("adults?") and not phrase.has_match("me|myself")
        count = sum(int(match["count"] or 1) + bool(match["pair"]) for match in groups) + (
            not includes_caller
        )
        return count, groups[0].start, groups[-1].stop
    numbers = phrase.find(r"\d\d?(?! (?:sec|2nd|second|minute|moment))|both|^(?:to|too|for|won)$")
    if is_asked and not phrase.has_match("no 1 else|dogs|cats"):
        for match in reversed(list(numbers)):
            count = _NUMBER_HOMOPHONES.get(match[0]) or int(match[0])
            excludes_caller |= phrase.matches_before(match.start, "me (?:and|plus)")
            return count + excludes_caller, match.start, match.stop
    for match in phrase.find(_ALONE + ("|alone|^me|myself|(?:nobody|no 1) else" * is_asked)):
        if not phrase.matches_after(
            match.stop, r"and (?!an? |the |my (?:dog|cat)|\d (?:dog|cat))\w+"
        ):
            return 1, match.start, match.stop
    return None
