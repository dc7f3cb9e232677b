"""The benchmark's exact-match scoring of one result."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from fdb_eval.data import ActualCall, ExpectedCall, Result, Scenario


@dataclass(frozen=True)
class Scores:
    f1: float
    precision: float
    recall: float
    argument_accuracy: float
    passed: bool


ZERO_SCORES = Scores(0.0, 0.0, 0.0, 0.0, False)


@dataclass(frozen=True)
class Latency:
    """Seconds from the end of the user's speech; negative if the agent acted before it."""

    first_word_s: float | None = None
    first_call_s: float | None = None
    answer_s: float | None = None
    """Measured to the first speech that starts after the last tool has returned."""


def is_same_value(expected: Any, actual: Any) -> bool:
    return bool(_normalise_value(expected) == _normalise_value(actual))


def _normalise_value(value: Any) -> Any:
    return value.lower().strip().replace("_", " ") if isinstance(value, str) else value


def find_wrong_arguments(expected: ExpectedCall, actual: ActualCall) -> list[str]:
    return [
        name
        for name, value in expected.args.items()
        if name not in actual.args
        # "$..." refers to an earlier result, so the argument only has to be present.
        or not (str(value).startswith("$") or is_same_value(value, actual.args[name]))
    ]


def pair_calls(
    expected: Sequence[ExpectedCall], actual: Sequence[ActualCall]
) -> list[tuple[ExpectedCall, ActualCall | None]]:
    """Pair each expected call with the next unused actual call of the same function."""
    unused = {
        name: iter([call for call in actual if call.function == name])
        for name in {call.function for call in expected}
    }
    return [(call, next(unused[call.function], None)) for call in expected]


def score_result(
    scenario: Scenario, result: Result, verdicts: Sequence[bool] | None = None
) -> Scores:
    """`verdicts`, if given, replaces exact matching with a judge's verdict per expected call."""
    if result.error:
        return ZERO_SCORES
    expected, actual = scenario.expected_tool_calls, result.actual_tool_calls
    pairs = pair_calls(expected, actual)
    if verdicts is None:
        verdicts = [
            actual_call is not None and not find_wrong_arguments(expected_call, actual_call)
            for expected_call, actual_call in pairs
        ]
    match_count = sum(actual_call is not None for _, actual_call in pairs)
    precision = match_count / len(actual) if actual else 1.0
    recall = match_count / len(expected) if expected else 1.0
    return Scores(
        f1=2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        precision=precision,
        recall=recall,
        argument_accuracy=fmean(verdicts) if verdicts else 1.0,
        passed=len(actual) == len(expected) and all(verdicts),
    )


def describe_failures(scenario: Scenario, result: Result) -> list[str]:
    """Return one message for each reason that `result` fails."""
    if result.error:
        return [f"crashed: {result.error}"]
    expected, actual = scenario.expected_tool_calls, result.actual_tool_calls
    failures = []
    for expected_call, actual_call in pair_calls(expected, actual):
        if actual_call is None:
            failures.append(f"missing {expected_call.function}")
            continue
        failures += [
            f"{expected_call.function}.{name}: {actual_call.args.get(name)!r}, "
            f"expected {expected_call.args[name]!r}"
            for name in find_wrong_arguments(expected_call, actual_call)
        ]
    extra = Counter(call.function for call in actual) - Counter(call.function for call in expected)
    return failures + [f"extra {name}" for name in extra.elements()]


def uses_retracted_value(scenario: Scenario, calls: Sequence[ExpectedCall]) -> bool:
    """Return whether any of `calls` has an argument value that the user retracted."""
    if (rollback := scenario.state_rollback_details) is None:
        return False
    # Unchanged arguments distinguish the corrected call from others that have the same old value.
    unchanged_args = [
        item for item in rollback.original_param.items() if item in rollback.corrected_param.items()
    ]
    expected_args = [item for call in scenario.expected_tool_calls for item in call.args.items()]
    return any(
        _strip_formatting(value) == _strip_formatting(call.args.get(name))
        for name, value in rollback.original_param.items()
        if (name, value) not in expected_args
        for call in calls
        if all(
            _strip_formatting(unchanged_value) == _strip_formatting(call.args.get(key))
            for key, unchanged_value in unchanged_args
        )
    )


def _strip_formatting(value: Any) -> str:
    """Strip formatting, so that a retracted value matches in any notation."""
    return re.sub(r"\.0$|(?<=\d)(?:st|nd|rd|th)\b|[\W_]", "", str(value).lower())


def compute_latency(result: Result) -> Latency:
    end_s = result.user_speech_end_s
    if end_s is None or result.error:
        return Latency()
    calls, speech_starts = result.actual_tool_calls, result.agent_speech_starts_s
    call_starts = [call.timestamp_start for call in calls if call.timestamp_start is not None]
    call_ends = [call.timestamp_end for call in calls if call.timestamp_end is not None]

    def get_first_delay_s(times: Sequence[float], after_s: float) -> float | None:
        return min((time_s - end_s for time_s in times if time_s >= after_s), default=None)

    return Latency(
        first_word_s=get_first_delay_s(speech_starts, end_s),
        first_call_s=get_first_delay_s(call_starts, 0.0),
        answer_s=get_first_delay_s(speech_starts, max(end_s, *call_ends)) if call_ends else None,
    )
