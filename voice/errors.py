class UserError(Exception):
    """Invalid input or configuration. The CLI prints the one-line message and exits with 2."""


def describe_failure(part: str, error: BaseException) -> str:
    """Return text that is safe to log. A vendor's own message may quote the caller or a key."""
    status = getattr(error, "status_code", -1)
    advice = ": `roadside doctor` names the key to fix" if status in (401, 403) else ""
    return f"{part}: {f'HTTP {status}' if status > 0 else type(error).__name__}{advice}"
