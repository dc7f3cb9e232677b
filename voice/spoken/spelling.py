"""Read dictated letters and digits: spelling alphabets, "double five", "B as in boy"."""

from dataclasses import dataclass, replace
from typing import Literal

from rapidfuzz import fuzz, process

from voice.spoken.numbers import DIGIT_HOMOPHONES, OH, could_be_teen_or_ten
from voice.spoken.tokens import MASK, Phrase, Token, make_vocabulary
from voice.spoken.words import FILLERS, STOP_WORDS

NATO = {
    word[0].upper(): word
    for word in make_vocabulary("""
    alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november oscar
    papa quebec romeo sierra tango uniform victor whiskey x-ray yankee zulu
    """)
}
SPELLING_WORDS = tuple(sorted(map(str.capitalize, NATO.values())))
SPELLING_ALPHABET_PROMPT = f"{' '.join(SPELLING_WORDS)}."
_LETTER_WORDS = frozenset(NATO.values()) | make_vocabulary("""
    alfa poppa mic charley julia juliett juliette whisky xray fox adam apple able baker boy
    charles cat david dog edward easy frank george henry ida john king lincoln larry mary nora nancy
    ocean paul peter queen robert roger sam sugar tom thomas union william young yellow zebra
    """)
_LETTER_NAMES = {
    "ay": "A", "bee": "B", "cee": "C", "sea": "C", "dee": "D", "ee": "E", "ef": "F", "eff": "F",
    "gee": "G", "aitch": "H", "eye": "I", "jay": "J", "kay": "K", "el": "L", "ell": "L", "em": "M",
    "en": "N", "pee": "P", "pea": "P", "cue": "Q", "queue": "Q", "ar": "R", "ess": "S", "tee": "T",
    "tea": "T", "vee": "V", "ex": "X", "zee": "Z", "zed": "Z",
}  # fmt: skip
_LETTER_HOMOPHONES = {"be": "B", "see": "C", "are": "R", "you": "U", "why": "Y"}
_REPEATS = {"double": 2, "triple": 3, "treble": 3, "tribal": 3, "tripple": 3, "quadruple": 4}
_PLURALS = {
    "zeros": "0", "zeroes": "0", "ohs": "0", "ones": "1", "twos": "2", "threes": "3", "fours": "4",
    "fives": "5", "sixes": "6", "sevens": "7", "eights": "8", "nines": "9",
}  # fmt: skip
_LABELS = make_vocabulary(
    "dash hyphen space dot tag tags plate car code area cell line new old big red"
)
_SCALES = ("hundred", "thousand")
_SOUND_ALIKE = ("BCDEGPTVZ", "MN", "FSX", "AJK", "IY", "QU")


@dataclass(frozen=True, slots=True)
class Symbol:
    """A group of characters dictated as one unit, over the tokens from `start` up to `stop`."""

    text: str
    start: int
    stop: int
    kind: Literal["plain", "spelled", "oh", "teen_or_ten"] = "plain"
    """"spelled" came with a spelling word; "oh" could be the letter or a zero."""
    is_guessed: bool = False
    is_ambiguous: bool = False
    """It is also an ordinary word, so it counts only next to other symbols."""


def sound_alike(first: str, second: str) -> bool:
    return any(first in group and second in group for group in (*_SOUND_ALIKE, "A8H", "O0", "59"))


def is_easily_misheard(letter: str) -> bool:
    return any(letter in group for group in _SOUND_ALIKE[:3])


def read_symbols(phrase: Phrase, *, letters: bool) -> list[Symbol]:
    """Return every dictated symbol in `phrase`, whose numbers must have been folded."""
    symbols: list[Symbol] = []
    index = 0
    while index < len(phrase):
        symbol = _read_symbol(phrase, index, letters)
        index = symbol.stop if symbol else index + 1
        if symbol:
            symbols.append(symbol)
    return _drop_isolated_ambiguous_symbols(phrase, symbols)


def _read_symbol(phrase: Phrase, index: int, letters: bool) -> Symbol | None:
    token, following = phrase.tokens[index], phrase.get_text(index + 1)
    if token.text in _REPEATS and following:
        if letters and token.text == "double" and following in ("you", "u"):
            return Symbol("W", index, index + 2, is_guessed=following == "u")
        if following not in _REPEATS and (inner := _read_symbol(phrase, index + 1, letters)):
            text = inner.text[0] * _REPEATS[token.text] + inner.text[1:]
            return replace(inner, text=text, start=index, is_ambiguous=False)
    if following in _PLURALS and token.text in ("2", "3", "4"):
        return Symbol(_PLURALS[following] * int(token.text), index, index + 2)
    if token.is_number and following in ("100", "1000") and phrase.tokens[index + 1].raw in _SCALES:
        return Symbol(token.text + following[1:], index, index + 2)
    if letters and (spelled := _read_spelled_letter(phrase, index)):
        return spelled
    if token.text.replace(".", "").isdigit() and token.text.isascii():
        return _read_digits(phrase, index)
    if token.text in OH:
        if not letters:
            return Symbol("0", index, index + 1, is_ambiguous=not token.is_attached)
        written = token.text == "o" and (token.is_attached or _is_attached_to_next(phrase, index))
        return Symbol("O", index, index + 1, "oh", is_ambiguous=token.text == "oh" and not written)
    if token.text in DIGIT_HOMOPHONES and not (letters and _is_uppercase(phrase, index)):
        return Symbol(
            DIGIT_HOMOPHONES[token.text], index, index + 1, is_guessed=True, is_ambiguous=True
        )
    return _read_letters(phrase, index) if letters else None


