"""The operations that a worker must look at now, found from an index whatever the size of the store."""

from collections.abc import Sequence

from onceward.actions import hold
from onceward.actions.engine import Engine
from onceward.actions.table import HELD
from onceward.core.times import to_micros
from onceward.ledger.scope import Scope
from onceward.ledger.transactions import Transactions


def lapsing(transactions: Transactions, scope: Scope, most: int = 100) -> list[tuple[str, str]]:
    """The memory and key of some whose lease or approval has run out, or whose basis may have moved."""
    return _before_now(transactions, scope, most, "o.lapses_at", "1 = 1")


def due(transactions: Transactions, scope: Scope, action: str, most: int = 100) -> list[tuple[str, str]]:
    """The memory and key of some that are to be looked up or sent, the longest due first.

    None is due while sends are held, so that no backoff grows meanwhile.
    """
    condition = f"o.action = ? AND NOT EXISTS ({hold.SELECT_SINCE})"
    return _before_now(transactions, scope, most, "o.due_at", condition, action)


def put_off_beyond(
    transactions: Transactions, scope: Scope, actions: Sequence[str], moment: int
) -> list[tuple[str, str]]:
    """The memory and key of those that nothing would look at before that moment, and that are not held."""
    within, names = scope.condition()
    query = (
        "SELECT m.name, o.key FROM ow_operations o CROSS JOIN ow_memories m "
        f"WHERE m.memory = o.memory AND {within} AND "
    )
    with transactions.database.transaction(write=False) as sql:
        found = sql.rows(f"{query} o.lapses_at > ?", *names, moment)
        for action in actions:
            found += sql.rows(
                f"{query} o.action = ? AND o.due_at > ? AND o.due_at < ?", *names, action, moment, HELD
            )
    return found


def record_lapse(engine: Engine, key: str) -> bool:
    """Whether anything had lapsed."""
    with engine.changing(key) as change:
        has_lapsed = change.unsaved
        change.reschedule()
    return has_lapsed


def _before_now(
    transactions: Transactions, scope: Scope, most: int, column: str, condition: str, *values: str
) -> list[tuple[str, str]]:
    within, names = scope.condition()
    with transactions.database.transaction(write=False) as sql:
        return sql.rows(
            "SELECT m.name, o.key FROM ow_operations o CROSS JOIN ow_memories m WHERE m.memory = o.memory "
            f"AND {within} AND {condition} AND {column} <= ? ORDER BY {column} LIMIT ?",
            *names,
            *values,
            to_micros(transactions.clock()),
            most,
        )
