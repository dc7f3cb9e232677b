from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator
from pydantic_settings import NoDecode

from voice.environment import EnvSettings


class TurnSettings(EnvSettings):
    backchannels: Annotated[tuple[str, ...], NoDecode] = (
        *("yeah", "yes", "yep", "yup", "okay", "ok", "right", "alright", "all right", "sure"),
        *("mm-hm", "mhm", "uh-huh", "hmm", "mm", "aha", "uh", "um", "oh", "ah", "got it", "i see"),
        *("correct", "that's right", "that's it", "thanks", "thank you", "good", "great"),
        *("uh huh", "mm hm"),
    )
    backchannel_threshold: float = Field(80, ge=0, le=100)
    min_pause_s: float = Field(0.25, ge=0.1)
    """Measured from the VAD's last speech window, which ends about 50 ms after the speech."""
    max_pause_s: float = Field(2.5, le=10)
    silence_s: float = Field(6.0, gt=0)

    @field_validator("backchannels", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_pause_order(self) -> Self:
        if self.min_pause_s > self.max_pause_s:
            raise ValueError("ROADSIDE_MIN_PAUSE_S must not exceed ROADSIDE_MAX_PAUSE_S")
        return self
