"""Scores and groups a directory of results."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

from fdb_eval.data import Result, Scenario, get_result_filename, read_json
from fdb_eval.scoring import (
    Scores,
    compute_latency,
    describe_failures,
    score_result,
    uses_retracted_value,
)
from voice.errors import UserError


@dataclass(frozen=True)
class Run:
    name: str
    scenario: Scenario
    result: Result


GROUPINGS: dict[str, Callable[[Run], list[str]]] = {
    "domain": lambda run: [run.scenario.domain],
    "difficulty": lambda run: [run.scenario.difficulty],
    "disfluency": lambda run: run.scenario.disfluency_features or ["NONE"],
    "risk_band": lambda run: [run.result.risk_band or "unscored"],
}


def read_runs(
    scenarios: dict[str, Scenario], results_directory: Path, provider: str
) -> tuple[list[Run], list[str]]:
    """Return the runs of `scenarios`, and the directory names of results that match none."""
    filename = get_result_filename(provider)
    runs, unmatched = [], []
    for path in sorted(results_directory.rglob(filename)):
        result = read_json(Result, path)
        if result.example_id in scenarios:
            runs.append(Run(path.parent.name, scenarios[result.example_id], result))
        else:
            unmatched.append(path.parent.name)
    if not runs:
        raise UserError(f"{results_directory} has no {filename} for any of these scenarios")
    return runs, unmatched


def average_scores(scores: Sequence[Scores]) -> dict[str, float]:
    return {
        "results": len(scores),
        "passed": sum(score.passed for score in scores),
        "pass_rate": fmean(score.passed for score in scores),
        "f1": fmean(score.f1 for score in scores),
        "precision": fmean(score.precision for score in scores),
        "recall": fmean(score.recall for score in scores),
        "argument_accuracy": fmean(score.argument_accuracy for score in scores),
    }


def summarise_runs(runs: Sequence[Run]) -> dict[str, Any]:
    return {
        **_compute_metrics(runs),
        "crashed": sum(bool(run.result.error) for run in runs),
        "taken_back": {
            "results": sum(bool(run.scenario.state_rollback_details) for run in runs),
            "called": sum(
                uses_retracted_value(run.scenario, run.result.actual_tool_calls) for run in runs
            ),
            "left_in_force": None
            if any(run.result.side_effects is None for run in runs)
            else sum(
                uses_retracted_value(run.scenario, run.result.side_effects or []) for run in runs
            ),
        },
        **{
            f"by_{name}": _compute_group_metrics(runs, get_labels)
            for name, get_labels in GROUPINGS.items()
        },
        "examples": [
            {
                "name": run.name,
                "example_id": run.scenario.id,
                **asdict(score_result(run.scenario, run.result)),
                "faults": describe_failures(run.scenario, run.result),
                "heard": run.result.heard,
            }
            for run in runs
        ],
    }


def _compute_group_metrics(
    runs: Sequence[Run], get_labels: Callable[[Run], list[str]]
) -> dict[str, Any]:
    groups = defaultdict(list)
    for run in runs:
        for label in get_labels(run):
            groups[label].append(run)
    return {label: _compute_metrics(groups[label]) for label in sorted(groups)}


def _compute_metrics(runs: Sequence[Run]) -> dict[str, Any]:
    latencies = [asdict(compute_latency(run.result)) for run in runs]
    return {
        **average_scores([score_result(run.scenario, run.result) for run in runs]),
        "turn_take_rate": fmean(_has_taken_turn(run.result) for run in runs),
        "latency": {
            name: _compute_statistics(latency[name] for latency in latencies)
            for name in latencies[0]
        },
    }


def _has_taken_turn(result: Result) -> bool:
    """Return whether the agent spoke, after `user_speech_end_s` if the result has that field."""
    if result.user_speech_end_s is not None:
        return compute_latency(result).first_word_s is not None
    return bool((result.transcript or "").strip()) and not result.error


def _compute_statistics(values: Iterable[float | None]) -> dict[str, float] | None:
    present = [value for value in values if value is not None]
    if not present:
        return None
    return {"mean": fmean(present), "median": median(present), "n": len(present)}
