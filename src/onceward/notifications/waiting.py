"""What waits for a person anywhere in a store: approvals, unknown operations, proposals and lessons."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from onceward.actions import attention, store_queries
from onceward.actions.machine import Phase
from onceward.actions.update import OperationUpdate
from onceward.core.errors import InvalidInput
from onceward.core.pages import Page, key_in, page_of
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import check_whole
from onceward.ledger.transactions import Transactions

Kind = Literal["approval", "unknown", "proposal", "lesson"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_END = 2**62
_REVIEWED = "FROM ow_waiting w CROSS JOIN ow_memories m WHERE m.memory = w.memory"
_EVENT_ID = "(SELECT e.id FROM ow_events e WHERE e.memory = w.memory AND e.seq = w.item)"


@dataclass(frozen=True, slots=True)
class Waiting:
    """Something that a person must decide. `id` is an operation's key, or a proposal's or a lesson's id."""

    memory: str
    kind: Kind
    id: str
    action: str | None
    since: datetime


class _Source(NamedTuple):
    """The SQL for one kind. `place` is its time, memory and number."""

    rows: str
    place: tuple[str, str, str]
    shown: str


_OPERATION = ("o.waits_since", "o.memory", "o.number"), "o.key, o.action"
_STEADY = f"{store_queries.JOINED} AND o.lapses_at IS NULL AND o.status"
_SOURCES: dict[Kind, _Source] = {
    "approval": _Source(f"{_STEADY} = 'awaiting-approval'", *_OPERATION),
    "unknown": _Source(f"{_STEADY} = 'unknown'", *_OPERATION),
    "proposal": _Source(
        f"{_REVIEWED} AND w.kind = 'proposal'", ("w.since", "w.memory", "w.item"), f"{_EVENT_ID}, NULL"
    ),
    "lesson": _Source(
        f"{_REVIEWED} AND w.kind = 'lesson'", ("w.since", "w.memory", "w.item"), "'L' || w.item, NULL"
    ),
}
_Placed = tuple[tuple[int, ...], Waiting]


def page(
    transactions: Transactions,
    selection: store_queries.OperationFilter,
    kind: str | None,
    limit: int | None,
    cursor: str | None,
) -> Page[Waiting]:
    """The longest waiting first. The selection's period is that in which they began to wait."""
    if kind is not None and kind not in KINDS:
        raise InvalidInput(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    most = _END if limit is None else min(check_whole(limit, "limit", 1), _END)
    after = (-_END, 0, 0, 0) if cursor is None else key_in(cursor, int, int, int, int)
    kinds = [each for each in (KINDS[:2] if selection.action else KINDS) if kind in (None, each)]
    with transactions.database.transaction(write=False) as sql:
        lapsable = store_queries.lapsable(
            sql, transactions.clock, store_queries.OperationFilter(selection.scope, selection.action)
        )
        live = list(_judged(lapsable, selection, kinds)) if {"approval", "unknown"} & {*kinds} else []
        total, found = len(live), [each for each in live if each[0] > after]
        for each in kinds:
            rows, place, shown = _SOURCES[each]
            where, values = selection.condition(place[0])
            total += sql.value(f"SELECT count(*) {rows} AND {where}", *values)
            order = ", ".join(place)
            query = f"SELECT {order}, m.name, {shown} {rows} AND {where} AND ({order}) >= (?, ?, ?)"
            listed = sql.rows(f"{query} ORDER BY {order} LIMIT ?", *values, *after[:3], most + 2)
            found += (placed for row in listed if (placed := _placed(each, *row))[0] > after)
    found.sort(key=lambda placed: placed[0])
    first = page_of(found, most, total, lambda placed: placed[0])
    note = Note("more", f"these are {most:,} of {total:,} that wait; the cursor leads to newer ones")
    return Page(tuple(item for _, item in first), total, first.cursor, (note,) if first.cursor else ())


def _judged(
    changes: Iterator[OperationUpdate], selection: store_queries.OperationFilter, kinds: list[Kind]
) -> Iterator[_Placed]:
    for change in changes:
        record, since = change.record, attention.waits_since(change.record)
        kind: Kind = "approval" if change.phase is Phase.AWAITING else "unknown"
        if since is not None and selection.since <= since < selection.until and kind in kinds:
            yield _placed(
                kind, since, change.tx.memory, record.number, record.memory, record.key, record.action
            )


def _placed(
    kind: Kind, since: int, memory: int, number: int, name: str, id: str, action: str | None
) -> _Placed:
    return (since, memory, number, KINDS.index(kind)), Waiting(name, kind, id, action, from_micros(since))
