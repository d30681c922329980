"""A store's tokens. One is read after its request arrives, so a revocation holds at once on every server."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from onceward.core.errors import InvalidInput, NotFound
from onceward.core.times import from_micros, to_micros
from onceward.core.values import check_name, dump_json, load_json
from onceward.internal import transactions_of
from onceward.server.access import EVERY_MEMORY, RIGHTS, Access, Right, parse_rights
from onceward.server.errors import Unauthenticated
from onceward.storage.database import Row, Sql
from onceward.store import Store

_FORM = re.compile(r"ow_[\w-]{43}", re.ASCII)
_SELECT = "SELECT id, name, scope, created_at, expires_at, revoked_at FROM ow_tokens"


@dataclass(frozen=True, slots=True)
class Token:
    """A token as it is listed. `status` is "active", "expired" or "revoked"."""

    id: str
    name: str
    rights: tuple[Right, ...]
    memories: tuple[str, ...]
    prefixes: tuple[str, ...]
    status: str
    created_at: datetime
    expires_at: datetime | None
    also: tuple[str, ...] = ()


class Tokens:
    def __init__(self, store: Store) -> None:
        transactions = transactions_of(store)
        self._database = transactions.database
        self._clock = transactions.clock

    def create(
        self,
        name: str,
        rights: Iterable[str],
        *,
        memories: Iterable[str] = (),
        prefixes: Iterable[str] = (),
        also: Iterable[str] = (),
        lifetime: timedelta | None = None,
    ) -> tuple[str, Token]:
        """The secret, which cannot be shown again, and the token. The prefix "" reaches every memory."""
        access = Access(
            secrets.token_hex(6),
            check_name(name, "a token's name"),
            parse_rights(rights),
            tuple(check_name(memory, "a memory's name") for memory in memories),
            tuple(prefix and check_name(prefix, "a prefix") for prefix in prefixes),
            tuple(check_name(memory, "a memory's name") for memory in also),
        )
        if not access.memories and not access.prefixes:
            raise InvalidInput("a token needs at least one memory or prefix")
        with self._database.transaction(write=True) as sql:
            secret = self._insert(sql, access, lifetime)
            return secret, self._token(sql.rows(f"{_SELECT} WHERE id = ?", access.id)[0])

    def create_first(self) -> str | None:
        """A secret with every right on every memory, if the store has never had a token."""
        with self._database.transaction(write=True) as sql:
            self._database.lock_schema(sql)  # servers that start together make one between them
            if sql.row("SELECT 1 FROM ow_tokens LIMIT 1"):
                return None
            return self._insert(sql, Access(secrets.token_hex(6), "owner", RIGHTS, (), (EVERY_MEMORY,)), None)

    def list(self) -> tuple[Token, ...]:
        with self._database.transaction(write=False) as sql:
            return tuple(map(self._token, sql.rows(f"{_SELECT} ORDER BY created_at, id")))

    def revoke(self, which: str) -> tuple[Token, ...]:
        """Revokes the token with this id or secret, or every token of this name."""
        keys = (check_name(which, "a token's id or name"), which, _hash(which))
        named = "(id = ? OR name = ? OR hash = ?)"
        with self._database.transaction(write=True) as sql:
            query = f"UPDATE ow_tokens SET revoked_at = ? WHERE revoked_at IS NULL AND {named}"
            sql.execute(query, to_micros(self._clock()), *keys)
            rows = sql.rows(f"{_SELECT} WHERE {named} ORDER BY created_at, id", *keys)
        if not rows:
            raise NotFound("no token has that id or name; `onceward token list` shows them")
        return tuple(map(self._token, rows))

    def authenticate(self, secret: str) -> Access:
        row = None
        if _FORM.fullmatch(secret):
            with self._database.transaction(write=False) as sql:
                row = sql.row(f"{_SELECT} WHERE hash = ?", _hash(secret))
        if row is None:
            raise Unauthenticated("this store has no such token; `onceward token create` makes one")
        if (status := self._status(row)) != "active":
            raise Unauthenticated(f"the token is {status}")
        return _access(row)

    def _insert(self, sql: Sql, access: Access, lifetime: timedelta | None) -> str:
        secret, now = f"ow_{secrets.token_urlsafe(32)}", self._clock()
        scope = {
            "rights": access.rights,
            "memories": access.memories,
            "prefixes": access.prefixes,
            "also": access.also,
        }
        sql.execute(
            "INSERT INTO ow_tokens VALUES (?, ?, ?, ?, ?, ?, NULL)",
            *(_hash(secret), access.id, access.name, dump_json(scope, "a token's scope"), to_micros(now)),
            None if lifetime is None else to_micros(now + lifetime),
        )
        return secret

    def _status(self, row: Row) -> str:
        *_, expires_at, revoked_at = row
        if revoked_at is not None:
            return "revoked"
        return "expired" if expires_at is not None and expires_at <= to_micros(self._clock()) else "active"

    def _token(self, row: Row) -> Token:
        access, (*_, created_at, expires_at, _) = _access(row), row
        return Token(
            access.id,
            access.name,
            access.rights,
            access.memories,
            access.prefixes,
            self._status(row),
            from_micros(created_at),
            None if expires_at is None else from_micros(expires_at),
            access.also,
        )


@lru_cache(maxsize=1_024)
def _access(row: Row) -> Access:
    token_id, name, scope, *_ = row
    return Access(token_id, name, **{key: tuple(names) for key, names in load_json(scope).items()})


def _hash(secret: str) -> str:
    # A secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
