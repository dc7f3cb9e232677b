"""Patterns for the requests that a caller can make during any form."""

from voice.spoken.repairs import is_denied
from voice.spoken.tokens import Phrase, TokenMatch

_PERSON = r"(?:human|person|operator|agent|representative|rep|dispatcher|supervisor|manager)"
INTENT_PATTERNS = {
    "repeat": (
        r"repeat|what(?:s| is| was) (?:my|the|that) (?:reference|confirmation)"
        r"|(?:say|read|tell me|run|go over)(?: \w+){0,4} again|come again|one more time|once more"
        r"|pardon|what was (?:that|the (?!last exit))\w*|say what"
        r"|what did you (?:just )?(?:say|ask)|(?:didnt|did not|couldnt|cant|cannot) (?:quite )?"
        r"(?:catch|hear|get that|understand)|^(?:sorry |im sorry |wait |uh |um )?"
        r"(?:what|(?<!uh )huh|whats that)$"
        r"|(?:youre|you are) (?:breaking|cutting) (?:up|out)|you (?:broke up|cut out)|missed that"
        r"|read (?:\w+ ){1,2}back|slower|slow down|^again(?: please)?$"
    ),
    "hold": (
        r"(?:hold|hang) on|hold please|please hold"
        r"|(?:one|just a|give me a|gimme a|wait a|give me one|just one|need a|half a) "
        r"(?:sec|second|moment|minute|min)|bear with me"
        r"|(?:let me|lemme|ill|i need to|i have to|gotta|im gonna) (?:go |just )?"
        r"(?:check|look|see|find|get (?:it|my|out)|grab|ask|think|walk)|^(?:wait ?)+$"
        r"|im (?:looking|checking)|stand by"
    ),
    "change": (
        r"change|update (?:my|the)|correct (?:my|the|something)|correction"
        r"|(?:gave|told) you the wrong|made a mistake|fix (?:my|the) (?:number|address)"
    ),
    "cancel": (
        r"cancel(?:l?ed|l?ing|lation)?|call (?:it|them) off|call off|forget it"
        r"|(?:dont|do not|wont|no longer) (?:need|want) it|^(?:\w+ )?never ?mind$"
    ),
    "person": (
        r"(?:talk|speak|talking|speaking|connect me|transfer me|put me through)(?: \w+)? "
        r"(?:to|with)(?: an?| the| your)?(?: real| live| actual)? "
        rf"(?:{_PERSON}|someone|somebody|people)"
        rf"|(?:real|live|actual) {_PERSON}|(?:get|give|want|need|put)(?: me)?"
        rf"(?: an?| the| your) {_PERSON}|operator|representative|human|supervisor|customer service"
        rf"|transfer me|^{_PERSON}(?: {_PERSON})*(?: please)?$"
        r"|(?:dont want|not|stop|tired of)(?: \w+){1,3} (?:a |this )?(?:robot|machine|computer|bot)"
    ),
    "automated": (
        r"(?:are you|is this|am i (?:talking|speaking) (?:to|with))(?: an?)?(?: real| live)? "
        r"(?:person|human|robot|bot|machine|computer|recording|ai|automated|real)"
    ),
    "goodbye": (
        r"bye|goodbye|good bye|buh bye|(?:thats|that is|thatll be|that will be|that would be) "
        r"(?:all|everything)(?! (?:right|correct|good|i (?:can|know|see)))|nothing else"
        r"|have a (?:good|nice|great) (?:day|night|one|evening)|see (?:you|ya)|take care"
        r"|good ?night|(?:gotta|have to|got to) go$"
    ),
    "cannot_say": (
        r"(?:dont|do not|wouldnt|didnt|never)(?: \w+){0,2} "
        r"(?:know|remember|recall|write|wrote|memorized?|notice|pay attention)|dunno"
        r"|no (?:idea|clue)|not (?:\w+ )?sure|(?:cant|cannot|can not|couldnt|unable to)(?: \w+)? "
        r"(?:see|read|tell|remember|recall|find|say|make (?:it )?out|get to it|check|look)"
        r"|(?:dont|do not) see|i (?:forget|forgot)(?! to)|beats me"
        r"|(?:rather|prefer) not|skip|(?:havent|not) (?:got )?(?:a clue|the faintest|memorized)"
        r"|too dark|(?:not|isnt) (?:visible|readable|in view)|not by heart|who knows"
    ),
}
EXPLICIT_PATTERNS = {
    "person": (
        r"(?:(?:talk|speak) (?:to|with)|(?:connect|transfer|put) me(?: through)? (?:to|with)"
        r"|(?:get|give) me|i (?:want|need))(?: an?| the| your)?(?: real| live| actual)* "
        rf"(?:{_PERSON}|human being)|(?:talk|speak) (?:to|with) (?:someone|somebody)|transfer me"
        rf"|^(?:(?:an?|real|live|please) )*(?:{_PERSON}|customer service)(?: {_PERSON})*"
    ),
}
"""A clause that ends with one of these asks for it in so many words."""
_CLAUSE_ENDING = r"(?: (?:please|now|right now|right away|instead|already|then|thanks))*"
UNAVAILABLE_PATTERN = (
    r"(?:dont|do not|doesnt|does not|didnt) (?:have|got|own|bring)(?! an? spare)"
    r"|(?:havent|aint) got|not a member|(?:there is|theres|has|have|got) no"
    r"|no (?:phone|number|membership)|phones? (?:is )?(?:dead|died|broken)|not my phone"
    r"|(?:at|left it) home|not (?:on|with) me"
)
"""Says that the caller does not have the number or name that was asked for."""

_QUESTION_ABOUT_AGENT = (
    r"are you(?: an?)?|is this(?: an?)?|youre not(?: an?)?"
    r"|am i (?:talking|speaking) (?:to|with)(?: an?)?|am i"
)


def is_match_denied(phrase: Phrase, match: TokenMatch) -> bool:
    """The "no" of "no cancel it" answers a question, and negates nothing."""
    follows_answer = match.start == 1 and phrase.get_text(0) == "no"
    return is_denied(phrase, match.start) and not follows_answer


def is_explicit_request(phrase: Phrase, pattern: str) -> bool:
    return any(
        phrase.has_pause_after(match.stop - 1)
        and not is_match_denied(phrase, match)
        and not phrase.matches_before(
            match.start, r"(?:if|whether|have to|will|should)(?: \w+){0,4}"
        )
        for match in phrase.find(f"(?:{pattern}){_CLAUSE_ENDING}")
    )


def is_intent_meant(intent: str, phrase: Phrase, match: TokenMatch) -> bool:
    if intent in ("person", "change", "cancel") and is_match_denied(phrase, match):
        return False
    is_description = phrase.matches_before(
        match.start, rf"{_QUESTION_ABOUT_AGENT}|my|was|were|im|just"
    )
    return not (intent == "person" and is_description)
