"""Corrections by a token or a model: who made each, and the kinds of event that they may not correct.

A correction takes an event out of every count, so it is no plain append. The application's own are free.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from onceward.core.errors import Denied, InvalidInput
from onceward.core.events import Entry
from onceward.core.results import Note
from onceward.core.values import check_name, quoted
from onceward.ledger.records import Records
from onceward.ledger.transaction import Transaction

_EVERY_KIND = "*"
_PROTECTED = "protected-kinds"
# A family of records: who made the correction at a seq.
_MADE_BY = "corrected-by"
_SINCE = "SELECT seq, id, replaces_seq FROM ow_events WHERE memory = ? AND seq > ? AND replaces_seq > 0"


def protected(tx: Transaction) -> tuple[str, ...]:
    return tuple(tx.setting(_PROTECTED) or ())


def protect(tx: Transaction, kinds: Iterable[str]) -> None:
    if isinstance(kinds, str | bytes) or not isinstance(kinds, Iterable):
        raise InvalidInput(f"kinds must be a list of kinds, not {type(kinds).__name__}")
    tx.set_setting(_PROTECTED, sorted({check_name(kind, "kind") for kind in kinds}) or None)


@contextmanager
def made_by(tx: Transaction, by: str, *, any_replaces: bool) -> Iterator[None]:
    """Records who made the corrections that the block appends. Raises `Denied` for one of a protected kind.

    `any_replaces` is whether any of its events has that key; a plain append then costs no statement more.
    """
    before = tx.seq
    yield
    if not any_replaces:
        return
    made, kinds = tx.rows(_SINCE, tx.memory, before), protected(tx)
    if kinds:
        for old in tx.entries_at(seq for _, _, seq in made):
            if old.kind in kinds or _EVERY_KIND in kinds:
                raise Denied(
                    f"event {quoted(old.id)} is of a kind that this memory protects, so only its application "
                    "may replace it; store the correction as a new event"
                )
    for seq, event_id, _ in made:
        Records(tx, _MADE_BY).put(str(seq), by, [event_id])


def notes_on(tx: Transaction, entry: Entry) -> Iterator[Note]:
    """What replaced this event, and who made that correction or this one."""
    if entry.replaced_by is not None:
        (newer,) = tx.entries_at([entry.replaced_by])
        by = Records(tx, _MADE_BY).get(str(newer.seq))
        who = "" if by is None else f", which {quoted(by)} stored"
        yield Note("replaced", f"this event was replaced by {newer.id!r}{who}")
    if entry.replaces_seq and (by := Records(tx, _MADE_BY).get(str(entry.seq))) is not None:
        yield Note("corrected-by", f"{quoted(by)} stored this in place of {entry.replaces!r}")
