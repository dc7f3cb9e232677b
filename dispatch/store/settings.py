import hashlib
from pathlib import Path
from typing import Self

from platformdirs import user_data_path, user_state_path
from pydantic import Field, SecretStr, field_validator, model_validator
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from dispatch.delivery.webhook import Endpoint, validate_secret, validate_url
from voice.environment import EnvSettings

DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}


def _get_default_url() -> str:
    path = user_data_path("roadside-dispatch", appauthor=False) / "roadside.db"
    return URL.create("sqlite", database=str(path)).render_as_string()


class StoreSettings(EnvSettings):
    database_url: str = Field(
        default_factory=_get_default_url, validation_alias="DATABASE_URL", repr=False
    )
    spool_directory: Path | None = None
    """Holds one spool for each database. See `spool_path` for the default."""
    webhook_url: str | None = Field(default=None, repr=False)
    webhook_secret: SecretStr | None = None
    keep_audio_days: float = Field(default=7, ge=0, le=36_500)
    """0 disables audio storage."""
    keep_transcripts_days: float = Field(default=90, ge=0, le=36_500)
    """Unless it is set, it does not apply to calls stored before it existed."""
    keep_calls_days: float | None = Field(default=None, gt=0, le=36_500)
    """Retention period of finished requests. `None` keeps them indefinitely."""

    @field_validator("database_url")
    @classmethod
    def _validate_database_url(cls, text: str) -> str:
        try:
            url = make_url(text)
        except ArgumentError, ValueError:
            url = None
        if url is None or url.get_backend_name() not in DRIVERS:
            raise ValueError("use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME")
        if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
            raise ValueError("name a file, as in sqlite:///roadside.db: memory would lose jobs")
        return text

    @field_validator("webhook_url")
    @classmethod
    def _validate_webhook_url(cls, url: str | None) -> str | None:
        if url not in (None, "off"):
            validate_url(url)
        return url

    @field_validator("webhook_secret")
    @classmethod
    def _validate_webhook_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret:
            validate_secret(secret.get_secret_value())
        return secret

    @model_validator(mode="after")
    def _require_webhook_secret(self) -> Self:
        if self.webhook_url not in (None, "off") and not self.webhook_secret:
            raise ValueError(
                "ROADSIDE_WEBHOOK_SECRET must be set with ROADSIDE_WEBHOOK_URL: "
                "make one with `openssl rand -base64 32`"
            )
        return self

    @property
    def url(self) -> URL:
        url = make_url(self.database_url)
        return url.set(drivername=DRIVERS[url.get_backend_name()])

    @property
    def spool_path(self) -> Path:
        """It depends on the database, so that a call is never replayed into another one."""
        url, parent = self.url, self.spool_directory
        identity = f"{url.host}:{url.port}/{url.database or url.username}?{url.query.get('host')}"
        if url.get_backend_name() == "sqlite":
            identity = str(Path(str(url.database)).expanduser().resolve())
            if parent is None:
                return Path(f"{identity}-spool")
        parent = parent or user_state_path("roadside-dispatch", appauthor=False) / "spool"
        return parent.expanduser().absolute() / hashlib.sha256(identity.encode()).hexdigest()[:16]

    @property
    def endpoint(self) -> Endpoint | None:
        if self.webhook_url in (None, "off") or not self.webhook_secret:
            return None
        return Endpoint(self.webhook_url, self.webhook_secret.get_secret_value())
