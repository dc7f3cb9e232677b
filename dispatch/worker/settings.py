"""Settings for the LiveKit connection and the worker."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import aiohttp
import phonenumbers
from livekit import api
from pydantic import AfterValidator, Field, SecretStr, model_validator

from dispatch.call.limits import CallLimitSettings
from voice.environment import EnvSettings
from voice.errors import UserError

type FilterName = Literal["off", "webrtc", "livekit", "ai-coustics"]

# Carriers spell these on a keypad for a withheld caller ID. RESTRICTED is a valid Texas number.
_WITHHELD_PLACEHOLDERS = {
    phonenumbers.convert_alpha_characters_in_number(word)
    for word in ("ANONYMOUS", "BLOCKED", "RESTRICTED", "UNAVAILABLE", "UNKNOWN")
}


def _normalise_socket_url(url: str) -> str:
    if not re.fullmatch(r"(ws|http)s?://[\w.:\[\]-]+(/[\w./-]*)?", url) or urlsplit(url).port == 0:
        raise ValueError("give an address such as wss://example.livekit.cloud")
    return re.sub("^http", "ws", url).rstrip("/")


def parse_e164(number: str) -> str | None:
    """Return `number` in E.164, or `None` if it is not dialable ("anonymous", an extension)."""
    # phonenumbers would convert letters to their keypad digits.
    if not re.fullmatch(r"[\d\s().+-]+", number):
        return None
    if phonenumbers.normalize_digits_only(number).removeprefix("1") in _WITHHELD_PLACEHOLDERS:
        return None
    try:
        parsed = phonenumbers.parse(number, "US")
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_valid_number(parsed):
        return None
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)


def _parse_transfer_uri(target: str) -> str:
    if re.fullmatch(r"sips?:[^\s<>@]+@[^\s<>@]+", target):
        return target
    if number := parse_e164(target.removeprefix("tel:")):
        return f"tel:{number}"
    raise ValueError("give a phone number such as +12025550100, or sip:user@host")


type SocketUrl = Annotated[str, AfterValidator(_normalise_socket_url)]


class LiveKitSettings(EnvSettings):
    url: SocketUrl | None = Field(None, validation_alias="LIVEKIT_URL")
    api_key: str = Field("", validation_alias="LIVEKIT_API_KEY")
    api_secret: SecretStr = Field(SecretStr(""), validation_alias="LIVEKIT_API_SECRET")
    agent_name: str = Field("roadside", validation_alias="LIVEKIT_AGENT_NAME")
    """Workers join only rooms that dispatch this agent name."""
    livekit_public_url: SocketUrl | None = None
    """The LiveKit URL for browsers, if it differs from `url`."""

    @model_validator(mode="after")
    def _require_credentials(self) -> Self:
        if self.url and not (self.api_key and self.api_secret):
            missing = "LIVEKIT_API_SECRET" if self.api_key else "LIVEKIT_API_KEY"
            raise ValueError(f"{missing}: needed whenever LIVEKIT_URL is set")
        return self

    def create_client(self) -> api.LiveKitAPI:
        return api.LiveKitAPI(self.url, self.api_key, self.api_secret.get_secret_value())

    async def find_open_rooms(self, names: list[str]) -> set[str]:
        """Return the subset of `names` that exist on the server."""
        try:
            async with self.create_client() as server:
                response = await server.room.list_rooms(api.ListRoomsRequest(names=names))
        except api.TwirpError as error:
            if error.status in (401, 403):
                message = f"LIVEKIT_API_KEY or LIVEKIT_API_SECRET: refused by {self.url}"
                raise UserError(message) from None
            raise UserError(f"LIVEKIT_URL: {self.url} answered {error.status}") from None
        except aiohttp.ClientError, TimeoutError:
            raise UserError(f"LIVEKIT_URL: no LiveKit server answers at {self.url}") from None
        return {room.name for room in response.rooms}

    async def verify(self) -> None:
        """Raise `UserError`, naming the variable, unless the server accepts the credentials."""
        if not self.url:
            raise UserError("LIVEKIT_URL: not set. For calls without LiveKit, run `roadside serve`")
        await self.find_open_rooms(["roadside-check"])


class WorkerSettings(CallLimitSettings):
    max_calls: int = Field(4, ge=1)
    """WebRTC doubles a call's CPU cost, and eight calls overload two cores."""
    health_host: str = "127.0.0.1"
    health_port: int | None = Field(None, ge=0, le=65535)
    transfer_to: Annotated[str, AfterValidator(_parse_transfer_uri)] | None = None
    transfer_ring_s: int = Field(25, ge=1)
    noise_filter: FilterName = "off"
    phone_noise_filter: FilterName = "off"
