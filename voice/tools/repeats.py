"""Detect a change that repeats an earlier one, even if the LLM has varied its arguments."""

from collections.abc import Sequence
from typing import Any

from voice.spoken.grounding import find_mention
from voice.spoken.numbers import fold_text
from voice.tools.history import TranscriptHistory
from voice.tools.tool import Call, flatten_values

REPEAT_DOUBT = "repeats an earlier call"


def is_repeat(
    call: Call, earlier: Call, history: TranscriptHistory, result_values: Sequence[Any]
) -> bool:
    """Return whether `call` reuses a value of `earlier`, and no argument distinguishes the two.

    Separate requests may share a value: "two apples and two pears". An argument that only one
    call has adds detail to the same request, so it distinguishes nothing.
    """
    if call.tool is not earlier.tool:
        return False
    if call.same_as(earlier):
        return True
    used_words = history.get_words_of(earlier.given).union(
        *(history.find_mention(value, earlier.words_heard).words for value in earlier.given)
    )

    def is_reused(value: Any) -> bool:
        if any(_contains(value, other) or _contains(other, value) for other in earlier.given):
            return True
        if value in result_values:
            # A tool may return its own argument in another format.
            return value in earlier.given or value in flatten_values(earlier.result)
        mention = history.find_mention(value)
        if (
            not mention.is_whole
            and used_words & history.find_mention(value, earlier.words_heard).words
        ):
            return True
        return not used_words.isdisjoint(mention.words)

    def is_new(value: Any) -> bool:
        is_sourced = value in result_values or bool(history.find_mention(value).words)
        return is_sourced and not is_reused(value)

    def distinguishes(name: str) -> bool:
        if isinstance(argument := call.arguments[name], bool):
            # No word states a boolean, so the caller must have named its subject again.
            words = history.get_words_of(call.given)
            is_restated = min(words, default=-1) >= earlier.words_heard
            return is_restated and argument != earlier.arguments[name]
        values = call.get_given(name)
        return bool(values and earlier.get_given(name)) and all(map(is_new, values))

    return any(map(is_reused, call.given)) and not any(map(distinguishes, call.arguments))


def _contains(value: Any, part: Any) -> bool:
    return find_mention(part, fold_text(str(value))).is_whole
