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
from onceward.storage import tokens
from onceward.storage.database import Sql
from onceward.storage.tokens import TokenRow
from onceward.store import Store

_FORM = re.compile(r"ow_[\w-]{43}", re.ASCII)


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
            secret, row = self._insert(sql, access, lifetime)
        return secret, self._token(row)

    def create_first(self) -> str | None:
        """A secret with every right on every memory, if the store has never had a token."""
        with self._database.transaction(write=True) as sql:
            self._database.lock_schema(sql)  # servers that start together make one between them
            if tokens.every(sql):
                return None
            owner = Access(secrets.token_hex(6), "owner", RIGHTS, (), (EVERY_MEMORY,))
            return self._insert(sql, owner, None)[0]

    def list(self) -> tuple[Token, ...]:
        with self._database.transaction(write=False) as sql:
            return tuple(map(self._token, tokens.every(sql)))

    def revoke(self, which: str) -> tuple[Token, ...]:
        """Revokes the token with this id or secret, or every token of this name."""
        check_name(which, "a token's id or name")
        with self._database.transaction(write=True) as sql:
            rows = tokens.revoke(sql, which, _hash(which), to_micros(self._clock()))
        if not rows:
            raise NotFound("no token has that id or name; `onceward token list` shows them")
        return tuple(map(self._token, rows))

    def authenticate(self, secret: str) -> Access:
        row = None
        if _FORM.fullmatch(secret):
            with self._database.transaction(write=False) as sql:
                row = tokens.find(sql, _hash(secret))
        if row is None:
            raise Unauthenticated("this store has no such token; `onceward token create` makes one")
        if (status := self._status(row)) != "active":
            raise Unauthenticated(f"the token is {status}")
        return _access(row)

    def _insert(self, sql: Sql, access: Access, lifetime: timedelta | None) -> tuple[str, TokenRow]:
        secret, now = f"ow_{secrets.token_urlsafe(32)}", self._clock()
        scope = {
            "rights": access.rights,
            "memories": access.memories,
            "prefixes": access.prefixes,
            "also": access.also,
        }
        expires_at = None if lifetime is None else to_micros(now + lifetime)
        row = TokenRow(
            access.id, access.name, dump_json(scope, "a token's scope"), to_micros(now), expires_at
        )
        tokens.insert(sql, _hash(secret), row)
        return secret, row

    def _status(self, row: TokenRow) -> str:
        if row.revoked_at is not None:
            return "revoked"
        has_expired = row.expires_at is not None and row.expires_at <= to_micros(self._clock())
        return "expired" if has_expired else "active"

    def _token(self, row: TokenRow) -> Token:
        access = _access(row)
        return Token(
            access.id,
            access.name,
            access.rights,
            access.memories,
            access.prefixes,
            self._status(row),
            from_micros(row.created_at),
            None if row.expires_at is None else from_micros(row.expires_at),
            access.also,
        )


@lru_cache(maxsize=1_024)
def _access(row: TokenRow) -> Access:
    return Access(row.id, row.name, **{key: tuple(names) for key, names in load_json(row.scope).items()})


def _hash(secret: str) -> str:
    # A secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
