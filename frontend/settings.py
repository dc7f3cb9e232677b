"""The web server's settings."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, IPvAnyNetwork
from pydantic_settings import NoDecode

from dispatch.call.limits import CallLimitSettings


def _validate_origin(url: HttpUrl) -> HttpUrl:
    if url.path != "/" or url.query or url.fragment or url.username:
        raise ValueError("give the scheme and host alone, such as https://help.example.com")
    return url


def _split_list(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


class WebSettings(CallLimitSettings):
    public_origin: Annotated[HttpUrl, AfterValidator(_validate_origin)] | None = None
    """The origin that browsers use, if the server is behind a proxy."""
    allowed_hosts: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_list)] = ()
    """Accepted Host headers, besides localhost, IP addresses and the public origin's host."""
    trusted_proxies: Annotated[
        tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split_list)
    ] = Field("127.0.0.1,::1", validate_default=True)
    """Proxies whose X-Forwarded-For and X-Forwarded-Proto headers are trusted."""
    max_calls: int = Field(8, ge=1)
    max_calls_per_client: int = Field(4, ge=1)
    max_calls_per_client_per_hour: int | None = Field(None, ge=1)
    """`None` scales with `max_calls_per_client`."""
    max_audio_speed: float = Field(1.05, ge=1)
    """Seconds of audio that a client may send per second. Sound card clocks can run fast."""

    @property
    def origin(self) -> str | None:
        """`public_origin` in the format of an Origin header."""
        return str(self.public_origin).removesuffix("/") if self.public_origin else None
