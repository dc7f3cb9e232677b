"""The grammars of the closed parts: markers, exits, directions, shoulders, ramps and states."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dispatch.nlu.location.gazetteer import (
    ANCHORS,
    CARDINAL_DIRECTIONS,
    STATE_CODES,
    STATE_NAMES,
    STATES,
)
from voice.spoken.tokens import Phrase

_DIRECTION = "|".join(CARDINAL_DIRECTIONS)
_BOUND_SUFFIX = (
    "bound|bounds|bond|band|found|pound|pond|down|town|round|brown|bow|pole(?! alaska)|bind|bounce"
    "|au|ow"
)
_DECIMAL = r"(?P<number>\d{1,4}(?:\.\d{1,2})?)"
_CONNECTOR = (
    r"(?: (?:number|is|was|says|said|reads|its|like|about|around|should be|i think|maybe|here|it"
    r"|looks|that|a|at|on|right|just|i see|sign))*"
)
_MARKER = (
    r"(?:miles?|myle|mild|mal|mall|my all|mario|model|mail) ?"
    r"(?:markers?|marks?|market|marco|maker|posts?)"
    r"|(?:(?:my|mile) )?[a-z]*(?:marker|marka|marca)s?"
    r"|(?:(?:mile|my|my own|mild) )?mark(?:et|ed)?(?: of)?|mm|mp|m m"
    r"|mile|milepost"
)
_MISRECOGNISED_EXIT = (
    r"(?:egg|eg|ex|ax|ecc|acc|ayd|eig)[a-z]{0,2}?[szx](?:[ie][td])?(?<!access)(?<!excess)"
)
_DISTANCE = (
    r"(?:(?:\d+(?:\.\d+)?|an?|half an?|a half|(?:a )?quarter(?: of a)?|a (?:couple|few)(?: of)?) "
    r"(?:miles?|feet|yards|blocks?))"
)


@dataclass(frozen=True)
class Mention:
    part: str
    """A field of `Location`, or "offset" for a distance from another part."""
    value: str
    start: int
    stop: int
    is_guessed: bool = False
    is_negated: bool = False


def find_positions(phrase: Phrase) -> Iterator[Mention]:
    for match in phrase.find(rf"(?P<word>{_MARKER}){_CONNECTOR} {_DECIMAL}(?! miles?(?! marker))"):
        if match["word"] == "market" and phrase.matches_before(match.start, "the|an?|farm to"):
            continue
        is_misrecognised = not re.fullmatch(r"(?:mile ?)?(?:markers?|post)?|m ?[mp]", match["word"])
        yield Mention("mile_marker", match["number"], match.start, match.stop, is_misrecognised)
    for match in phrase.find(
        rf"(?:green|little|small) (?:sign|post){_CONNECTOR} {_DECIMAL}(?! [a-z])"
        r"|(?P<decimal>\d{1,3}\.\d)(?! miles?)"
    ):
        if match["number"] or phrase.matches_before(match.start, f"(?:sign|post){_CONNECTOR}"):
            yield Mention(
                "mile_marker", match["number"] or match["decimal"], match.start, match.stop, True
            )
    for match in phrase.find(
        rf"{_DECIMAL} (?:mile )?(?:marker|post|mark|yardstick)(?!{_CONNECTOR} \d)"
    ):
        if phrase.has_pause_after(match.start - 1) or phrase.matches_before(
            match.start, "the|at|near|by|around"
        ):
            yield Mention("mile_marker", match["number"], match.start, match.stop)
    for match in phrase.find(
        r"(?:exits?|exit ramp|off ?ramp|(?:exit|exits) i (?:passed|saw)|exited"
        rf"|{_MISRECOGNISED_EXIT}){_CONNECTOR}"
        r" (?P<number>\d{1,3})(?! miles?(?! marker))"
    ):
        suffix = parse_exit_suffix(phrase, match.stop)
        yield Mention(
            "exit",
            match["number"] + suffix,
            match.start,
            match.stop + bool(suffix),
            "exit" not in match[0] and "ramp" not in match[0],
        )


def find_offsets(phrase: Phrase, mentions: list[Mention]) -> Iterator[Mention]:
    """Yield the caller's distance from each exit, marker, cross street or town in `mentions`."""
    relation_pattern = rf"(?:past|before|after|beyond|short of|(?:{_DIRECTION}) of)"
    for mention in mentions:
        anchor = mention.value if mention.part == "city" else ANCHORS.get(mention.part)
        if anchor is None:
            continue
        adjacent_pattern = rf"|(?:just )?{relation_pattern}" if mention.part == "exit" else ""
        start = max(0, mention.start - 8)
        prefix = phrase.slice_tokens(start, mention.start)
        for match in prefix.find(
            rf"(?P<how>{_DISTANCE} (?:{relation_pattern}|from){adjacent_pattern})(?: the)?$"
        ):
            yield Mention("offset", f"{match['how']} {anchor}", start + match.start, mention.start)
        for match in phrase.slice_tokens(mention.stop, mention.stop + 8).find(
            rf"(?:is |in |about )+(?P<far>{_DISTANCE})(?: (?P<way>back|behind|ahead|up)|$)"
        ):
            relation = "past" if match["way"] in ("back", "behind") else "before"
            span = mention.stop + match.start, mention.stop + match.stop
            yield Mention("offset", f"{match['far']} {relation} {anchor}", *span)


