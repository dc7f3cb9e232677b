"""The call script format: the caller's ground truth, replies and channel conditions."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from dispatch.dialogue.topics import TopicName
from sim.audio.channel import CONDITIONS, Condition
from sim.caller.synthesizer import DEFAULT_VOICE
from sim.caller.truth import Truth
from sim.files import ensure_list, format_validation_error, read_text
from voice.audio_files import read_audio
from voice.errors import UserError

EXAMPLE = Path(__file__).with_name("noisy_shoulder.toml")


def _validate_condition_name(name: str) -> str:
    if name not in CONDITIONS:
        raise ValueError(f"{name!r} is not one of {', '.join(CONDITIONS)}")
    return name


def _validate_reply_text(text: str) -> str:
    if not re.search(r"\w", text):
        raise ValueError("the reply contains no words")
    return text


def _resolve_audio_path(path: Path, info: ValidationInfo) -> Path:
    """Resolve `path` against the script's directory, and decode it to fail before the call."""
    directory: Path = info.context["directory"] if info.context else Path()
    resolved = directory / path
    try:
        read_audio(resolved)
    except UserError as error:
        raise ValueError(str(error)) from None
    return resolved


ConditionName = Annotated[str, AfterValidator(_validate_condition_name)]
ReplyText = Annotated[str, StringConstraints(max_length=500), AfterValidator(_validate_reply_text)]
AudioPath = Annotated[Path, AfterValidator(_resolve_audio_path)]
AudioPaths = Annotated[list[AudioPath], BeforeValidator(ensure_list), Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)


class ChannelState(_Table):
    condition: ConditionName
    snr_db: float | None = Field(default=None, ge=-20, le=90)
    """Overrides the condition's ratio of speech to background noise."""


class ChannelChange(ChannelState):
    """Applies when the agent first asks about `when_asked`, or `at_s` seconds into the call."""

    when_asked: TopicName | None = None
    at_s: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _require_one_trigger(self) -> Self:
        if (self.when_asked is None) == (self.at_s is None):
            raise ValueError("set either when_asked or at_s")
        return self


class ChannelConfig(ChannelState):
    condition: ConditionName = "quiet"
    g711: bool = False
    noise: AudioPath | None = None
    changes: tuple[ChannelChange, ...] = ()

    def resolve_condition(self, state: ChannelState) -> Condition:
        """Return the `Condition` that `state` names, with its SNR and this call's codec."""
        condition = CONDITIONS[state.condition]
        return replace(
            condition,
            road_snr_db=condition.road_snr_db if state.snr_db is None else state.snr_db,
            narrowband=condition.narrowband or self.g711,
        )


class Script(_Table):
    truth: Truth
    say: dict[TopicName, Annotated[list[ReplyText], BeforeValidator(ensure_list)]] = {}
    recordings: dict[TopicName | Literal["yes", "no"], AudioPaths] = {}
    channel: ChannelConfig = ChannelConfig()
    voice: str = DEFAULT_VOICE
    careless: float = Field(default=0.0, ge=0, le=1)
    seed: int = Field(default=0, ge=0)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            tables = tomllib.loads(read_text(path))
            return cls.model_validate(tables, context={"directory": path.parent})
        except tomllib.TOMLDecodeError as error:
            raise UserError(f"{path} is not a TOML call script: {error}") from None
        except ValidationError as error:
            raise UserError(f"{path}: {format_validation_error(error)}") from None
