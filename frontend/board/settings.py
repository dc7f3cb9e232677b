from pydantic import SecretStr, field_validator

from voice.environment import EnvSettings

MIN_TOKEN_LENGTH = 16


class BoardSettings(EnvSettings):
    board_token: SecretStr | None = None
    """If unset, a token is generated at each start. "off" allows only named accounts."""

    @field_validator("board_token")
    @classmethod
    def _validate_token(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value() if token else "off"
        if text != "off" and (len(text) < MIN_TOKEN_LENGTH or not text.isascii()):
            raise ValueError(f'use at least {MIN_TOKEN_LENGTH} ASCII characters, or "off"')
        return token
