"""Settings that select the model for each stage of a call."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from voice.environment import EnvSettings

type Stage = Literal["stt", "llm", "tts"]
STAGES: tuple[Stage, ...] = ("stt", "llm", "tts")

# Each stage's vendors with their default models. The first is chosen whenever its key is set.
_DEFAULT_MODELS: dict[Stage, dict[str, str | None]] = {
    "stt": {"deepgram": "nova-3", "openai": "gpt-transcribe"},
    "llm": {"openai": "gpt-6-luna"},
    # OpenAI's replacement for its speech models is a realtime model, which may reword a read-back.
    "tts": {"cartesia": "sonic-3.5", "openai": None},
}
_MODEL_ALIASES = {"flux": "flux-general-en"}


@dataclass(frozen=True)
class RemoteModel:
    """A model on a server. `vendor` is `None` for a user's own OpenAI-compatible server."""

    stage: Stage
    vendor: str | None
    model: str
    url: str
    key: SecretStr | None = field(repr=False)
    key_variable: str

    @property
    def variable(self) -> str:
        return f"ROADSIDE_{self.stage.upper()}"

    @property
    def uses_openai_protocol(self) -> bool:
        return self.vendor in ("openai", None)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc


def is_loopback_url(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _validate_server_url(url: str) -> str:
    # No credentials or query string, because URLs are printed and logged.
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", url) or urlsplit(url).port == 0:
        raise ValueError("give a URL such as https://example.com/v1, with no key in it")
    return url.rstrip("/")


def _validate_vendor_url(url: str) -> str:
    if url.startswith("http:") and not is_loopback_url(url):
        raise ValueError("use https://, since the vendor's key is sent there")
    return url


def _validate_key(key: SecretStr) -> SecretStr | None:
    text = key.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]*", text):
        raise ValueError("contains whitespace or a character outside printable ASCII")
    return SecretStr(text) if text else None


type ApiKey = Annotated[SecretStr, AfterValidator(_validate_key)]
type VendorUrl = Annotated[
    str, AfterValidator(_validate_server_url), AfterValidator(_validate_vendor_url)
]
type ScorerName = Annotated[
    Literal["builtin", "tyto"],
    BeforeValidator(lambda name: re.sub("^(local|built-in)$", "builtin", name.strip().lower())),
]


class VoiceSettings(EnvSettings):
    """A stage is `local`, `VENDOR`, `VENDOR/MODEL` or `MODEL@URL`."""

    stt: str = ""
    llm: str = ""
    tts: str = ""
    scorer: ScorerName | None = None

    whisper_model: str = "openai/whisper-base.en"
    piper_voice: str = Field("en_US-ljspeech-medium", pattern=r"^\w+-\w+-\w+$")
    tts_voice: str | None = None
    """The remote TTS voice. `piper_voice` is separate, because Piper is the fallback."""

    stt_api_key: ApiKey | None = None
    llm_api_key: ApiKey | None = None
    tts_api_key: ApiKey | None = None

    deepgram_key: ApiKey | None = Field(None, validation_alias="DEEPGRAM_API_KEY")
    openai_key: ApiKey | None = Field(None, validation_alias="OPENAI_API_KEY")
    cartesia_key: ApiKey | None = Field(None, validation_alias="CARTESIA_API_KEY")
    aic_license: ApiKey | None = Field(None, validation_alias="AIC_SDK_LICENSE")

    deepgram_url: VendorUrl = Field(
        "https://api.deepgram.com", validation_alias="DEEPGRAM_BASE_URL"
    )
    openai_url: VendorUrl = Field("https://api.openai.com/v1", validation_alias="OPENAI_BASE_URL")
    cartesia_url: VendorUrl = Field("https://api.cartesia.ai", validation_alias="CARTESIA_BASE_URL")

    @model_validator(mode="after")
    def _validate_choices(self) -> Self:
        if self.scorer == "tyto" and not self.aic_license:
            raise ValueError("AIC_SDK_LICENSE: needed for ROADSIDE_SCORER=tyto")
        self.get_remote_models()
        return self

    @property
    def tyto_license(self) -> SecretStr | None:
        """`None` unless Tyto is the scorer."""
        return None if self.scorer == "builtin" else self.aic_license

    def get_remote_models(self) -> list[RemoteModel]:
        return [remote for stage in STAGES if (remote := self.get_remote_model(stage))]

    def get_remote_model(self, stage: Stage) -> RemoteModel | None:
        """Return the model for `stage`, or `None` if it runs locally."""
        vendors, variable = _DEFAULT_MODELS[stage], f"ROADSIDE_{stage.upper()}"
        default_vendor = next(iter(vendors))
        choice = getattr(self, stage) or (
            default_vendor if getattr(self, f"{default_vendor}_key") else "local"
        )
        if choice.lower() == "local":
            return None
        if server := re.fullmatch(r"(\S+?)@(https?://.*)", choice):
            try:
                url = _validate_server_url(server[2])
            except ValueError as error:
                raise ValueError(f"{variable}: {error}") from None
            server_key = getattr(self, f"{stage}_api_key")
            return RemoteModel(stage, None, server[1], url, server_key, f"{variable}_API_KEY")
        vendor, _, name = choice.partition("/")
        vendor = vendor.lower()
        if vendor not in vendors or not re.fullmatch(r"[\w.:/-]*", name):
            raise ValueError(
                f"{variable}: use local, {', '.join(vendors)}, VENDOR/MODEL, "
                "or MODEL@URL for an OpenAI-compatible server"
            )
        model = _MODEL_ALIASES.get(name.lower(), name) or vendors[vendor]
        if not model:
            raise ValueError(
                f"{variable}: OpenAI shut down its text-to-speech models on 2027-01-06: "
                "use local, cartesia, or MODEL@URL for an OpenAI-compatible server"
            )
        key, key_variable = getattr(self, f"{vendor}_key"), f"{vendor.upper()}_API_KEY"
        if not key:
            raise ValueError(f"{key_variable}: needed for {variable}={vendor}")
        return RemoteModel(stage, vendor, model, getattr(self, f"{vendor}_url"), key, key_variable)
