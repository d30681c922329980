"""How far a memory's messages have been read, and what has gone wrong. No user's text is kept here."""

from collections.abc import Sequence
from typing import NamedTuple

from onceward.core.events import DEFAULT_KIND
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.ledger.records import Records
from onceward.ledger.sources import sources_of
from onceward.ledger.transaction import Transaction
from onceward.models.chat import PASSING_CAUSES

# The cause of the last failure, until a call works again.
FAILURE = "extraction-failure"
# A family of records: the messages that the model failed on, though it could read others.
SET_ASIDE = "extraction-set-aside"
_CURSOR = "extraction"
_IDS_NAMED = 5
_MOST_TRIES = 4
# What a model or a tool said is no evidence.
_SAID_BY_PEOPLE = (
    "FROM ow_events WHERE memory = ? AND seq >= ? AND kind = ? AND replaced_by IS NULL AND text <> '' "
    "AND (role IS NULL OR role NOT IN ('assistant', 'tool', 'system', 'developer'))"
)


class Place(NamedTuple):
    """Where reading goes on: a position in the ledger, and a character of that message."""

    seq: int
    character: int = 0


def place_of(tx: Transaction) -> Place:
    return Place(*tx.setting(_CURSOR) or (1, 0))


def move_to(tx: Transaction, place: Place) -> None:
    tx.set_setting(_CURSOR, list(place))


def unread(tx: Transaction, *, with_tables: bool, limit: int = 2**62) -> list[int]:
    """The positions of the messages that are still to be read.

    The rows of an imported log or table are messages too, but nobody said them, unless they have a role.
    """
    first = place_of(tx).seq
    if first > tx.seq:
        return []
    tables = [] if with_tables else [s for s in sources_of(tx) if s.last_seq >= first]
    seqs: list[int] = []
    for start, end, is_table in _stretches(first, tx.seq, [(s.first_seq, s.last_seq) for s in tables]):
        query = f"SELECT seq {_SAID_BY_PEOPLE} AND seq <= ?{' AND role IS NOT NULL' * is_table}"
        rows = tx.rows(
            f"{query} ORDER BY seq LIMIT ?", tx.memory, start, DEFAULT_KIND, end, limit - len(seqs)
        )
        seqs += [seq for (seq,) in rows]
    return seqs


def _stretches(first: int, last: int, tables: list[tuple[int, int]]) -> list[tuple[int, int, bool]]:
    stretches = []
    for start, end in tables:
        stretches += [(first, start - 1, False), (max(first, start), end, True)]
        first = end + 1
    return [each for each in (*stretches, (first, last, False)) if each[0] <= each[1]]


class SetAside(NamedTuple):
    """A message that the model failed on, with the last cause and how often it has been tried."""

    id: str
    cause: str
    tries: int

    @property
    def may_pass(self) -> bool:
        """Whether it is worth trying again with the next messages, unasked."""
        return self.cause in PASSING_CAUSES and self.tries < _MOST_TRIES


def set_aside(tx: Transaction, limit: int = 2**62) -> list[SetAside]:
    return [SetAside(**body) for _, body in Records(tx, SET_ASIDE).page(limit=limit)]


def standing_notes(tx: Transaction, *, is_automatic: bool) -> Sequence[Note]:
    """What keeps the extracted facts from being up to date. Unread messages count only if a model is due."""
    notes = []
    if is_automatic and (count := len(unread(tx, with_tables=False, limit=100))):
        notes.append(Note("unread", f"{count}{' or more' * (count == 100)} messages are not extracted yet"))
    if cause := tx.setting(FAILURE):
        notes.append(
            Note("extraction-failed", f"the model that extracts is failing ({cause}); it is retried")
        )
    return [*notes, *set_aside_notes(tx)]


def set_aside_notes(tx: Transaction) -> Sequence[Note]:
    if not (aside := set_aside(tx, _IDS_NAMED + 1)):
        return ()
    named = ", ".join(f"{quoted(each.id)} ({each.cause})" for each in aside[:_IDS_NAMED])
    message = f"the model could not read {named}{' and more' * bool(aside[_IDS_NAMED:])}"
    return (Note("set-aside", f"{message}; extract(retry=True) tries again"),)


def has_run(tx: Transaction) -> bool:
    return tx.setting(_CURSOR) is not None
