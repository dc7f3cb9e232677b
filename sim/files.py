"""Reading and validation helpers for the simulator's input files."""

from pathlib import Path

from pydantic import ValidationError

from voice.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it again as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def format_validation_error(error: ValidationError) -> str:
    """Return a one-line message that names the invalid key."""
    details = error.errors()
    # A misspelt key also causes a "missing" error for the correct key, which is less informative.
    detail = next((d for d in details if d["type"] == "extra_forbidden"), details[0])
    key = ".".join(str(step + 1 if isinstance(step, int) else step) for step in detail["loc"])
    message = detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "extra_forbidden":
        message = "no such key"
    return f"{key.partition('.[key]')[0]}: {message}" if key else message


def ensure_list(value: object) -> object:
    """Wrap a single string in a list, and return any other `value` unchanged."""
    return [value] if isinstance(value, str) else value
