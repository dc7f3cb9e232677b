"""The acts and slot kinds that an LLM may report, each with the description that it is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

ANSWERS = {
    "yes": "Answers a yes/no question with yes, in any wording. Not a backchannel or a doubt.",
    "no": "Answers a yes/no question with no. At a read-back, any correction of the value.",
}
INTENTS = {
    "person": "Wants to talk to a human now.",
    "cancel": "No longer wants the request.",
    "change": "Wants to change something that they gave earlier.",
    "repeat": "Did not hear or understand, or wants something said again.",
    "hold": "Asks the agent to wait.",
    "goodbye": "Is ending the call.",
    "cannot_say": "Does not know, does not have or will not give what was asked.",
    "automated": "Asks whether this is a machine or a person.",
}


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Describes the output of a form's local model, so that an LLM can produce the same."""

    act_groups: Sequence[Mapping[str, str]]
    """A turn has at most one act of each group."""
    slot_kinds: Mapping[str, str] = field(default_factory=dict)
    tagged_fields: frozenset[str] = frozenset()
    """The fields whose parsers read the acts and `slot_kinds`. Any other is quoted whole."""
    field_kinds: Mapping[str, str] = field(default_factory=dict)
    """The slot kind of a field that is quoted whole, where that is not the field's name."""
    safety_topics: Sequence[str] = ()
    """The topics of the questions about danger, to which a yes means safe."""
