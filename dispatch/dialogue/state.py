"""The state of a roadside call, and the actions that it can ask for."""

from dataclasses import dataclass, field
from typing import Literal

from dispatch.backend import JobState
from dispatch.values import Location
from voice.forms.entries import Entry
from voice.forms.response import Action
from voice.forms.state import DialogueState
from voice.forms.topic import Question
from voice.forms.values import Value

DISPATCH = Action("dispatch", is_irreversible=True)
AMEND = Action("amend", is_irreversible=True)
JOIN_REQUEST = Action("join")
TRANSFER = Action("transfer", has_hold_prompt=False)


@dataclass
class JoinState:
    """The progress of attaching the call to an earlier request."""

    reference: str | None = None
    has_earlier_request: bool = False
    """The call's browser made one, so no reference is needed."""
    needs_number: bool = False
    """The caller has asked for a request, and has yet to give its callback number."""
    has_asked_number: bool = False
    has_removed_callback: bool = False
    own_callback: Entry | None = None
    """The number that this call had given before it was asked for the request's."""
    failed_credentials: set[tuple[str | None, str | None]] = field(default_factory=set)


@dataclass(kw_only=True)
class RoadsideState(DialogueState):
    caller_id: str | None = None
    can_transfer: bool = False
    job: JobState | None = None
    intends_to_cancel: bool = False
    join: JoinState = field(default_factory=JoinState)
    is_urgent: bool = False
    has_checked_injuries: bool = False
    is_safety_check_due: bool = False
    """Danger is suspected, and the caller has not yet been asked."""
    safety_check_count: int = 0
    background_check: Literal["unused", "suspected", "likely", "done"] = "unused"
    """The one check that background speech can cause. While it is due, the danger's likelihood."""
    has_advised_on_background: bool = False
    deferred_question: Question | None = None
    """A question that the safety check displaced, and that nothing else would select again."""
    job_values: dict[str, Value] = field(default_factory=dict)
    """The values, other than notes, that the job had when it was last stored."""
    last_danger_text: str | None = None
    restored_views: set[str] = field(default_factory=set)
    """The JSON of each stored field already applied. Applying an edit again would undo the
    caller's later correction of it."""
    restored_values: dict[str, Value | None] = field(default_factory=dict)
    seen_revision: int = 0
    """The revision of the stored request that the dialogue last applied."""
    submitted_entries: dict[str, Entry] = field(default_factory=dict)
    """Changes that were sent to the store, and are not known to be in the job."""
    stored_callback: Value | None = None
    """The callback number when the handover was last stored."""
    anchored_location: Location | None = None
    """The location as last confirmed or restored. Its coordinates fit no other position."""

    def record_job_values(self) -> bool:
        """Return whether they differ from those last recorded."""
        values = self.gate.get_values()
        values.pop("notes", None)
        previous, self.job_values = self.job_values, values
        return values != previous
