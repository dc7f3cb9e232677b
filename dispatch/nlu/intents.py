"""Selects a turn's requests and questions from the model's acts."""

from dispatch.nlu.model.labels import QUESTIONS, REQUESTS
from voice.forms import intents
from voice.forms.parse_input import ParseInput
from voice.forms.parser import is_bare_refusal
from voice.spoken.tokens import Phrase

_LOW_THRESHOLD_ACTS = (
    "person",
    "cancel",
    "existing_request",
    "other_business",
    "unsupported_vehicle",
)
"""Each leads only to a question, so it counts from `_MIN_PROBABILITY` instead of 0.5."""
_MIN_PROBABILITY = 0.3
_PLAIN_MISDIAL = r"i (?:must have )?(?:mis ?dial+ed|dial+ed (?:the )?wrong)"
_MISDIAL = (
    r"(?:dial+ed|called|have|got)(?: you| the)? (?:wrong(?: number)?|by (?:mistake|accident))"
    r"|mis ?dial+(?:ed)?|(?:butt|pocket) dial+(?:ed)?(?: you)?"
)
_CLARIFICATION = (
    r"why(?: \w+){1,3} (?:need|want|ask|asking)|what do you mean|do you (?:really )?need (?:the|my)"
    r"|what(?:s| is) an? (?:mile marker|cross street|shoulder|flatbed)|whats (?:that|it) for"
)
EXPLICIT_PATTERNS = {
    **intents.EXPLICIT_PATTERNS,
    "wrong_number": rf"{_MISDIAL}|wrong number(?: sorry| bye)*",
    "other_language": (
        r"(?:hablas?n?|hablo|speak|en|in) (?:espanol|spanish)|^(?:espanol|spanish)(?: por favor)?"
        r"|no hablo (?:mucho )?ingles|(?:dont|do not|cant|no) speak(?: \w+)? english|no english"
        r"|(?:need|want|get me)(?: an?)?(?: \w+)? (?:interpreter|translator)"
    ),
}


def find_intents(phrase: Phrase, turn: ParseInput) -> set[str]:
    context = turn.context
    found = {act for act in (*REQUESTS, *QUESTIONS) if turn.reading.has_act(act)}
    found |= {
        act for act in _LOW_THRESHOLD_ACTS if turn.reading.get_probability(act) >= _MIN_PROBABILITY
    }
    if any(not intents.is_match_denied(phrase, match) for match in phrase.find(_PLAIN_MISDIAL)):
        found.add("wrong_number")
    if turn.reading.find_slots("question", role=None) and not found:
        found.add("question")
    if found & {"question", "repeat"} and phrase.has_match(_CLARIFICATION):
        found = found - {"question"} | {"clarify"}
    # The model's vocabulary has no other script.
    if sum(not token.text.isascii() for token in phrase.tokens) * 2 > len(phrase):
        found.add("other_language")
    # Once a number has been given, a bare "wrong number" is about that one.
    has_number = "callback" in context.known and context.asked != "safety"
    if has_number and not phrase.has_match(r"dial+\w*|mis ?dial+\w*|called|meant"):
        found.discard("wrong_number")
    if turn.named_field and turn.phrase.has_match("wrong|incorrect") and not context.reading_back:
        found.add("change")
    can_decline = context.asked in ("callback", "plate", "name", "member_number", "reference")
    if can_decline and not (context.reading_back or context.part) and is_bare_refusal(phrase):
        found.add("cannot_say")
    return found - {"cannot_say"} if "hold" in found else found
