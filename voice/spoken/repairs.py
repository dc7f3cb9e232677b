"""Patterns for self-corrections, negations and hedges. Every correction cue is defined here."""

from voice.spoken.tokens import Phrase

REPAIR_INTERJECTION = r"no|nope|sorry|wait|oops|actually"
_RESTATEMENT = r"i meant?|make that"
_AMBIGUOUS_RESTATEMENT = r"make it|correction"
_HOLD_REQUEST = r"hold on|hang on"
_SCRATCH = r"scratch that"

REPAIR = (
    rf"{REPAIR_INTERJECTION}|{_RESTATEMENT}|{_AMBIGUOUS_RESTATEMENT}|{_SCRATCH}|rather|my bad"
    r"|my mistake|excuse me|wrong|should be|i said|instead|i misspoke"
)
"""Within an answer, signals that the following words replace earlier ones."""

RETRACTION = rf"never ?mind|{_SCRATCH}|(?:cancel|forget|undo|ignore|dont do) (?:that|it)|scratch it"
"""Withdraws a request."""

UNAMBIGUOUS_CUE = (
    rf"{RETRACTION}|no wait|wait no|{_RESTATEMENT}|(?:change|switch) (?:that|it) to|or rather"
)
"""Signals a correction wherever it occurs in a sentence."""

CORRECTION_CUE = (
    rf"{UNAMBIGUOUS_CUE}|{REPAIR_INTERJECTION}|{_HOLD_REQUEST}|{_AMBIGUOUS_RESTATEMENT}"
)
"""Also has cues that depend on their position: "no more than", "make it there by six"."""

RESTART = rf"start (?:over|again)|again|from the (?:top|beginning|start)|{_SCRATCH}|whole thing"
"""Discards a dictation so far."""

REPLACE_VERB = r"change|replace|swap"
REPLACEMENT_LINK = (
    r"(?:should (?:be|have been)|is (?:actually|really|supposed to be)|needs to be)(?: an?)?"
)
"""Stands between a wrong value and the right one."""

OMISSION = r"missed|forgot|left (?:off|out)|missing|add"
"""Marks a fragment as an insertion, not a replacement."""

INTERRUPTION = rf"actually|wait|{_HOLD_REQUEST}|stop"
"""Signals that a correction may follow."""

ERROR_REPORT = (
    r"wrong|incorrect|mistake|misheard|i didnt say|(?:mixed|messed) (?:\w+ )?up|backwards|flipped"
    r"|swapped|reversed|transposed|switched|(?:to|please) (?:correct|change|fix)"
)
"""States that a value is wrong."""

EXPLICIT_OBJECTION = r"that(?:s| is| was) (?:wrong|incorrect|not it)|not (?:right|correct)|no no no"
"""Rejects what was just said. Unlike a bare "no", it cannot answer the next question."""

FIELD_OBJECTION = (
    r"wrong(?! with)|incorrect|(?:not|isnt) (?:right|correct|my|the)|change|update"
    r"|correct (?:my|the)|fix|different|another number|mistake|messed|moved|is off|should|redo"
    r"|(?:no|actually|sorry|wait)(?: its)? (?:the|my)"
)
"""Marks a field that is named in the same turn as wrong."""

PARTIAL_CORRECTION = r"last|first|not|instead|should|ends?"
"""Signals that only part of a value is being replaced."""

HEDGE = (
    r"i think|i guess|i believe|i suppose|i assume|maybe|probably|possibly|perhaps|might be"
    r"|could be|(?:not|pretty|fairly|almost) (?:\w+ )?(?:sure|certain|positive)|or something|or \d+"
    r"|something like|or so|sort of|kind of|kinda|more or less|if i remember|ish"
)

_REJECTION = (
    r"(?:not|isnt|wasnt|aint|instead of|rather than|you said|you have|you had|you got|never said"
    r"|didnt say|no longer)(?: (?:on|at|in|near|by|a|an|the|going|heading|headed))*"
)
_NEGATION_WORD = (
    r"no|not|never|nobody|nobodys|noone|none|nothing|nothings|without|neither|nor|dont|doesnt"
    r"|didnt|isnt|arent|wasnt|werent|aint|havent|hasnt"
)
# Only these may separate a negation from its target, so "no there's smoke" negates nothing.
_NEGATION_GAP = (
    r"a|an|the|any|one|ones|body|anyone|anybody|anyones|anybodys|anything|of|us|them|is|are|was"
    r"|us were|been|being|be|got|get|gotten|have|has|had|see|seen|smell|seem|seems|look|looks|like"
    r"|to"
    r"|need|needs|want|really|even|actually|at|all|on|in|out|else|here|sign|signs|visible|other"
    r"|think|believe|think its|think theres|think im|think were|think i|think we|it|my|for|call"
)
_NEGATION = rf"(?:{_NEGATION_WORD})(?: (?:{_NEGATION_GAP}))*(?:(?: \w+){{1,2}} n?or(?: an?y?)?)?"
_NO_AS_ANSWER = r"no(?= (?!(?:one|ones|body|signs?|visible|other|need for|need to|\w+ n?or)(?!\S)))"
_MAX_NEGATION_TOKENS = 8


def is_rejected(phrase: Phrase, index: int) -> bool:
    """Return whether the value at token `index` is named as the wrong one: "not fifteen"."""
    return phrase.matches_before(index, _REJECTION) and not (
        phrase.has_pause_after(index - 1) and phrase.matches_before(index, "not|isnt|wasnt|aint")
    )


def is_denied(phrase: Phrase, index: int) -> bool:
    """Return whether token `index` is negated: "nobody is hurt", "no smoke or fire"."""
    start = index
    while index - start < _MAX_NEGATION_TOKENS and not phrase.has_pause_after(start - 1):
        start -= 1
    prefix = phrase.slice_tokens(start, index).mask_matches(_NO_AS_ANSWER)
    return prefix.matches_before(len(prefix), _NEGATION)


def has_repair_between(phrase: Phrase, start: int, stop: int) -> bool:
    return start < stop and phrase.slice_tokens(start, stop).has_match(REPAIR)


def is_hedged(phrase: Phrase, words: range) -> bool:
    """Return whether a hedge occurs within or near the word indexes `words`."""
    window = range(words.start - 4, words.stop + 3)
    return any(phrase.tokens[match.start].first_word in window for match in phrase.find(HEDGE))
