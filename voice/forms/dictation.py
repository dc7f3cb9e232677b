"""Finds a field's dictated code in a turn, and the doubts about it."""

from collections.abc import Iterator

from voice.forms.parse_input import ParseInput
from voice.forms.parse_result import Doubt
from voice.spoken.dictation import CodeFormat, Dictation, mask_position_references, parse_dictation
from voice.spoken.spelling import Symbol, is_easily_misheard, read_symbols
from voice.spoken.tokens import MASK, Phrase, make_vocabulary
from voice.spoken.words import FILLERS

_MAX_CUED_TOKENS = 60
_CARRIER_WORDS = FILLERS | make_vocabulary("""
    is its it was be would will should thats that reads says at on to a an the and then dash number
    numbers no not sorry wait i mean meant actually make rather oops like think okay ok so oh yeah
    let me see area code last 1st ends starts with in digit digits letter letters instead of wrong
    are uh yes here again
    """)
_ADDENDUM_WORDS = {MASK, *make_vocabulary("nope end theres forgot missed you plus said final")}
_NEXT_FACT = r"(?:and )?(?:(?:its|it is) an? (?:19|20) ?\d\d [a-z]{3,}|on|at)"


def find_symbols(phrase: Phrase, *, letters: bool) -> list[Symbol]:
    return read_symbols(mask_position_references(phrase), letters=letters)


def find_cued_dictation(
    phrase: Phrase, cue: str, *, letters: bool, skip_pattern: str = ""
) -> tuple[Phrase, range] | None:
    """Return the dictation after a `cue` such as "my plate is", and the cue's word indexes.

    Words that match `skip_pattern` may stand between the two.
    """
    skipped = "|".join(filter(None, (skip_pattern, r"last \d|1st \d")))
    for match in phrase.find(cue):
        rest = phrase.slice_tokens(match.stop, match.stop + _MAX_CUED_TOKENS)
        symbols = find_symbols(rest, letters=letters)
        spans = [(symbol.start, symbol.stop) for symbol in symbols]
        spans += [(other.start, other.stop) for other in rest.find(skipped)]
        indexes = {index for start, stop in spans for index in range(start, stop)}
        stop = 0
        while stop < len(rest) and (stop in indexes or rest.get_text(stop) in _CARRIER_WORDS):
            stop += 1
            if stop - 1 in indexes and rest.matches_after(stop, _NEXT_FACT):
                break
        if symbols and symbols[0].start < stop:
            return rest.slice_tokens(0, stop), phrase.get_word_indexes(match.start, match.stop)
    return None


def parse_field_dictation(
    turn: ParseInput,
    field: str,
    phrase: Phrase,
    code_format: CodeFormat,
    *,
    letters: bool,
    is_cued: bool,
) -> Dictation | None:
    """Return the field's code after this turn, or None if `phrase` is not about it."""
    known = turn.get_known_text(field).removeprefix("+1")
    symbols = find_symbols(phrase, letters=letters)
    if not symbols:
        return None
    spoken = "".join(symbol.text for symbol in symbols)
    is_asked, is_correcting = turn.is_asked(field), turn.is_correcting(field)
    is_bare = _is_only_dictation(phrase, symbols)
    continues = field == turn.context.recent and is_bare
    if known and (is_asked or continues) and len(known + spoken) <= code_format.max_length:
        was_omitted = phrase.has_match("(?:at|on) the end|forgot|missed|plus|after that|^and")
        is_late = continues and len(spoken) <= 2
        if was_omitted or (is_late and not phrase.has_match("no|not|nope|last|1st|sorry|yes|yeah")):
            return Dictation(known + spoken, tuple(symbols))
    if not (is_asked or is_cued):
        # With no objection, a few digits after a whole number begin the next answer: "429 ..."
        is_fragment = len(spoken) < code_format.max_length <= len(known)
        is_expected = is_correcting or (
            continues and code_format.groups and known and not is_fragment
        )
        if not (is_expected and (turn.named_field == field or is_bare)):
            return None
    whole_length = (
        code_format.min_complete_length if is_cued and not is_asked else code_format.max_length
    )
    is_whole = len(known) >= whole_length
    return parse_dictation(
        phrase, symbols, code_format, known_code=known, correcting=is_correcting or is_whole
    )


def find_dictation_doubts(dictation: Dictation) -> Iterator[Doubt]:
    if dictation.is_self_corrected:
        yield "self_corrected"
    for symbol in dictation.symbols:
        if symbol.is_guessed:
            yield "guessed_word"
        if symbol.kind == "teen_or_ten":
            yield "teen_or_ten"
        if symbol.kind != "spelled":
            if "O" in symbol.text and "O" in dictation.text:
                yield "letter_or_zero"
            if any(is_easily_misheard(letter) for letter in symbol.text):
                yield "similar_letters"


def _is_only_dictation(phrase: Phrase, symbols: list[Symbol]) -> bool:
    rest = phrase.mask((symbol.start, symbol.stop) for symbol in symbols)
    return all(t.text in _CARRIER_WORDS or t.text in _ADDENDUM_WORDS for t in rest.tokens)