def _read_digits(phrase: Phrase, index: int) -> Symbol | None:
    token = phrase.tokens[index]
    is_quantity = phrase.matches_after(
        index + 1, r"sec|seconds?|2nd|minutes?|moment|more|miles?|times"
    )
    is_pronoun = token.raw.lower() == "one" and phrase.matches_before(
        index, r"this|that|the|which|other|new|wrong|right|different|another|last|same|good|best"
    )
    if (is_quantity and not token.pause and len(token.text) < 3) or is_pronoun:
        return None
    grouped = len(token.text) == 2 and could_be_teen_or_ten(token)
    kind: Literal["plain", "teen_or_ten"] = "teen_or_ten" if grouped else "plain"
    return Symbol(token.text.replace(".", ""), index, index + 1, kind, token.is_guessed)


def _read_spelled_letter(phrase: Phrase, index: int) -> Symbol | None:
    text = phrase.get_text(index)
    if phrase.matches_after(index, "(?:letter|capital) (?:[a-z]|oh)(?! as in)"):
        return Symbol(phrase.get_text(index + 1)[0].upper(), index, index + 2, "spelled")
    if text == "x" and phrase.get_text(index + 1) in ("ray", "rays"):
        return Symbol("X", index, index + 2, "spelled")
    link_length = 2 if phrase.matches_after(index + 1, "as in|is in|like in|as and") else 0
    has_loose_link = not link_length and phrase.get_text(index + 1) in (
        "for",
        "like",
        "as",
        "isn",
        "asin",
    )
    link_length += bool(link_length) and phrase.get_text(index + 1 + link_length) in FILLERS
    example = phrase.get_text(index + 1 + (link_length or 1))
    if (
        (link_length or has_loose_link)
        and example.isalpha()
        and (len(example) > 2 or example == "x")
    ):
        transcribed = _LETTER_NAMES.get(text) or _LETTER_HOMOPHONES.get(text) or text.upper()
        letter = example[0].upper()
        stop = index + 2 + (link_length or 1)
        stop += example == "x" and phrase.get_text(stop) == "ray"
        is_consistent = transcribed == letter or (text == "oh" and letter == "O")
        is_trusted = (
            link_length and phrase.get_text(index + 1) != "is" and len(text) <= 3 and text.isalpha()
        )
        if (
            len(transcribed) > 1
            and text.isalpha()
            and link_length
            and transcribed[-1] == letter
            and text != "oh"
        ):
            return Symbol(transcribed, index, stop)  # "KB as in boy"
        if is_consistent or is_trusted:
            return Symbol(letter, index, stop, "spelled", is_guessed=not is_consistent)
    if text.removesuffix("s") in NATO.values() and text not in _LETTER_WORDS:
        return Symbol(
            text[0].upper(), index, index + 1, "spelled", is_guessed=True, is_ambiguous=True
        )
    if text in _LETTER_WORDS and not _is_uppercase(phrase, index):
        return Symbol(
            text[0].upper(), index, index + 1, "spelled", is_ambiguous=text not in NATO.values()
        )
    return None


def _read_letters(phrase: Phrase, index: int) -> Symbol | None:
    token = phrase.tokens[index]
    text = token.text
    if text == MASK or not (text.isascii() and text.isalpha()) or "'" in token.raw:
        return None
    written = Symbol(text.upper(), index, index + 1)
    is_attached = _is_attached_to_digits(phrase, index)
    if len(text) == 1:
        if (
            is_attached
            or text not in "ai"
            or _is_attached_to_next(phrase, index)
            or token.is_attached
        ):
            return written
        return None if _is_article(phrase, index) else replace(written, is_ambiguous=True)
    if len(text) <= 8 and text not in ("ok", "id") and _is_uppercase(phrase, index):
        return replace(written, is_ambiguous=text in STOP_WORDS and not is_attached)
    if text in _LETTER_NAMES:
        return Symbol(
            _LETTER_NAMES[text], index, index + 1, is_guessed=True, is_ambiguous=text == "gee"
        )
    if text in _LETTER_HOMOPHONES and not phrase.matches_before(
        index, "thank|me|should|would|to|lets|i"
    ):
        return Symbol(
            _LETTER_HOMOPHONES[text], index, index + 1, is_guessed=True, is_ambiguous=True
        )
    if text == "and":
        between_letters = all(_is_written_letters(phrase, index + side) for side in (-1, 1))
        if between_letters and not phrase.has_pause_after(index - 1):
            return Symbol("N", index, index + 1, is_guessed=True, is_ambiguous=True)
    if text in STOP_WORDS or text in _LABELS or text == "mmhmm":
        return None
    if is_attached and len(text) <= 7:
        return written
    if any(phrase.get_text(index + side) in _LETTER_WORDS for side in (-2, -1, 1, 2)) and (
        token.is_capitalised
        or process.extractOne(text, _LETTER_WORDS, scorer=fuzz.ratio, score_cutoff=66)
    ):
        closest = process.extractOne(text, list(NATO.values()), scorer=fuzz.ratio, score_cutoff=75)
        intended = closest[0] if closest else text  # "Sulu" among spelling words is a Z
        return Symbol(intended[0].upper(), index, index + 1, is_guessed=True, is_ambiguous=True)
    if len(text) <= 3 or (len(text) == 4 and not set(text) & set("aeiouy")):
        return replace(written, is_guessed=True, is_ambiguous=True)
    return None


