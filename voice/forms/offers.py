"""Questions that stand between an inferred request and a handover."""

from dataclasses import dataclass, replace

from voice.forms import prompts
from voice.forms.parse_result import ParseResult
from voice.forms.state import DialogueState
from voice.forms.topic import Topic
from voice.gate import is_sure_yes
from voice.hearing import Utterance


@dataclass(frozen=True, kw_only=True, eq=False)
class HandoverOffer(Topic):
    """Asked when a turn suggests `intent`. A yes hands the call over for `reason`."""

    intent: str
    reason: str
    is_yes_or_no: bool = True
    is_asked_once: bool = False
    """A no settles a fact, so the intent is ignored from then on."""


PERSON_OFFER = HandoverOffer(
    name="offer_person",
    intent="person",
    reason="Caller asked for a person",
    questions=(
        "Would you like me to pass you to a person?",
        "Would you like a person? You can also press one for yes, or two for no.",
    ),
)


def resolve_offer(
    state: DialogueState,
    offer: HandoverOffer,
    utterance: Utterance,
    result: ParseResult,
    *,
    has_changes: bool,
) -> bool:
    """Evaluate the answer to `offer`. Return True if the caller accepts it."""
    is_sure = is_sure_yes(utterance.words, state.gate.policy.limits)
    is_repeated = offer.intent in result.intents and result.answer != "no"
    # In "yeah, I'm on I-95" the yes only opens a sentence. A fact can come with details.
    is_yes = result.answer == "yes" and (offer.is_asked_once or not has_changes)
    if (is_yes or is_repeated) and is_sure and not state.is_early(utterance):
        return True
    has_moved_on = result.answer == "unclear" and (has_changes or result.intents - {offer.intent})
    if result.answer == "no":
        decline_offer(state, offer)
    elif state.question.method == "plain" and (offer.is_asked_once or not has_moved_on):
        state.follow_up = replace(state.question, method="keypad")
    return False


def decline_offer(state: DialogueState, offer: HandoverOffer) -> None:
    if offer.is_asked_once:
        state.declined_offers.add(offer.intent)
    state.response.add_prompts(prompts.OKAY)
