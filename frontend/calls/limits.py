"""Rate limits on new calls, and on the messages within a call."""

import logging

from cachetools import LRUCache

from frontend.rate_limits import MAX_TRACKED_CLIENTS, RateLimiter
from frontend.settings import WebSettings

logger = logging.getLogger(__name__)

_HOURLY_CALLS_PER_CONCURRENT_CALL = 15


class CallRateLimiter:
    """Limits each client's new calls.

    A redial continues its request instead of adding one, so it has a limit of its own: other
    callers behind the same carrier address cannot lock out a driver whose line has dropped.
    """

    def __init__(self, settings: WebSettings) -> None:
        per_hour = settings.max_calls_per_client_per_hour or (
            _HOURLY_CALLS_PER_CONCURRENT_CALL * settings.max_calls_per_client
        )
        self._new_calls = RateLimiter(burst=max(1, per_hour // 3), per_hour=per_hour)
        self._redials = RateLimiter(burst=20, per_hour=360)
        self._warnings = RateLimiter(burst=1, per_hour=12)
        # A client can invent a resume token, so only one that was admitted here is a redial.
        self._admitted_tokens = LRUCache[str, None](MAX_TRACKED_CLIENTS)

    def admit_call(self, client: str, resume_token: str | None) -> bool:
        is_allowed_redial = (
            resume_token is not None
            and resume_token in self._admitted_tokens
            and self._redials.consume(resume_token)
        )
        if not (is_allowed_redial or self._new_calls.consume(client)):
            if self._warnings.consume("refusal"):
                logger.warning(
                    "Refusing a client's calls, over ROADSIDE_MAX_CALLS_PER_CLIENT_PER_HOUR. "
                    "A proxy counts as one client unless it is in ROADSIDE_TRUSTED_PROXIES."
                )
            return False
        if resume_token:
            self._admitted_tokens[resume_token] = None
        return True

    def forget_token(self, resume_token: str) -> None:
        """Count the token's next call as a new one, since it will not continue a request."""
        self._admitted_tokens.pop(resume_token, None)


class TokenBucket:
    def __init__(
        self, *, rate_per_s: float, initial_tokens: float, capacity: float, now_s: float
    ) -> None:
        self._rate_per_s = rate_per_s
        self._capacity = capacity
        self._tokens = initial_tokens
        self._updated_s = now_s

    def consume(self, amount: float, now_s: float) -> bool:
        refill = (now_s - self._updated_s) * self._rate_per_s
        self._tokens = min(self._capacity, self._tokens + refill) - amount
        self._updated_s = now_s
        return self._tokens >= 0
