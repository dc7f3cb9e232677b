"""The review: a likely error is stated, and the caller must choose to keep it or to change it.

It follows the last recheck. A yes does not answer it, and keeping a value only permits its
read-back.
"""

from dataclasses import replace

from voice.forms import prompts
from voice.forms.attempts import count_failure
from voice.forms.parse_result import ParseResult
from voice.forms.state import DialogueState
from voice.hearing import Utterance
from voice.spoken.tokens import Phrase, tokenise

_OPENING = (
    r"(?:(?:um|uh|oh|well|okay|yes|yeah|yep|no|nope|just|please|lets|you can|you should"
    r"|(?:thats|its) (?:right|correct|fine|good|wrong)) )*"
)
_CLOSING = r"(?: (?:it|that|this|one|as it is|as is|please|thanks|thank you))*"
_AGREEMENT = r"(?: (?:thats|its|that is|it is) (?:right|correct|fine|good|it|my \w+))?"
_KEEP = r"keep|leave|(?:dont|do not) change|no changes?(?: needed)?|(?:the )?first"
_CHANGE = r"change|fix|(?:dont|do not) keep|(?:the )?second"


def apply_review_parser(
    state: DialogueState, utterance: Utterance, result: ParseResult
) -> ParseResult:
    """Return `result`, with the turn parsed as the answer to the current review, if any."""
    if state.question.kind != "review":
        return result
    phrase = Phrase(tokenise([word.text for word in utterance.words]))
    choice = ParseResult(reading=result.reading, context=result.context)
    if phrase.matches_whole(f"{_OPENING}(?:{_KEEP}){_CLOSING}{_AGREEMENT}{_CLOSING}"):
        return replace(choice, answer="yes", cues=frozenset({"keep"}))
    if phrase.matches_whole(f"{_OPENING}(?:{_CHANGE}){_CLOSING}"):
        return replace(choice, answer="no")
    if phrase.has_match(f"^{_OPENING}(?:{_CHANGE})") and not result.danger:
        return replace(result, answer="no", intents=result.intents - {"change"})
    return result


def repeat_review(state: DialogueState, name: str) -> None:
    """Handle a turn that chose neither. Only the first such turn costs no attempt."""
    question = state.question
    if question.method == "keypad":
        count_failure(state, name)
    if (entry := state.gate.get_entry(name)) is None or entry.state == "unknown":
        state.response.add_prompts(prompts.MOVING_ON)
    else:
        state.response.add_prompts(prompts.NEED_CHOICE)
        state.follow_up = replace(question, method="keypad")
