"""The subjects, fields and values that a memory's facts use, each found through an index."""

from collections.abc import Iterable
from typing import Any

from onceward.core.causes import Cause
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import nearest
from onceward.ledger.transaction import Transaction
from onceward.views.state.fact_reader import FactReader
from onceward.views.state.rows import HEADS, folded

_CANDIDATES = 2_000
_UNEXPIRED = "field = ? AND (valid_until IS NULL OR valid_until > ?)"


def _distinct(tx: Transaction, column: str, limit: int, scope: str = "1 = 1", *parameters: Any) -> list[str]:
    """Hops from one value of an index to the next, so the cost is in the values and not in the rows."""
    first = (
        f"SELECT {column} FROM ow_facts WHERE memory = ? AND {scope} AND {column} > {{}} ORDER BY 1 LIMIT 1"
    )
    rows = tx.rows(
        f"WITH RECURSIVE hops(name) AS (SELECT ({first.format('?')}) UNION ALL "
        f"SELECT ({first.format('hops.name')}) FROM hops WHERE name IS NOT NULL) "
        "SELECT name FROM hops WHERE name IS NOT NULL LIMIT ?",
        tx.memory,
        *parameters,
        "",
        tx.memory,
        *parameters,
        limit,
    )
    return [name for (name,) in rows]


def fields(tx: Transaction) -> list[str]:
    return _distinct(tx, "field", 2**62)


def subjects_spelt(tx: Transaction, words: Iterable[str]) -> dict[str, tuple[str, ...]]:
    hashes = {word: folded(word) for word in words}
    query = (
        "SELECT DISTINCT folded_subject, subject FROM ow_facts WHERE memory = ? AND folded_subject IN (...)"
    )
    found: dict[str, list[str]] = {}
    for folded_subject, subject in tx.rows_in(query, tx.memory, among=set(hashes.values())):
        found.setdefault(folded_subject, []).append(subject)
    return {word: tuple(sorted(found[key])) for word, key in hashes.items() if key in found}


def values(tx: Transaction, field: str, limit: int) -> list[Any]:
    now = to_micros(tx.now)
    query = f"{_UNEXPIRED} AND value_hash = ? LIMIT 1"
    hashes = _distinct(tx, "value_hash", limit, _UNEXPIRED, field, now)
    heads = [head for key in hashes for head in HEADS.where(tx, query, field, now, key)]
    return FactReader(tx).values(heads)


def count_values(tx: Transaction, field: str) -> int:
    query = f"SELECT count(DISTINCT value_hash) FROM ow_facts WHERE memory = ? AND {_UNEXPIRED}"
    return int(tx.value(query, tx.memory, field, to_micros(tx.now)))


def doubts(tx: Transaction, subject: str | None, field: str | None) -> list[Note]:
    """A note for each name that no fact or proposal has, with the nearest one that is known."""
    notes = []
    for column, name in (("subject", subject), ("field", field)):
        query = f"SELECT 1 FROM ow_facts WHERE memory = ? AND {column} = ? LIMIT 1"
        if name is not None and not tx.row(query, tx.memory, name):
            guess = nearest(name, _candidates(tx, column, name))
            hint = f"; the nearest is {guess!r}" if guess else ""
            cause: Cause = "unknown-subject" if column == "subject" else "unknown-field"
            notes.append(Note(cause, f"no fact has the {column} {name!r}{hint}"))
    return notes


def _candidates(tx: Transaction, column: str, name: str) -> Iterable[str]:
    if column == "field":
        return _distinct(tx, column, _CANDIDATES)
    query = "SELECT subject FROM ow_facts WHERE memory = ? AND subject {} ? ORDER BY subject {} LIMIT 50"
    neighbours = (tx.rows(query.format(*side), tx.memory, name) for side in ((">", "ASC"), ("<", "DESC")))
    return subjects_spelt(tx, [name]).get(name) or {subject for rows in neighbours for (subject,) in rows}
