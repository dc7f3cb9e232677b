"""Accounts and API keys for the board and the API.

Every secret is generated here with 96 bits or more, so an unsalted hash is sufficient.
"""

import hashlib
import secrets
from dataclasses import dataclass

from sqlalchemy import delete, select

from dispatch.store.change import AGENT, CALLER
from dispatch.store.database import Database
from dispatch.store.tables import AccountRow, Role, SignInRow
from voice.errors import UserError

MAX_NAME_LENGTH = 40
BOARD_TOKEN = "Board token"
SYSTEM = "System"
RESERVED_NAMES = {name.casefold() for name in (AGENT, CALLER, BOARD_TOKEN, SYSTEM)}


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role = "dispatcher"


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def matches_hash(secret: str, expected_hash: str) -> bool:
    return secrets.compare_digest(hash_secret(secret), expected_hash)


def generate_secret() -> str:
    """Return 96 random bits as hex, which a double click selects whole."""
    return secrets.token_hex(12)


def normalise_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise UserError(f"A name is 1 to {MAX_NAME_LENGTH} printable characters.")
    if name.casefold() in RESERVED_NAMES:
        raise UserError(f'"{name}" already means something in a job\'s history: use another name.')
    return name


IS_TOKEN_SIGN_IN = SignInRow.key.not_in(select(AccountRow.key))


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, role: Role) -> str:
        """Return the new password or API key. Only its hash is stored."""
        name, secret = normalise_name(name), generate_secret()
        key = name.casefold()
        with self._database.write() as session:
            if session.get(AccountRow, key):
                raise UserError(f'"{name}" exists already: remove it first to replace its secret.')
            session.add(AccountRow(key=key, name=name, role=role, secret_hash=hash_secret(secret)))
            # Sessions opened under this name with the shared token do not belong to the account.
            session.execute(delete(SignInRow).where(SignInRow.key == key))
        return secret

    def remove(self, name: str) -> bool:
        """End the sign-ins under `name`, and delete its account. Return whether it had one."""
        key = normalise_name(name).casefold()
        with self._database.write() as session:
            # Locked first, so that a concurrent sign-in is either refused or deleted here.
            if account := session.get(AccountRow, key, with_for_update=True):
                session.delete(account)
            sign_in_keys = session.scalars(
                delete(SignInRow).where(SignInRow.key == key).returning(SignInRow.key)
            ).all()
            if not (account or sign_in_keys):
                raise UserError(f'There is no dispatcher or API key named "{name}".')
        return account is not None

    def list_actors(self) -> list[Actor]:
        with self._database.read() as session:
            rows = session.scalars(select(AccountRow).order_by(AccountRow.role, AccountRow.key))
            return [Actor(row.name, row.role) for row in rows]

    def list_token_users(self) -> list[str]:
        """Return the names that are signed in with the shared token."""
        is_current = SignInRow.expires_at > self._database.now()
        with self._database.read() as session:
            rows = session.scalars(
                select(SignInRow).where(IS_TOKEN_SIGN_IN, is_current).order_by(SignInRow.key)
            )
            return list({row.key: row.name for row in rows}.values())

    def find_by_api_key(self, secret: str) -> Actor | None:
        with self._database.read() as session:
            row = session.scalar(select(AccountRow).filter_by(secret_hash=hash_secret(secret)))
            return Actor(row.name, row.role) if row and row.role == "system" else None
