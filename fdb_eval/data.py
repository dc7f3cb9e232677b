"""The benchmark's file formats: scenarios, recordings and results."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, computed_field

from health.scores import Band
from voice.errors import UserError

FILE_NAME_PATTERN = r"^\w[\w.-]*$"


class ExpectedCall(BaseModel):
    function: str
    args: dict[str, Any] = {}


class DialogueTurn(BaseModel):
    user: str


class Rollback(BaseModel):
    original_param: dict[str, Any] = {}
    corrected_param: dict[str, Any] = {}


class Scenario(BaseModel):
    id: str = Field(pattern=FILE_NAME_PATTERN)
    domain: str = "unknown"
    difficulty: str = "unknown"
    disfluency_features: list[str] = []
    dialogue: list[DialogueTurn] = []
    expected_tool_calls: list[ExpectedCall]
    latency_profile: str = "normal"
    state_rollback_details: Rollback | None = None


class Benchmark(BaseModel):
    scenarios: list[Scenario]


class ActualCall(ExpectedCall):
    """A call that reached its tool, even if it was later cancelled or undone."""

    timestamp_start: float | None = None
    timestamp_end: float | None = None


class ToolCallTag(BaseModel):
    """The tool runner's verdict on one call that the model proposed."""

    function: str
    args: dict[str, Any]
    state: str
    doubts: list[str]


class AsrChunk(BaseModel):
    """One word of the agent's speech, with its start and end."""

    text: str
    timestamp: tuple[float | None, float | None]


class Result(BaseModel):
    """The first four fields and the computed ones are the official format.

    Times are seconds from the stream start.
    """

    example_id: str
    transcript: str | None = ""
    actual_tool_calls: list[ActualCall] = []
    asr_chunks: list[AsrChunk] = []
    heard: list[str] = []
    user_speech_end_s: float | None = None
    agent_speech_starts_s: list[float] = []
    side_effects: list[ExpectedCall] | None = None
    """The side effects that had not been undone at the end."""
    tags: list[ToolCallTag] = []
    risk_band: Band | None = None
    error: str | None = None
    setup: dict[str, str] = {}

    @computed_field
    def user_speech_end_rel(self) -> float | None:
        return self.user_speech_end_s

    @computed_field
    def audio_agent_speech_start(self) -> float | None:
        return self.asr_chunks[0].timestamp[0] if self.asr_chunks else None


@dataclass(frozen=True)
class Example:
    """A scenario, the directory name for its result, and its recording if there is one."""

    name: str
    scenario: Scenario
    recording: Path | None = None


def read_json[M: BaseModel](model: type[M], path: Path) -> M:
    try:
        return model.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not valid UTF-8: convert it to UTF-8") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise UserError(
            f"{path}: {location}{': ' if location else ''}{first_error['msg']}"
        ) from None


def read_scenarios(path: Path) -> dict[str, Scenario]:
    return {scenario.id: scenario for scenario in read_json(Benchmark, path).scenarios}


def find_recorded_examples(
    dataset_directory: Path, scenarios: dict[str, Scenario]
) -> list[Example]:
    """Find each `{example_id}_{speaker_id}/input.wav` whose ID is in `scenarios`."""
    examples = [
        Example(path.parent.name, scenarios[example_id], path)
        for path in sorted(dataset_directory.glob("*/input.wav"))
        if (example_id := path.parent.name.rpartition("_")[0]) in scenarios
    ]
    if not examples:
        raise UserError(
            f"{dataset_directory} has no EXAMPLE_SPEAKER/input.wav for any of these scenarios"
        )
    return examples


def get_result_filename(provider: str) -> str:
    if not re.fullmatch(FILE_NAME_PATTERN, provider):
        raise UserError(f"--provider {provider!r}: use only letters, digits, '.', '_' and '-'")
    return f"result_{provider}.json"


def write_result(path: Path, result: Result) -> None:
    """Write atomically, so that an interrupted run can always be resumed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".partial")
    temporary_path.write_text(result.model_dump_json(indent=2), encoding="utf-8")
    temporary_path.replace(path)
