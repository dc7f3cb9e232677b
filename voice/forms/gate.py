"""The gate: the only code that tags, confirms or releases a field.

Rules and an LLM alike offer a value through `Gate.propose`, and the form's action gets its fields
only from `Gate.release`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from voice.errors import UserError
from voice.forms.entries import Entry
from voice.forms.estimates import Estimate, Hearing
from voice.forms.events import FieldState, FieldView, Recheck, Verification
from voice.forms.form import Form
from voice.forms.parse_result import Proposal
from voice.forms.policy import TagPolicy
from voice.forms.read_back import ReadBack
from voice.forms.rivals import get_whole_scope, has_confidences, measure_hearing
from voice.forms.spec import FieldSpec
from voice.forms.values import CompoundValue, Value
from voice.hearing import Utterance, Word, has_second_voice

_CORRECTED = "caller corrected it"
_MAX_EVIDENCE_TURNS = 6


class UnverifiedFieldsError(Exception):
    def __init__(self, blockers: Sequence[str]) -> None:
        super().__init__(f"not verified: {', '.join(blockers)}")


class Gate:
    def __init__(self, form: Form, policy: TagPolicy) -> None:
        self.form = form
        self.policy = policy
        self.entries: dict[str, Entry] = {}
        self.candidates: dict[str, Entry] = {}
        """Values that replace their field's entry only if the caller says yes to them."""
        self.cleared_values: dict[str, Value] = {}
        """The last value that `clear_value` discarded from each field."""
        self.rechecks: dict[str, tuple[Recheck, ...]] = {}
        """Those that have been asked about each field."""
        self.read_back: ReadBack[tuple[Entry, ...]] | None = None
        self.is_submitted = False
        self._objection: str | None = None
        self._estimates: dict[str, Estimate] = {}

    def get_entry(self, name: str) -> Entry | None:
        return self.candidates.get(name) or self.entries.get(name)

    def get_value(self, name: str) -> Value | None:
        entry = self.get_entry(name)
        return entry.value if entry else None

    def get_values(self) -> dict[str, Value]:
        current = self.entries | self.candidates
        return {name: entry.value for name, entry in current.items() if entry.value is not None}

    def get_estimate(self, name: str) -> Estimate:
        """Return what has been heard of the field since it was last confirmed."""
        return self._estimates.get(name) or Estimate(self.form[name])

    def update_estimate(self, name: str, estimate: Estimate) -> None:
        """Change the probability of the field's unconfirmed value, but not its tag."""
        entry = self.get_entry(name)
        if entry and entry.state != "confirmed":
            self._estimates[name] = estimate
            entries = self.candidates if name in self.candidates else self.entries
            entries[name] = replace(entry, error_probability=estimate.get_error(entry.value))

    def reject_value(self, name: str) -> None:
        """Keep later hearings from resolving to the field's current value."""
        if (value := self.get_value(name)) is not None:
            self.update_estimate(name, self.get_estimate(name).reject_value(value))

    def record_recheck(self, name: str, recheck: Recheck) -> None:
        self.rechecks[name] = (*self.rechecks.get(name, ()), recheck)

    def pop_objection(self) -> str | None:
        """Return, once, why part of the last value offered was removed as impossible."""
        objection, self._objection = self._objection, None
        return objection

    def propose(
        self, proposal: Proposal, words: Sequence[Word], hearing: Hearing | None = None
    ) -> bool:
        """Tag a value by the evidence in `words`. Return False if it changes nothing.

        The value is combined with earlier hearings. `hearing` locates its doubt.
        """
        name, previous = proposal.field, self.get_entry(proposal.field)
        estimate, value = self._add_hearing(proposal, words, hearing)
        is_requested = hearing is not None and hearing.purpose in ("recheck", "selection")
        is_repeated = previous and previous.value == proposal.value == value
        if previous and is_repeated and not (previous.open_doubts or is_requested):
            # A changed entry would void the yes to a read-back that is in progress.
            if not self.read_back:
                self.update_estimate(name, estimate)
            return False
        self._estimates[name] = estimate
        reasons = self.policy.get_reasons(proposal, words)
        if value != proposal.value or value in estimate.rejected_values:
            reasons = (*reasons, "heard in more than one way")
        if previous and previous.state != "unknown":
            reasons = (*previous.reasons, *reasons, *([_CORRECTED] if proposal.corrects else []))
        if previous and previous.state == "confirmed":
            reasons = (*reasons, "changed after it was confirmed")
        evidence = (*(previous.evidence if previous else ()), Utterance(tuple(words)))
        entry = replace(
            self._tag_value(name, value, reasons),
            evidence=tuple(turn for turn in evidence if turn.words)[-_MAX_EVIDENCE_TURNS:],
            doubts=proposal.doubts,
        )
        is_confirmed = name in self.entries and self.entries[name].state == "confirmed"
        is_protected = is_confirmed and (has_second_voice(words) or name in self.candidates)
        # Nothing else would keep a misread remark from replacing a field that gates nothing.
        is_protected |= (
            self.is_submitted and entry.spec.gating == "none" and "unasked" in proposal.doubts
        )
        if not is_protected:
            self._set_entry(entry)
        elif entry.state == "incomplete":
            # It cannot be offered as a replacement, but it puts the confirmed value in doubt.
            self.candidates.pop(name, None)
            self.revoke(name, "something else was heard")
        else:
            self.candidates[name] = replace(entry, state="needs_confirmation", verified_by=None)
        return True

    def append_note(self, name: str, words: Sequence[Word]) -> bool:
        """Add `words` to the notes field `name`. Return False if it has them already."""
        note, previous = Utterance(tuple(words)), self.entries.get(name)
        text = note.text.strip(" ,;")
        text = text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?", "!")))
        if previous and text in str(previous.value):
            return False
        reasons = self.policy.get_reasons(Proposal(name, text, range(0)), words)
        if previous and previous.value:
            text, reasons = f"{previous.value} {text}", (*previous.reasons, *reasons)
        state: FieldState = "needs_confirmation" if reasons else "clean"
        self.entries[name] = Entry(
            self.form[name],
            state,
            text,
            tuple(dict.fromkeys(reasons)),
            None if reasons else "clean_audio",
            (*(previous.evidence if previous else ()), note)[-_MAX_EVIDENCE_TURNS:],
        )
        return True

    def enter(self, name: str, value: Value, source: Verification) -> None:
        """Set a value that was not spoken. A compound value's other parts keep their doubts."""
        self._estimates[name] = self.get_estimate(name).discard_changed_parts(
            self.get_value(name), value
        )
        if not isinstance(value, CompoundValue):
            self._set_entry(Entry(self.form[name], "confirmed", value, verified_by=source))
            return
        previous = self.entries.get(name)
        entry = self._tag_value(name, value, previous.reasons if previous else ())
        verified_by = source if entry.state == "clean" else None
        evidence = previous.evidence if previous else ()
        self._set_entry(replace(entry, verified_by=verified_by, evidence=evidence))

    def offer_caller_id(self, name: str, number: str) -> None:
        self.candidates[name] = Entry(self.form[name], "needs_confirmation", number)

    def is_caller_id(self, entry: Entry) -> bool:
        return entry.name in self.candidates and not entry.evidence

    def restore(self, view: FieldView) -> None:
        """Set a stored field: an earlier call's, or an operator's edit."""
        self._estimates.pop(view.name, None)
        self._set_entry(Entry.from_view(self.form[view.name], view))

    def keep_value(self, name: str) -> None:
        """Let a yes confirm the field's value, although it is likely wrong."""
        entries = self.candidates if name in self.candidates else self.entries
        entries[name] = replace(entries[name], is_kept=True)
        self.read_back = None

    def begin_read_back(self, name: str, *, is_review: bool = False) -> tuple[Entry, ...]:
        """Return the entries that a yes will confirm, that of `name` first."""
        companions = () if is_review else self.form[name].read_back_with
        entries = tuple(
            entry
            for entry in map(self.get_entry, (name, *companions))
            if entry and entry.state in ("clean", "needs_confirmation")
        )
        self.read_back = ReadBack(entries)
        return entries

    def mark_read_back_played(self, time_s: float) -> None:
        if self.read_back:
            self.read_back.played_s = time_s

    def end_read_back(self) -> None:
        self.read_back = None

    def is_awaiting_answer(self, time_s: float) -> bool:
        """Return whether the values had been played by `time_s`, and have not changed since."""
        read_back = self.read_back
        return (
            read_back is not None
            and read_back.was_played_by(time_s)
            and all(self.get_entry(entry.name) == entry for entry in read_back.subject)
        )

    def confirm(self, yes: Sequence[Word] | Literal["keypad"]) -> bool:
        """Confirm the values being read back, and return True, if this yes counts."""
        read_back = self.read_back
        if not (read_back and self.is_awaiting_answer(float("inf"))):
            return False
        if read_back.subject[0].is_likely_wrong:
            return False
        if yes != "keypad" and not read_back.accepts_yes(yes, self.policy.limits):
            return False
        for entry in read_back.subject:
            source: Verification = "caller_id" if self.is_caller_id(entry) else "read_back"
            self._set_entry(
                replace(entry, state="confirmed", verified_by=source, reasons=(), doubts=())
            )
        self.read_back = None
        return True

    def revoke(self, name: str, reason: str = "caller said it is wrong") -> None:
        """Drop the field's candidate if it has one, and otherwise its verification."""
        self.read_back = None
        entry = self.entries.get(name)
        if not self.candidates.pop(name, None) and entry and entry.value is not None:
            tagged = self._tag_value(name, entry.value, (*entry.reasons, reason))
            self._set_entry(replace(tagged, evidence=entry.evidence))

    def clear_value(self, name: str) -> None:
        """Discard the value and its evidence, so that neither affects the next attempt."""
        if entry := self.entries.get(name):
            if entry.value is not None:
                self.cleared_values[name] = entry.value
            reasons = (_CORRECTED,) if entry.state != "incomplete" else entry.reasons
            self._set_entry(Entry(entry.spec, "incomplete", reasons=reasons))

    def clear_part(self, name: str, part: str) -> None:
        entry = self.entries.get(name)
        if entry and entry.value is not None:
            tagged = self._tag_value(name, entry.spec.clear_part(entry.value, part), entry.reasons)
            self._set_entry(replace(tagged, evidence=entry.evidence))

    def discard_guess(self, name: str, reason: str) -> None:
        """Discard a value that failed verification. Its evidence and a device's parts remain."""
        if not (entry := self.entries.get(name)):
            return
        value = None if entry.value is None else entry.spec.get_device_parts(entry.value)
        if value is None:
            self._set_entry(
                Entry(entry.spec, "incomplete", None, (reason,), evidence=entry.evidence)
            )
        else:
            self._set_entry(
                replace(self._tag_value(name, value, [reason]), evidence=entry.evidence)
            )

    def mark_unknown(self, name: str, reason: str) -> None:
        """Stop the field from blocking the action, unless it is one that must be confirmed."""
        if name in self.form.required_fields or self.candidates.pop(name, None) is not None:
            return
        entry = self.entries.get(name, Entry(self.form[name], "incomplete"))
        if entry.state != "confirmed":
            self._set_entry(Entry(entry.spec, "unknown", None, (reason,), evidence=entry.evidence))

    def is_settled(self, name: str) -> bool:
        return self.form.is_settled(name, self._get_states().get(name))

    def release(self) -> tuple[FieldView, ...]:
        """Return the fields for the form's action, or raise `UnverifiedFieldsError`."""
        if blockers := self.form.find_blockers(self._get_states()):
            raise UnverifiedFieldsError(blockers)
        return tuple(entry.to_view() for entry in self.entries.values())

    def _get_states(self) -> dict[str, FieldState]:
        return {name: entry.state for name, entry in (self.entries | self.candidates).items()}

    def _set_entry(self, entry: Entry) -> None:
        self.candidates.pop(entry.name, None)
        self.entries[entry.name] = entry
        if entry.state == "confirmed":
            self._estimates.pop(entry.name, None)

    def _add_hearing(
        self, proposal: Proposal, words: Sequence[Word], hearing: Hearing | None
    ) -> tuple[Estimate, Value]:
        name, value = proposal.field, proposal.value
        spec, estimate, known = self.form[name], self.get_estimate(name), self.get_value(name)
        if hearing is None and has_confidences(words):
            error = self.policy.estimate_error(proposal, words)
            hearing = measure_hearing(spec, proposal, (), error, get_whole_scope(spec, value))
        if hearing is None:
            return estimate.discard_changed_parts(known, value), value
        return estimate.add_hearing(known, value, hearing)

    def _tag_value(self, name: str, value: Value, reasons: Sequence[str]) -> Entry:
        entry = self._select_state(self.form[name], value, reasons)
        return replace(entry, error_probability=self.get_estimate(name).get_error(entry.value))

    def _select_state(self, spec: FieldSpec[Any], value: Value, reasons: Sequence[str]) -> Entry:
        if self.is_submitted:
            reasons = (*reasons, "changed after dispatch")
        reasons = tuple(dict.fromkeys(reasons))
        if objection := spec.find_objection(value):
            part, self._objection = objection
            return Entry(spec, "incomplete", spec.clear_part(value, part), reasons)
        if spec.get_missing_parts(value):
            return Entry(spec, "incomplete", value, reasons)
        if reasons:
            return Entry(spec, "needs_confirmation", value, reasons)
        return Entry(spec, "clean", value, verified_by="clean_audio")


def verify_operator_value(spec: FieldSpec[Any], entered: object, reason: str) -> FieldView:
    """Return the field as an operator set it: confirmed, or unknown for `reason` if None.

    Raises `UserError` if `entered` fails the field's checks.
    """
    if entered is not None:
        return Entry(spec, "confirmed", spec.validate(entered), verified_by="dispatcher").to_view()
    if spec.gating == "confirmed":
        raise UserError(f"A {spec.name} cannot be unknown: ring the caller, or close the job.")
    return Entry(spec, "unknown", reasons=(reason,), verified_by="dispatcher").to_view()
