"""Counts the failed attempts at a field, so that every call makes progress or ends."""

from voice.forms import prompts
from voice.forms.state import DialogueState
from voice.forms.topic import MAX_ATTEMPTS
from voice.prompt import Prompt

# Turns that bring other information count as one failed attempt once there are this many.
MAX_DIGRESSIONS = 4


def count_failure(state: DialogueState, name: str) -> None:
    state.failure_counts[name] += 1
    if state.failure_counts[name] >= MAX_ATTEMPTS:
        state.rejected_fields.discard(name)
        state.gate.mark_unknown(name, "could not be verified")


def fail_attempt(state: DialogueState, name: str, *apology: Prompt) -> None:
    """Count a failure, and add the prompt that announces its consequence."""
    if name == state.question.field:
        state.digression_count = 0
    count_failure(state, name)
    entry = state.gate.entries.get(name)
    if entry and entry.state == "unknown":
        state.response.add_prompts(prompts.MOVING_ON)
    else:
        state.response.add_prompts(*apology)
        add_audio_hint(state)


def count_digression(state: DialogueState) -> None:
    state.digression_count += 1
    if state.digression_count >= MAX_DIGRESSIONS and (name := state.question.field):
        state.mark_answered(state.question)
        fail_attempt(state, name)


def add_audio_hint(state: DialogueState) -> None:
    """Add each hint at most once per call."""
    hint = prompts.select_audio_hint(state.audio_score) if state.audio_score else None
    if hint and hint not in state.given_hints:
        state.given_hints.add(hint)
        state.response.add_prompts(*([prompts.SORRY] if state.response.is_empty else []), hint)
