"""The questions that are not about a field."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from dispatch.fields import FORM
from dispatch.nlu.parser import REFERENCE_FORMAT
from voice.forms.cancellation import CANCEL_QUESTION
from voice.forms.offers import PERSON_OFFER, HandoverOffer
from voice.forms.parse_result import ParseResult
from voice.forms.topic import Question, Topic
from voice.hearing import Completeness


class _SafetyTopic(Topic):
    def judge_answer(self, result: ParseResult) -> Completeness | None:
        if result.intents:
            return None
        # A bare yes may be followed by "but my wife is hurt".
        return "complete" if "reassurance" in result.cues else "unsure"


_SAFETY = _SafetyTopic(
    name="safety",
    questions=("Is everyone safe and out of traffic?", "Is everyone okay, with no injuries?"),
    is_yes_or_no=True,
)
SAFETY = Question(_SAFETY)
INJURY_CHECK = Question(_SAFETY, method="slowly")
"""After an accident, injuries are asked about directly."""
SAFETY_CHECK = Question(
    replace(_SAFETY, questions=("Just to be sure, is everyone safe and well right now?",))
)
"""Asked when danger is suspected. As with the others, a yes means safe."""
OFFERS = (
    PERSON_OFFER,
    replace(
        PERSON_OFFER,
        intent="other_language",
        reason="Caller needs another language",
        questions=(
            "Would you like a person? ¿Quiere hablar con una persona?",
            "Press one for a person. ¡Oprima el uno para hablar con una persona!",
        ),
    ),
    HandoverOffer(
        name="special_vehicle",
        intent="unsupported_vehicle",
        reason="Vehicle needs a special truck",
        questions=(
            "That may need a special truck. Is it a motorcycle, an RV, a bus or a heavy truck?",
            "Is it a motorcycle, an RV, a bus or a heavy truck? Press one for yes, or two for no.",
        ),
        is_asked_once=True,
    ),
    replace(
        PERSON_OFFER,
        intent="other_business",
        reason="Caller needs something other than roadside help",
        questions=(
            "I only take roadside requests. Would you like me to pass you to a person?",
            PERSON_OFFER.questions[-1],
        ),
    ),
)
NEEDS_HELP = Question(
    Topic(name="needs_help", questions=("Do you need roadside assistance?",), is_yes_or_no=True)
)
REFERENCE = Question(
    Topic(
        name="reference",
        questions=(
            "What's your six digit reference number?",
            "Please enter the six digit reference on your keypad, or say it slowly.",
        ),
        key_count=REFERENCE_FORMAT.max_length,
    )
)
REQUEST_NUMBER = Question(
    replace(FORM["callback"], questions=("What's the callback number on that request?",))
)
"""The first question for the number that a join needs. Any retry is the field's own."""
ANYTHING_ELSE = Question(
    Topic(name="anything_else", questions=("Is there anything else?",), is_yes_or_no=True)
)

TOPICS = {
    topic.name: topic
    for topic in (
        *FORM.fields,
        _SAFETY,
        REFERENCE.subject,
        CANCEL_QUESTION.subject,
        ANYTHING_ELSE.subject,
        NEEDS_HELP.subject,
        *OFFERS,
    )
}
"""Everything that the agent can ask about, by name."""
if TYPE_CHECKING:
    type TopicName = str
else:
    # Pydantic validates against this.
    type TopicName = Literal[*TOPICS]
