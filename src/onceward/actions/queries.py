"""Reading operations, each as it stands now."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, get_args

from onceward.actions import table
from onceward.actions.machine import STATUS, UNRESOLVED, Status
from onceward.actions.record import Record
from onceward.actions.results import Operation, Operations, operation_of
from onceward.actions.table import Stage
from onceward.actions.update import OperationUpdate
from onceward.core.errors import InvalidInput
from onceward.core.pages import key_in
from onceward.core.results import Note
from onceward.core.times import from_micros, to_micros
from onceward.core.values import check_name, check_whole
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction

_JUST_COMPLETED = timedelta(hours=24)
_COMPLETED_IN_VIEW = 10
_UNRESOLVED_IN_VIEW = 50
_MOST_JUDGED = 500
_SETTLED_AT = {
    "completed": Stage.COMPLETED,
    "refused": Stage.WITHOUT_EFFECT,
    "not-sent": Stage.WITHOUT_EFFECT,
}
_ANY_IN_VIEW = f"SELECT 1 FROM ow_operations WHERE memory = ? AND stage > {Stage.WITHOUT_EFFECT} LIMIT 1"


def seen_now(tx: Transaction, record: Record) -> Operation:
    change = OperationUpdate(tx, record)
    return operation_of(change.record, change.current)


def in_view(ledger: Ledger, now: datetime | None) -> Operations:
    with ledger.read() as tx:
        if not tx.value(_ANY_IN_VIEW, tx.memory):
            return Operations((), 0)
        waiting, unshown = _newest_unresolved(tx)
        recent = f"AND stage = {Stage.COMPLETED} AND completed_at >= ?"
        since = to_micros(now or tx.now) - _JUST_COMPLETED // timedelta(microseconds=1)
        newest = table.select(
            tx, f"{recent} ORDER BY completed_at DESC, number DESC LIMIT {_COMPLETED_IN_VIEW}", since
        )
        completed = _count(tx, recent, [since]) if len(newest) == _COMPLETED_IN_VIEW else len(newest)
        shown = (*waiting, *(seen_now(tx, record) for record in newest))
    left_out = completed - len(newest)
    notes = []
    if unshown:
        message = f"{unshown:,} older operations were unresolved when last recorded, and are not shown"
        notes.append(Note("unresolved-cut", message))
    if left_out:
        message = f"{left_out:,} more operations completed in the last day and are not shown"
        notes.append(Note("operations-cut", message))
    return Operations(shown, len(shown) + unshown + left_out, None, tuple(notes))


def _newest_unresolved(tx: Transaction) -> tuple[list[Operation], int]:
    """The newest few, oldest first, and how many more there are.

    A moved basis closes an unsent operation without any write, and only reading it tells. Those that are
    not read therefore count as recorded, which may be too many and is never too few.
    """
    waiting, unread = list[Operation](), table.count_unresolved(tx)
    for record in table.newest_unresolved(tx, _MOST_JUDGED, _UNRESOLVED_IN_VIEW):
        unread -= 1
        if (operation := seen_now(tx, record)).unresolved:
            waiting.append(operation)
            if len(waiting) == _UNRESOLVED_IN_VIEW:
                break
    return waiting[::-1], unread


def table_rows(tx: Transaction) -> list[dict[str, Any]]:
    """The rows of the SQL table `operations`, oldest first."""
    return [table_row(OperationUpdate(tx, record).record) for record in table.select(tx, "ORDER BY number")]


def table_row(record: Record) -> dict[str, Any]:
    return {
        **{name: getattr(record, name) for name in ("memory", "key", "action", "request", "forgotten")},
        "status": STATUS[record.standing.phase],
        "cause": record.standing.cause,
        "ts": from_micros(record.opened_at),
        "arguments": record.payload or None,
    }


def check_status(status: str | None) -> None:
    if status is not None and status not in (known := (*get_args(Status), "unresolved")):
        raise InvalidInput(f"status must be one of {', '.join(known)}, not {status!r}")


def has_status(record: Record, status: str | None) -> bool:
    phase = record.standing.phase
    return status in (None, STATUS[phase]) or (status == "unresolved" and phase in UNRESOLVED)


def page(
    ledger: Ledger,
    *,
    status: str | None,
    action: str | None,
    request: str | None,
    limit: int | None,
    cursor: int | str | None,
) -> Operations:
    if isinstance(cursor, str):
        (cursor,) = key_in(cursor, int)
    before = 2**62 if cursor is None else check_whole(cursor, "cursor")
    with ledger.read() as tx:
        where, values = _having_status(tx, status)
        if action is not None:
            where, values = f"{where} AND action = ?", [*values, check_name(action, "action")]
        if request is not None:
            where += f" AND {_among(table.numbers_of(tx, check_name(request, 'request')))}"
        total = _count(tx, where, values)
        most = total if limit is None else min(check_whole(limit, "limit", 1), total)
        found = table.select(
            tx, f"{where} AND number < ? ORDER BY number DESC LIMIT ?", *values, before, most + 1
        )
        operations = tuple(seen_now(tx, record) for record in found[:most])
    if len(found) <= most:
        return Operations(operations, total)
    note = Note("more", f"these are {most:,} of {total:,} operations; the cursor leads to older ones")
    return Operations(operations, total, found[most - 1].number, (note,))


def _having_status(tx: Transaction, status: str | None) -> tuple[str, list[object]]:
    if status is None:
        return "", []
    check_status(status)
    # A moved basis or an expired approval changes a status without any write, so these are judged afresh.
    live = [
        each.number for each in table.unresolved(tx) if has_status(OperationUpdate(tx, each).record, status)
    ]
    if status not in _SETTLED_AT:
        return f"AND {_among(live)}", []
    settled = f"stage = {_SETTLED_AT[status]} AND status = ?"
    return f"AND ({settled} OR {_among(live)})" if live else f"AND {settled}", [status]


def _among(numbers: Sequence[int]) -> str:
    """Spelt out, since there may be more than a query takes as parameters. No operation has the number 0."""
    return f"number IN ({', '.join(map(str, numbers)) or 0})"


def _count(tx: Transaction, where: str, values: Sequence[object]) -> int:
    return int(tx.value(f"SELECT count(*) FROM ow_operations WHERE memory = ? {where}", tx.memory, *values))
