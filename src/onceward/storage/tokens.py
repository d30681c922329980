"""The rows of a server's tokens. Only the hash of a secret is stored."""

from typing import NamedTuple

from onceward.storage.database import Sql


class TokenRow(NamedTuple):
    """A token as it is stored. `scope` is the JSON of its rights and memories. Times are in microseconds."""

    id: str
    name: str
    scope: str
    created_at: int
    expires_at: int | None
    revoked_at: int | None = None


_SELECT = f"SELECT {', '.join(TokenRow._fields)} FROM ow_tokens"
_IN_ORDER = "ORDER BY created_at, id"


def insert(sql: Sql, secret_hash: str, row: TokenRow) -> None:
    sql.execute("INSERT INTO ow_tokens VALUES (?, ?, ?, ?, ?, ?, ?)", secret_hash, *row)


def find(sql: Sql, secret_hash: str) -> TokenRow | None:
    row = sql.row(f"{_SELECT} WHERE hash = ?", secret_hash)
    return TokenRow(*row) if row else None


def every(sql: Sql) -> list[TokenRow]:
    return [TokenRow(*row) for row in sql.rows(f"{_SELECT} {_IN_ORDER}")]


def revoke(sql: Sql, id_or_name: str, secret_hash: str, now: int) -> list[TokenRow]:
    """Revokes the tokens that have this id, name or hash, and returns them."""
    named, keys = "(id = ? OR name = ? OR hash = ?)", (id_or_name, id_or_name, secret_hash)
    sql.execute(f"UPDATE ow_tokens SET revoked_at = ? WHERE revoked_at IS NULL AND {named}", now, *keys)
    return [TokenRow(*row) for row in sql.rows(f"{_SELECT} WHERE {named} {_IN_ORDER}", *keys)]