def parse_exit_suffix(phrase: Phrase, index: int) -> str:
    if phrase.has_pause_after(index - 1) and not phrase.has_pause_after(index):
        return ""
    text = phrase.get_text(index)
    is_terminal = phrase.has_pause_after(index) or phrase.matches_after(
        index + 1, f"on|in|near|at|as|not|going|heading|(?:{_DIRECTION})(?:bound)?"
    )
    if text == "a":
        return (
            "A"
            if is_terminal
            or phrase.tokens[index].is_attached
            or phrase.tokens[index].is_capitalised
            else ""
        )
    if text in ("b", "c", "d", "e") or (
        re.fullmatch("[a-z]", text)
        and (phrase.tokens[index].is_attached or (is_terminal and text not in "insw"))
    ):
        return text.upper()
    letter_names = ("alpha", "bravo", "charlie", "delta", "bee", "be", "see", "dee")
    return {"see": "C"}.get(text, text[0].upper()) if text in letter_names and is_terminal else ""


def find_directions(phrase: Phrase, *, allow_bare: bool) -> Iterator[Mention]:
    """Yield directions of travel. If `allow_bare` is true, "north" matches without a cue."""
    for match in phrase.find(r"(?:hes|he is|ease|eased|least|yeast) ?(?:bound|found)"):
        if allow_bare:
            yield Mention("direction", "east", match.start, match.stop, is_guessed=True)
    for match in phrase.find(
        rf"(?P<way>{_DIRECTION})(?P<bound> ?(?:{_BOUND_SUFFIX}))?"
        r"|(?P<letter>[nsew])b?"
    ):
        follows_road = phrase.matches_before(match.start, "_") and not phrase.has_pause_after(
            match.start - 1
        )
        if match["letter"]:
            if follows_road and (len(match[0]) == 2 or phrase.tokens[match.start].is_capitalised):
                direction = next(
                    direction
                    for direction in CARDINAL_DIRECTIONS
                    if direction[0] == match["letter"]
                )
                yield Mention("direction", direction, match.start, match.stop)
            continue
        has_motion_cue = phrase.matches_before(
            match.start,
            r"(?:going|heading|headed|traveling|travelling|driving|facing|pointed"
            r"|direction(?: is)?)"
            r"(?: (?:due|to the|to|up|down))?",
        )
        region_suffix = "of|end|east|west" + "|side" * (not has_motion_cue)
        is_region_name = phrase.matches_after(
            match.stop, region_suffix
        ) and not phrase.has_pause_after(match.stop - 1)
        if phrase.matches_before(
            match.start,
            "from(?: the)?" + "|north|south" * (match["way"] in CARDINAL_DIRECTIONS[2:]),
        ) and not phrase.has_pause_after(match.start - 1):
            continue
        if match["bound"] or (
            (has_motion_cue or follows_road or allow_bare) and not is_region_name
        ):
            is_guessed = match["bound"].strip() not in ("", "bound")
            yield Mention("direction", match["way"], match.start, match.stop, is_guessed)


