"""Settings come from the environment and `.env`, and are checked when they are loaded."""

import re
from pathlib import Path
from typing import Self

from dotenv.parser import Binding, parse_stream
from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from voice.errors import UserError

ENV_PREFIX = "ROADSIDE_"
# A variable's name at the start of a line, or after a shell's prefix such as `set` or `$env:`.
_LEADING_NAME = re.compile(r"\W*(?:\w+[ :]+)??((?i:ROADSIDE_\w+)|[A-Z][A-Z0-9]*_[A-Z0-9_]+)")


class EnvSettings(BaseSettings):
    """A field `foo` is `ROADSIDE_FOO`; a vendor's own variable takes a `validation_alias`."""

    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        populate_by_name=True,
        str_strip_whitespace=True,
    )

    @classmethod
    def load(cls) -> Self:
        cls.read_env_file_names()  # python-dotenv would skip a malformed line
        try:
            return cls()
        except ValidationError as error:
            first_error = error.errors()[0]
            message = first_error["msg"].removeprefix("Value error, ")
            if not first_error["loc"]:
                raise UserError(message) from None
            name = str(first_error["loc"][0])
            variable = name if name.isupper() else ENV_PREFIX + name.upper()
            raise UserError(f"{variable}: {message}") from None

    @classmethod
    def read_env_file_names(cls) -> list[str]:
        """Return the names in `.env`. Raise `UserError` if a line fails to set its variable."""
        path = cls.model_config["env_file"]
        if not (isinstance(path, str) and Path(path).is_file()):
            return []
        try:
            with open(path, encoding=cls.model_config["env_file_encoding"]) as file:
                bindings = list(parse_stream(file))
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8 text: save it again as UTF-8") from None
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        for binding in bindings:
            _check_binding(path, binding)
        return [binding.key for binding in bindings if binding.key]


def _check_binding(path: str, binding: Binding) -> None:
    text = binding.original.string
    is_malformed = binding.error or (binding.key and not binding.key.isidentifier())
    if is_malformed and (match := _LEADING_NAME.match(text)):
        # A binding starts with the blank lines before it. Its value may be a secret.
        line_number = binding.original.line + text.count("\n", 0, match.start(1))
        raise UserError(
            f"{path} line {line_number}: write {match[1]}=value, and close any quotation mark"
        )
