"""Convert spoken numbers to digits."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

from num2words import num2words
from text_to_num import alpha2digit

from voice.spoken.tokens import Phrase, Token, make_vocabulary, tokenise

DIGIT_HOMOPHONES = {
    "won": "1", "to": "2", "too": "2", "tree": "3", "free": "3", "for": "4", "fore": "4",
    "fife": "5", "sex": "6", "sicks": "6", "ate": "8", "nein": "9",
}  # fmt: skip
OH = make_vocabulary("oh o")

_RESPELLED = {"niner": "nine", "fourty": "forty", "ninty": "ninety", "nought": "zero"}
_NUMBER_WORDS = frozenset(
    word
    for number in (*range(1, 20), *range(20, 101, 10), 1000, 10**6)
    for form in ("cardinal", "ordinal")
    for word in num2words(number, to=form).split()
)
_SCALES = make_vocabulary("hundred thousand million")
_FOLDED = re.compile(r"[0-9]+(?:st|nd|rd|th)?")
_MAX_NUMBER_WORDS = 9
_DENOMINATORS = {"half": 2, "quarter": 4, "tenth": 10, "10th": 10}
# Sequences of group lengths that form one number: "two ninety-five", "fourteen oh five".
_GROUPINGS = re.compile(r"1{2,6}|1{1,2}2|21{1,2}|1?22|121{1,2}")


def fold_numbers(tokens: Sequence[Token]) -> list[Token]:
    """Replace each spelled number with one token of digits: "two ninety five" gives 2 and 95."""
    folded: list[Token] = []
    texts = [_RESPELLED.get(token.text, token.text) for token in tokens]
    index = 0
    while index < len(tokens):
        digits, stop = _parse_number_at(tokens, texts, index)
        folded.append(_merge_tokens(tokens[index:stop], digits) if digits else tokens[index])
        index = stop
    return folded


def fold_text(text: str) -> Phrase:
    return Phrase(fold_numbers(tokenise(text.split())))


def _parse_number_at(tokens: Sequence[Token], texts: list[str], start: int) -> tuple[str, int]:
    if texts[start] == "zero":
        return "0", start + 1
    is_decimal = start > 0 and texts[start - 1] == "point"
    words = texts[start : start + (1 if is_decimal else _MAX_NUMBER_WORDS)]
    if words[0] == "a" and words[1:] and words[1] in _SCALES:
        words[0] = "one"
    length = 0
    while length < len(words) and (
        words[length] in _NUMBER_WORDS or (words[length] == "and" and words[length - 1] in _SCALES)
    ):
        length += 1
        if tokens[start + length - 1].pause:
            break
    for size in range(length, 0, -1):
        digits = alpha2digit(" ".join(words[:size]), "en", 0)
        if _FOLDED.fullmatch(digits):
            return digits, start + size
    return "", start + 1


def _merge_tokens(tokens: Sequence[Token], text: str) -> Token:
    return replace(
        tokens[0],
        text=text,
        raw=" ".join(token.raw for token in tokens),
        last_word=tokens[-1].last_word,
        pause=tokens[-1].pause,
        is_guessed=any(token.is_guessed for token in tokens),
    )


def resolve_homophones(phrase: Phrase, *, cues: Container[str], closers: Container[str]) -> Phrase:
    """Read "for" as 4 where only a number fits: after a cue or a number, and before a closer."""
    tokens: list[Token] = []
    for index, token in enumerate(phrase.tokens):
        following = phrase.get_text(index + 1)
        closed = phrase.has_pause_after(index) or following in closers or following.isdigit()
        after_number = bool(tokens) and tokens[-1].is_number and not tokens[-1].pause
        if after_number and following.isdigit() and len(following) > 1:
            closed = False  # "exit 12 to 95"
        if is_tens_suffix(phrase, index):
            tokens[-1] = replace(tokens[-1], text=tokens[-1].text + "0", is_guessed=True)
            continue
        if (
            token.text in DIGIT_HOMOPHONES
            and closed
            and (after_number or phrase.get_text(index - 1) in cues)
        ):
            token = replace(token, text=DIGIT_HOMOPHONES[token.text], is_guessed=True)
            if after_number and re.fullmatch("[2-9]0", tokens[-1].text):
                tens = tokens.pop()
                token = _merge_tokens([tens, token], tens.text[0] + token.text)
        tokens.append(token)
    return Phrase(tokens)


def is_tens_suffix(phrase: Phrase, index: int) -> bool:
    """Return whether a "to" may be the "-ty" of "ninety": recognisers write "9 to 5" for 95."""
    return phrase.matches_before(index, "[2-9]") and phrase.matches_after(index, "to [1-9]")


def get_digit_readings(phrase: Phrase) -> list[Phrase]:
    """Return `phrase`, then each other way in which its numbers can be read as dictated digits."""
    readings = [phrase, _split_hundreds(phrase), _join_tens(phrase)]
    return list({reading.tokens: reading for reading in readings}.values())


def _split_hundreds(phrase: Phrase) -> Phrase:
    """Read "eight hundred five five five" as starting with 800, not 805."""
    return Phrase(
        replace(token, text=token.text[:-2] + "00" + token.text[-2:].lstrip("0"))
        if token.is_number and " hundred " in token.raw.lower() and " and " not in token.raw
        else token
        for token in phrase.tokens
    )


def _join_tens(phrase: Phrase) -> Phrase:
    """Read "60 1" and "6 to 1" as "sixty-one"."""
    tokens = list(phrase.tokens)
    for match in phrase.find(r"\d*[2-9]0(?= [1-9](?!\S))"):
        tokens[match.start] = replace(tokens[match.start], text=match[0][:-1], is_guessed=True)
    suffixes = [index for index in range(len(phrase)) if is_tens_suffix(phrase, index)]
    for index in suffixes:
        tokens[index - 1] = replace(tokens[index - 1], is_guessed=True)
    return Phrase(token for index, token in enumerate(tokens) if index not in suffixes)


def join_numbers(phrase: Phrase, *, units: Container[str] = ()) -> Phrase:
    """Join groups into the number they name: 2 95 is 295, and 12 point 4 is 12.4.

    A group directly before one of the `units` is not joined: "ninety five two miles".
    """
    joined: list[Token] = []
    index = 0
    while index < len(phrase):
        token, stop = phrase.tokens[index], index + 1
        if token.is_number:
            digits, stop = _read_integer(phrase, index, units)
            if phrase.get_text(stop) in ("point", "dot") and (
                decimals := _read_decimals(phrase, stop + 1)
            ):
                digits, stop = f"{digits}.{''.join(decimals)}", stop + 1 + len(decimals)
            elif fraction := _read_fraction(phrase, stop):
                digits, stop = f"{int(digits) + fraction:.2f}".rstrip("0"), stop + 3
            else:
                stop += _count_restated_tokens(phrase, stop, digits)
            token = _merge_tokens(phrase.tokens[index:stop], digits)
        joined.append(token)
        index = stop
    return Phrase(joined)


def _read_fraction(phrase: Phrase, start: int) -> float | None:
    """Read three tokens such as "and a half" or "and 4 tenths"."""
    denominator = _DENOMINATORS.get(phrase.get_text(start + 2).removesuffix("s"))
    if denominator is None or not phrase.matches_after(start, "and [a1-9]"):
        return None
    numerator = int(phrase.get_text(start + 1).replace("a", "1"))
    return numerator / denominator if numerator < denominator else None


def _read_groups(phrase: Phrase, start: int, units: Container[str]) -> list[str]:
    groups: list[str] = []
    for index in range(start, min(start + 6, len(phrase))):
        token = phrase.tokens[index]
        digits = "0" if token.text in OH else token.text if token.is_number else ""
        if not digits or (groups and phrase.get_text(index + 1) in units):
            break
        if groups and phrase.has_pause_after(index - 1):
            dictated = len(digits) == len(groups[-1]) == 1
            if not dictated or (token.text in OH and not phrase.get_text(index + 1).isdigit()):
                break
        if token.text in OH and phrase.matches_after(index + 1, "no|wait|sorry|my|god|and|i|its"):
            break
        groups.append(digits)
    return groups


def _read_decimals(phrase: Phrase, start: int) -> list[str]:
    groups = _read_groups(phrase, start, ())
    closed = (count for count in range(1, len(groups)) if phrase.has_pause_after(start + count - 1))
    return groups[: next(closed, None)]


def _read_integer(phrase: Phrase, start: int, units: Container[str]) -> tuple[str, int]:
    groups = _read_groups(phrase, start, units)
    if len(groups) == 3 and groups[0] == "".join(groups[1:]):
        return groups[0], start + 1
    # "Road 6. Six." repeats its number, which a recogniser would otherwise write in one form.
    if len(groups) == 2 and groups[0] == groups[1]:
        first, second = phrase.tokens[start : start + 2]
        if first.pause and (first.raw.isdigit() != second.raw.isdigit() or first.pause == "."):
            return groups[0], start + 2
    while len(groups) > 1 and not _GROUPINGS.fullmatch("".join(str(len(g)) for g in groups)):
        groups.pop()
    if split := re.fullmatch(r"((?:\d )?[2-9])0 ([1-9])", " ".join(groups)):
        # "Sixty-one" is sometimes written as "60 1".
        return split[1].replace(" ", "") + split[2], start + len(groups)
    return "".join(groups), start + len(groups)


def _count_restated_tokens(phrase: Phrase, start: int, digits: str) -> int:
    """Count the tokens that restate `digits` one by one: "fifty, that's five zero"."""
    prefix_length = (
        1 if phrase.get_text(start) == "thats" else 2 if phrase.matches_after(start, "as in") else 0
    )
    restated = _read_groups(phrase, start + prefix_length, ())
    return prefix_length + len(restated) if len(restated) > 1 and "".join(restated) == digits else 0


def get_confusable_number(digits: str) -> str | None:
    """Return the number that `digits` is often misheard as: 50 for 15, 215 for 250."""
    head, tail = digits[:-2], digits[-2:]
    if re.fullmatch("1[3-9]", tail):
        return f"{head}{tail[1]}0"
    if re.fullmatch("[3-9]0", tail):
        return f"{head}1{tail[0]}"
    return None


def could_be_teen_or_ten(token: Token) -> bool:
    """Return whether `token` has a confusable number and was not said digit by digit."""
    grouped = re.search(r"(?i)(?:teen|ty|\d\d)$", token.raw)
    return grouped is not None and get_confusable_number(token.text) is not None
