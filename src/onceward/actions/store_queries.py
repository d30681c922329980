"""Reads operations across a store, each as it stands now.

A row whose `lapses_at` is null has the status that is stored, so an index answers for it. The others, which
are few, are read and judged.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

from onceward.actions import queries
from onceward.actions.machine import Status
from onceward.actions.record import Record
from onceward.actions.results import Operations, operation_of
from onceward.actions.update import OperationUpdate
from onceward.core.pages import key_in, page_of
from onceward.core.results import Note
from onceward.core.times import Clock
from onceward.core.values import check_name, check_whole
from onceward.ledger.scope import Scope
from onceward.ledger.transaction import Head, Transaction
from onceward.ledger.transactions import Transactions
from onceward.storage.database import Sql

JOINED = "FROM ow_operations o CROSS JOIN ow_memories m WHERE m.memory = o.memory"
_SELECT = f"SELECT o.body, m.name, {', '.join(f'm.{name}' for name in Head._fields)} {JOINED}"
_PLACE = ("o.opened_at", "o.memory", "o.number")
_END = 2**62


class OperationFilter(NamedTuple):
    """Which operations to read. The period is that in which they were opened."""

    scope: Scope
    action: str | None = None
    since: int = -_END
    until: int = _END

    def condition(self, opened_at: str = "o.opened_at") -> tuple[str, list[Any]]:
        within, names = self.scope.condition()
        where, values = f"{within} AND {opened_at} >= ? AND {opened_at} < ?", [*names, self.since, self.until]
        if self.action is None:
            return where, values
        return f"{where} AND o.action = ?", [*values, check_name(self.action, "action")]


def judged(sql: Sql, clock: Clock, where: str, *values: Any) -> Iterator[OperationUpdate]:
    for body, name, *head in sql.rows(f"{_SELECT} AND {where}", *values):
        yield OperationUpdate(
            Transaction(sql, name, Head(*head), clock, writable=False), Record.load(body, name)
        )


def lapsable(sql: Sql, clock: Clock, selection: OperationFilter) -> Iterator[OperationUpdate]:
    # Written so that no planner prefers another index to the small one on `lapses_at`.
    where, values = selection.condition("o.opened_at + 0")
    return judged(sql, clock, f"o.lapses_at > ? AND {where}", -_END, *values)


def page(
    transactions: Transactions,
    selection: OperationFilter,
    status: str | None,
    limit: int | None,
    cursor: str | None,
) -> Operations:
    most = _END if limit is None else min(check_whole(limit, "limit", 1), _END)
    before = (_END, 0, 0) if cursor is None else key_in(cursor, int, int, int)
    where, values = selection.condition()
    order = f"({', '.join(_PLACE)}) < (?, ?, ?) ORDER BY {' DESC, '.join(_PLACE)} DESC"
    # Where every memory is in scope, a count needs no names.
    counted = "FROM ow_operations o WHERE 1 = 1" if selection.scope.is_whole_store else JOINED
    clock = transactions.clock
    with transactions.database.transaction(write=False) as sql:
        live = [each for each in lapsable(sql, clock, selection) if queries.has_status(each.record, status)]
        total, found = len(live), [each for each in live if _place(each) < before]
        for stored in _stored_as(status):
            total += sql.value(f"SELECT count(*) {counted} AND {stored} AND {where}", *values)
            found += judged(
                sql, clock, f"{stored} AND {where} AND {order} LIMIT ?", *values, *before, most + 1
            )
    found.sort(key=_place, reverse=True)
    shown = page_of(found, most, total, _place)
    operations = tuple(operation_of(each.record, each.current) for each in shown)
    note = Note("more", f"these are {most:,} of {total:,} operations; the cursor leads to older ones")
    return Operations(operations, total, shown.cursor, (note,) if shown.cursor else ())


def table_rows(
    transactions: Transactions, selection: OperationFilter, status: str | None
) -> list[dict[str, Any]]:
    """The rows of the store's SQL table `operations`, oldest first. With `status`, others may be left out."""
    if status not in (None, *get_args(Status)):
        return []
    where, values = selection.condition()
    clock = transactions.clock
    with transactions.database.transaction(write=False) as sql:
        rows = [(_place(each), queries.table_row(each.record)) for each in lapsable(sql, clock, selection)]
        for stored in _stored_as(status):
            changes = judged(sql, clock, f"{stored} AND {where}", *values)
            rows += ((_place(each), queries.table_row(each.record)) for each in changes)
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


def actions_like(transactions: Transactions, scope: Scope, name: str) -> list[str]:
    """The name itself if some operation has it as its action, and otherwise the names of all actions."""
    within, names = scope.condition()
    with transactions.database.transaction(write=False) as sql:
        if sql.row(f"SELECT 1 {JOINED} AND {within} AND o.action = ? LIMIT 1", *names, name):
            return [name]
        return [action for (action,) in sql.rows(f"SELECT DISTINCT o.action {JOINED} AND {within}", *names)]


def _stored_as(status: str | None) -> Sequence[str]:
    """Conditions on the rows that cannot lapse, each a range of the index by status."""
    queries.check_status(status)
    if status == "unresolved":
        # Those still to be sent are due, which spares a walk through all that were closed unsent.
        due = "SELECT memory, number FROM ow_operations WHERE due_at IS NOT NULL"
        ready = f"(o.memory, o.number) IN ({due}) AND o.status || '' = 'not-sent'"
        tests = ["o.status = 'unknown'", "o.status = 'awaiting-approval'", ready]
    else:
        tests = [f"o.status = '{each}'" for each in ([status] if status else get_args(Status))]
    return [f"{test} AND o.lapses_at IS NULL" for test in tests]


def _place(change: OperationUpdate) -> tuple[int, int, int]:
    return change.record.opened_at, change.tx.memory, change.record.number
