"""The location field."""

from dispatch.fields.location.spec import LOCATION

__all__ = ["LOCATION"]
