"""The board's sign-ins, which every process shares through the database.

A sign-in or sign-out takes effect in its own process first, and is written as soon as the database
accepts it. So a full disk neither locks dispatchers out nor keeps them signed in.
"""

import hashlib
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from dispatch.backend import BackendError
from dispatch.store.accounts import (
    IS_TOKEN_SIGN_IN,
    Actor,
    hash_secret,
    matches_hash,
    normalise_name,
)
from dispatch.store.database import Database
from dispatch.store.tables import AccountRow, SharedSettingRow, SignInRow

SESSION_LIFETIME = timedelta(hours=16)
_TOKEN_FINGERPRINT = "board_token_fingerprint"
_FLUSH_LOCK_TIMEOUT_S = 1


@dataclass(frozen=True, kw_only=True)
class SignIn(Actor):
    sign_in_id: str
    expires_at: datetime


@dataclass(frozen=True)
class VerifiedUser:
    name: str
    password_hash: str | None
    """`None` for a user of the shared token."""

    @property
    def key(self) -> str:
        return self.name.casefold()


def get_sign_in_id(cookie: str) -> str:
    """Return an identifier that a page may hold, from which `cookie` cannot be recovered."""
    return hash_secret(f"id:{cookie}")[:24]


class SignIns:
    def __init__(self, database: Database, *, token: str, token_setting: str) -> None:
        """A change of `token_setting` permanently ends the sign-ins that used the shared token."""
        self._database = database
        self._token = token
        self._token_setting = token_setting
        self._is_token_setting_saved = False
        self._unsaved: dict[str, tuple[VerifiedUser, datetime]] = {}
        """The user and the expiry time, by cookie."""
        self._revoked_cookies: set[str] = set()
        self._flush_lock = threading.Lock()
        self._try_flush()

    def verify_user(self, name: str, secret: str) -> VerifiedUser | None:
        """The shared token is not accepted for a name that has an account."""
        name = normalise_name(name)
        with self._database.read() as session:
            account = session.get(AccountRow, name.casefold())
        if account is None:
            is_token = matches_hash(secret, hash_secret(self._token))
            return VerifiedUser(name, None) if is_token else None
        is_password = account.role == "dispatcher" and matches_hash(secret, account.secret_hash)
        return VerifiedUser(account.name, account.secret_hash) if is_password else None

    def create(self, user: VerifiedUser, *, replaced_cookie: str | None) -> tuple[SignIn, str]:
        """Return the sign-in and its cookie."""
        cookie, expires_at = secrets.token_urlsafe(32), self._database.now() + SESSION_LIFETIME
        self._unsaved[cookie] = (user, expires_at)
        if replaced_cookie:
            self._revoked_cookies.add(replaced_cookie)
        self._try_flush()
        return SignIn(user.name, sign_in_id=get_sign_in_id(cookie), expires_at=expires_at), cookie

    def revoke(self, cookie: str) -> None:
        # Anybody can send a cookie, and an invalid one must not take the write lock.
        with suppress(BackendError):
            if self.find(cookie) is None:
                return
        self._revoked_cookies.add(cookie)
        self._try_flush()

    def find(self, cookie: str) -> SignIn | None:
        if cookie in self._revoked_cookies:
            return None
        unsaved = self._unsaved.get(cookie)
        with self._database.read() as session:
            if unsaved and _is_user_current(session, unsaved[0]):
                name, expires_at = unsaved[0].name, unsaved[1]
            elif row := session.scalar(
                select(SignInRow).where(SignInRow.token_hash.in_(self._hash_cookie(cookie)))
            ):
                name, expires_at = row.name, row.expires_at
            else:
                return None
        if expires_at <= self._database.now():
            return None
        return SignIn(name, sign_in_id=get_sign_in_id(cookie), expires_at=expires_at)

    def flush(self) -> None:
        """Write what only this process knows. On `BackendError`, it is kept for the next call."""
        if self._is_token_setting_saved and not (self._unsaved or self._revoked_cookies):
            return
        if not self._flush_lock.acquire(timeout=_FLUSH_LOCK_TIMEOUT_S):
            raise BackendError("the database is too busy")
        try:
            revoked_cookies, unsaved = self._revoked_cookies.copy(), self._unsaved.copy()
            with self._database.write() as session:
                if not self._is_token_setting_saved:
                    self._save_token_setting(session)
                for cookie, (user, expires_at) in unsaved.items():
                    self._insert_row(session, cookie, user, expires_at)
                for cookie in revoked_cookies:
                    hashes = self._hash_cookie(cookie)
                    session.execute(delete(SignInRow).where(SignInRow.token_hash.in_(hashes)))
            self._is_token_setting_saved = True
            for cookie in unsaved:
                del self._unsaved[cookie]
            self._revoked_cookies -= revoked_cookies
        finally:
            self._flush_lock.release()

    def _try_flush(self) -> None:
        with suppress(BackendError):
            self.flush()

    def _insert_row(
        self, session: Session, cookie: str, user: VerifiedUser, expires_at: datetime
    ) -> None:
        if _is_user_current(session, user, lock=True):
            account_hash, shared_token_hash = self._hash_cookie(cookie)
            token_hash = account_hash if user.password_hash else shared_token_hash
            # Merged, because a commit that timed out may have succeeded.
            session.merge(
                SignInRow(
                    token_hash=token_hash, key=user.key, name=user.name, expires_at=expires_at
                )
            )

    def _save_token_setting(self, session: Session) -> None:
        row = session.get(SharedSettingRow, _TOKEN_FINGERPRINT)
        salt = row.value.partition(":")[0] if row else secrets.token_hex(16)
        fingerprint = f"{salt}:{_compute_fingerprint(self._token_setting, salt)}"
        # With no row, the previous setting is unknown, and an upgrade must not sign anybody out.
        if row.value != fingerprint if row else self._token_setting == "off":
            session.execute(delete(SignInRow).where(IS_TOKEN_SIGN_IN))
        session.merge(SharedSettingRow(name=_TOKEN_FINGERPRINT, value=fingerprint))

    def _hash_cookie(self, cookie: str) -> tuple[str, str]:
        """Return the hash for an account's sign-in, and for a sign-in with the shared token."""
        setting_hash = hash_secret(self._token_setting)
        return hash_secret(f"account:{cookie}"), hash_secret(f"token:{setting_hash}:{cookie}")


def _is_user_current(session: Session, user: VerifiedUser, *, lock: bool = False) -> bool:
    """Return `False` if the user's account has been removed, replaced or created since."""
    account = session.get(AccountRow, user.key, with_for_update=lock)
    return (account.secret_hash if account else None) == user.password_hash


def _compute_fingerprint(token_setting: str, salt: str) -> str:
    """Use a slow hash, because a person chose the token and backups hold the result."""
    if token_setting in ("", "off"):
        return token_setting
    return hashlib.scrypt(token_setting.encode(), salt=salt.encode(), n=2**14, r=8, p=1).hex()