def _is_article(phrase: Phrase, index: int) -> bool:
    token, following = phrase.tokens[index], phrase.get_text(index + 1)
    if token.raw != "a" or token.pause:
        return False
    is_spelling = len(following) == 1 and phrase.tokens[index + 1].raw.islower()
    if phrase.matches_before(index, "should be|with|not|to|[a-z] is"):
        return True
    return not is_spelling and phrase.matches_before(
        index, r"its|is|was|be|thats|with|in|not|to|of|then|and|theres|said|like|got|have"
    )


def _is_uppercase(phrase: Phrase, index: int) -> bool:
    raw = phrase.tokens[index].raw
    return len(raw) > 1 and raw.isupper()


def _is_written_letters(phrase: Phrase, index: int) -> bool:
    text = phrase.get_text(index)
    short = text.isalpha() and len(text) <= 2 and text not in STOP_WORDS
    return short or (0 <= index < len(phrase) and phrase.tokens[index].raw.isupper())


def _is_attached_to_next(phrase: Phrase, index: int) -> bool:
    return index + 1 < len(phrase) and phrase.tokens[index + 1].is_attached


def _is_attached_to_digits(phrase: Phrase, index: int) -> bool:
    def has_raw_digits(token: Token) -> bool:
        return token.raw.isdigit()

    return (
        phrase.tokens[index].is_attached and index > 0 and has_raw_digits(phrase.tokens[index - 1])
    ) or (_is_attached_to_next(phrase, index) and has_raw_digits(phrase.tokens[index + 1]))


def _drop_isolated_ambiguous_symbols(phrase: Phrase, symbols: list[Symbol]) -> list[Symbol]:
    """Keep an ambiguous symbol only if it is part of a dictation, not of the sentence."""
    chains: list[list[Symbol]] = []
    for symbol in symbols:
        gap = range(chains[-1][-1].stop, symbol.start) if chains else None
        if gap is not None and all(
            phrase.get_text(i) in FILLERS or phrase.get_text(i) == "dash" for i in gap
        ):
            chains[-1].append(symbol)
        else:
            chains.append([symbol])
    kept: list[Symbol] = []
    for chain in chains:
        while chain and chain[-1].is_ambiguous and _opens_sentence(phrase, chain[-1]):
            chain.pop()
        while chain and chain[0].is_ambiguous and _is_preamble(phrase, chain[0]):
            chain.pop(0)
        spelled = sum(symbol.kind == "spelled" for symbol in chain)
        is_lone_capital = (
            len(chain) == 1
            and chain[0].text in "AI"
            and phrase.tokens[chain[0].start].is_capitalised
        )
        if spelled > 1 or is_lone_capital or not all(symbol.is_ambiguous for symbol in chain):
            kept += chain
    return kept


def _opens_sentence(phrase: Phrase, symbol: Symbol) -> bool:
    if phrase.get_text(symbol.start) in ("oh", "too") and phrase.has_pause_after(symbol.start - 1):
        return symbol.stop < len(phrase)
    is_stop_word = phrase.get_text(symbol.start) in STOP_WORDS
    return (
        is_stop_word
        and not phrase.has_pause_after(symbol.stop - 1)
        and phrase.get_text(symbol.stop) != "not"
    )


def _is_preamble(phrase: Phrase, symbol: Symbol) -> bool:
    token = phrase.tokens[symbol.start]
    if token.text == "oh":
        written = symbol.stop + 1 < len(phrase) and phrase.tokens[symbol.stop + 1].is_attached
        following = phrase.get_text(symbol.stop)
        return bool(token.pause) and (written or following in FILLERS or len(following) > 2)
    if token.text in ("to", "for", "be", "are", "you", "see"):
        return not phrase.has_pause_after(symbol.start - 1) and not phrase.matches_before(
            symbol.start, "its|is"
        )
    return False
