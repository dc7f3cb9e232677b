"""Redacts callers' personal data from the SDK's logs."""

import logging
import re

# LiveKit names a phone call's room and participant after the caller's number.
_PHONE_NUMBER = re.compile(r"(?:(?<=_)|\+|%2B)\d{7,15}(?![0-9A-Za-z])")
_PII_PREFIX = "lk.pii."


def redact_personal_data(record: logging.LogRecord) -> bool:
    """Logging filter: drop the SDK's `lk.pii.*` fields and mask phone numbers."""
    record.msg, record.args = record.getMessage(), None
    for name, value in list(vars(record).items()):
        if name.startswith(_PII_PREFIX):
            delattr(record, name)
        elif isinstance(value, str):
            setattr(record, name, _PHONE_NUMBER.sub("<number>", value))
    return True
