"""The question that confirms a cancellation, and its answer."""

from dataclasses import replace

from voice.forms import prompts
from voice.forms.parse_result import Answer, ParseResult
from voice.forms.response import CANCEL, Step
from voice.forms.slots import is_heard
from voice.forms.state import DialogueState
from voice.forms.topic import MAX_ATTEMPTS, Question, Topic
from voice.gate import is_sure_yes
from voice.hearing import Utterance
from voice.spoken.answers import yes_or_no
from voice.spoken.repairs import HEDGE
from voice.spoken.tokens import Phrase

CANCEL_QUESTION = Question(
    Topic(
        name="cancel",
        questions=(
            "Do you want to cancel the request?",
            "Do you want to cancel? You can also press one to cancel, or two to keep it.",
        ),
        is_yes_or_no=True,
    )
)
_KEEP_REQUEST = (
    r"keep|still (?:need|want|come|send)|(?:dont|do not|not|never)(?: \w+){0,3} cancel\w*"
    r"|leave it|(?<!dont )(?<!not )(?<!need to )send|i (?:do )?need"
)


def is_keep_request(phrase: Phrase) -> bool:
    return phrase.has_match(_KEEP_REQUEST)


def classify_cancel_answer(phrase: Phrase, intents: frozenset[str]) -> Answer:
    """Classify the answer to "Do you want to cancel the request?"."""
    if is_keep_request(phrase):
        return "no"
    answer = yes_or_no(phrase, strict=False)
    if answer == "no":
        return "unclear" if "cancel" in intents else "no"
    is_question = any(token.pause == "?" for token in phrase.tokens)
    is_hesitant = phrase.has_match(rf"{HEDGE}|if|wait|but|what|how|why|should|dont know")
    is_explicit = answer == "yes" or phrase.has_match(r"cancel|i do$|call it off")
    return "yes" if is_explicit and not is_question and not is_hesitant else "unclear"


def resolve_cancellation(
    state: DialogueState, utterance: Utterance, result: ParseResult
) -> Step | None:
    """Evaluate the answer to `CANCEL_QUESTION`. Return None unless it cancels."""
    is_sure = is_sure_yes(utterance.words, state.gate.policy.limits)
    if result.answer == "yes" and is_sure and not state.is_early(utterance):
        return Step(action=CANCEL)
    state.failure_counts["cancel"] += 1
    if result.answer != "no" and state.failure_counts["cancel"] < MAX_ATTEMPTS:
        is_evasive = result.answer == "unclear" and is_heard(state, utterance, result)
        if not result.is_danger_suspected:
            apology = prompts.NEED_YES_OR_NO if is_evasive else prompts.MISSED_THAT
            state.response.add_prompts(apology)
        state.follow_up = replace(CANCEL_QUESTION, method="keypad")
        return None
    state.failure_counts["cancel"] = 0
    state.response.add_prompts(prompts.NOT_CANCELLED)
    return None