def find_shoulders(phrase: Phrase, *, allow_bare: bool) -> Iterator[Mention]:
    side_aliases = {"inside": "left", "inner": "left", "outside": "right", "outer": "right"}
    side_aliases |= {"wright": "right", "write": "right", "slow lane": "right", "fast lane": "left"}
    side_aliases |= {
        "passenger": "right",
        "passengers": "right",
        "driver": "left",
        "drivers": "left",
    }
    patterns = [
        r"(left|right|wright|write|inside|inner|outside|outer|passengers?|drivers?)"
        r"(?: hand)?(?: side)? "
        r"(?:s[ch]+[ou]+e?l+[dt]?[aeo]r|soldier|breakdown lane|berm)",
        r"(?<!front )(?<!rear )(?<!back )(left|right)"
        r"(?: hand)? side(?! (?:front|rear|back|tire|of (?:the|my) car|is))",
        r"(?:(?:on|to) the|pulled (?:over|off)) (left|right)"
        r"(?! (?:lane|road|track|way|front|rear|back|tire))",
        r"(?:the|center) (median)",
    ]
    if allow_bare:
        patterns.append(
            rf"(?<!thats )(?<!all )(?<!is )(left|right|median|{'|'.join(side_aliases)})"
            r"(?! (?:lane|now|by|next|near|there|here|of|after|before|past))"
        )
    for match in phrase.find("|".join(patterns)):
        word = next(group for group in match.match.groups() if group)
        side = "left" if word == "median" else side_aliases.get(word, word)
        yield Mention("shoulder", side, match.start, match.stop)


def parse_ramp(phrase: Phrase, start: int, stop: int) -> str:
    """Return the kind of the ramp that the tokens from `start` up to `stop` name."""
    for text, on_cue, off_cue in (
        (phrase.slice_tokens(start, stop), "on|onramp|entrance|entry", "off|offramp|exit"),
        (phrase, "onto|(?:get|getting|merging) on|entering", "(?:get|getting|coming) off|exiting"),
    ):
        if text.has_match(on_cue) != text.has_match(off_cue):
            return "on-ramp" if text.has_match(on_cue) else "off-ramp"
    return "ramp"


def find_states(phrase: Phrase) -> Iterator[Mention]:
    # The "n" is that of "in": recognisers write "Nohio".
    for match in phrase.find(
        rf"(?P<capital>(?:washington )?(?:dc|d c))|(?:n(?=[aeiou]))??(?P<state>{STATE_NAMES})"
        r"(?: state)?"
    ):
        if phrase.matches_after(match.stop, "plates?|tags?|licen[sc]e"):
            continue
        if match["capital"].startswith("washington"):
            yield Mention("city", "Washington", match.start, match.stop)
        yield Mention("state", STATE_CODES.get(match["state"], "DC"), match.start, match.stop)


def parse_state_abbreviation(text: str) -> str | None:
    """Return the code for "V T", "Mass" or another prefix of exactly one state's name."""
    letters = text.replace(" ", "")
    if letters.upper() in STATES:
        return letters.upper()
    codes = {code for name, code in STATE_CODES.items() if name.startswith(letters)}
    return codes.pop() if len(codes) == 1 else None


def find_zip_codes(phrase: Phrase, *, allow_bare: bool) -> Iterator[Mention]:
    for match in phrase.find(r"(?P<cue>zip(?: code)?(?: is| of)? )?(?P<code>\d{5})(?: \d{4})?"):
        is_last = match.stop == len(phrase) and phrase.matches_before(match.start, STATE_NAMES)
        if match["cue"] or is_last or allow_bare:
            yield Mention("zip_code", match["code"], match.start, match.stop)
