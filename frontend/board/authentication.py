"""Identifies who sent a request, and limits the rate at which a client can guess a secret."""

import threading

from cachetools import LRUCache
from fastapi import HTTPException
from starlette.requests import HTTPConnection

from dispatch.store.accounts import BOARD_TOKEN, Accounts, Actor, hash_secret, matches_hash
from dispatch.store.database import Database
from dispatch.store.sign_ins import SignIns, VerifiedUser, get_sign_in_id
from frontend.rate_limits import MAX_TRACKED_CLIENTS, RateLimiter, get_client_id

SESSION_COOKIE = "roadside_board"
SIGNED_OUT_COOKIE = "roadside_signed_out"
"""Set by a page that signs out while offline, since it cannot delete an HttpOnly cookie."""
MAX_FAILURE_BURST = 10
FAILURE_REFILL_S = 20


def get_session_cookie(connection: HTTPConnection, *, ignore_sign_out: bool = False) -> str | None:
    """Return `None` if the page names a sign-in other than the one that the cookie now holds."""
    if SIGNED_OUT_COOKIE in connection.cookies and not ignore_sign_out:
        return None
    cookie = connection.cookies.get(SESSION_COOKIE)
    expected_id = connection.headers.get("x-sign-in") or connection.query_params.get("sign_in")
    return None if cookie and expected_id and expected_id != get_sign_in_id(cookie) else cookie


class Authenticator:
    """A valid cookie or API key is never limited, so a guesser cannot lock out their neighbours."""

    def __init__(self, database: Database, *, token: str, token_setting: str) -> None:
        self.sign_ins = SignIns(database, token=token, token_setting=token_setting)
        self._accounts = Accounts(database)
        self._token_hash = hash_secret(token)
        self._sign_in_failures, self._bearer_failures = (
            RateLimiter(burst=MAX_FAILURE_BURST, per_hour=3600 // FAILURE_REFILL_S)
            for _ in range(2)
        )
        self._rejected_bearers = LRUCache[str, None](MAX_TRACKED_CLIENTS)
        self._rejected_bearers_lock = threading.Lock()

    def authenticate(self, connection: HTTPConnection, bearer: str | None) -> Actor | None:
        if bearer:
            return self._authenticate_bearer(connection, bearer)
        cookie = get_session_cookie(connection)
        return self.sign_ins.find(cookie) if cookie else None

    def verify_user(
        self, connection: HTTPConnection, name: str, secret: str
    ) -> VerifiedUser | None:
        user = self.sign_ins.verify_user(name, secret)
        _enforce_limit(self._sign_in_failures, connection, is_correct=user is not None)
        return user

    def _authenticate_bearer(self, connection: HTTPConnection, secret: str) -> Actor | None:
        if actor := self._accounts.find_by_api_key(secret):
            return actor
        is_token, secret_hash = matches_hash(secret, self._token_hash), hash_secret(secret)
        with self._rejected_bearers_lock:
            # A program that repeats an obsolete key is not guessing.
            if secret_hash in self._rejected_bearers:
                return None
            _enforce_limit(self._bearer_failures, connection, is_correct=is_token)
            if is_token:
                return Actor(BOARD_TOKEN)
            self._rejected_bearers[secret_hash] = None
        return None


def _enforce_limit(failures: RateLimiter, connection: HTTPConnection, *, is_correct: bool) -> None:
    """Over the limit, a correct secret is refused too: otherwise the response would reveal it."""
    client = get_client_id(connection)
    if failures.is_exhausted(client) if is_correct else not failures.consume(client):
        raise HTTPException(
            429,
            f"Too many failed attempts from your network. Try again in {FAILURE_REFILL_S} seconds.",
            {"Retry-After": str(FAILURE_REFILL_S)},
        )
