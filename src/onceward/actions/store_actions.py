"""The operations of all the memories of a store."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from onceward.actions import hold, policy, store_queries
from onceward.actions.definition import Action
from onceward.actions.operations import Actions, by_name, reconcile_one, reconciled
from onceward.actions.results import Operation, Operations
from onceward.core.errors import NotFound
from onceward.core.times import TimeLike, from_micros, to_micros
from onceward.core.values import dump_json, load_json
from onceward.ledger.scope import WHOLE_STORE, Scope, period
from onceward.ledger.transactions import Transactions


class StoreActions:
    """`store.actions`: the operations of all memories. Decide on one through `store.memory(op.memory)`."""

    def __init__(
        self, transactions: Transactions, actions_of: Callable[[str], Actions], scope: Scope = WHOLE_STORE
    ) -> None:
        self._transactions = transactions
        self._actions_of = actions_of
        self._scope = scope

    def list(
        self,
        *,
        status: str | None = None,
        action: str | None = None,
        prefix: str | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        limit: int | None = None,
        cursor: int | str | None = None,
    ) -> Operations:
        """Lists the operations of all memories, newest first.

        `status`, `action`, `limit` and `cursor` are as for `memory.actions.list`.

        Args:
            prefix: Only memories whose names start with this.
            since: Only those opened at this time or later. Without an offset it is in UTC.
            until: Only those opened before this time.

        Examples:
            >>> _ = memory.request("m-1").act(page)
            >>> [op.memory for op in store.actions.list(status="unknown")]
            ['shop']
        """
        selection = store_queries.OperationFilter(self._scope.under(prefix), action, *period(since, until))
        return store_queries.page(
            self._transactions, selection, status, limit, None if cursor is None else str(cursor)
        )

    @property
    def policy(self) -> Sequence[Mapping[str, Any]] | None:
        """The rules for memories that have none of their own, or None."""
        with self._transactions.database.transaction(write=False) as sql:
            stored = sql.value("SELECT value FROM ow_store WHERE name = ?", policy.SETTING)
        return None if stored is None else load_json(stored)

    def set_policy(self, rules: Sequence[Mapping[str, Any]] | None) -> None:
        """Sets the `rules` of every memory that has none of its own. None removes them.

        Raises:
            InvalidInput: A rule is malformed.

        Examples:
            >>> store.actions.set_policy([{"then": "allow", "cap": {"max": 100, "per": "day"}}])
        """
        if rules is not None:
            policy.parse_rules(rules, of_store=True)
        with self._transactions.database.transaction(write=True) as sql:
            if rules is None:
                sql.execute("DELETE FROM ow_store WHERE name = ?", policy.SETTING)
            else:
                sql.execute(
                    "INSERT INTO ow_store VALUES (?, ?) "
                    "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                    policy.SETTING,
                    dump_json(rules, "the policy"),
                )

    @property
    def held_since(self) -> datetime | None:
        """When `hold` was called; None unless sends are held now."""
        with self._transactions.database.transaction(write=False) as sql:
            since = sql.value(hold.SELECT_SINCE)
        return None if since is None else from_micros(int(since))

    def hold(self) -> None:
        """Stops every process from sending any operation of this store, until `release`.

        Calls are still recorded, and stay to be sent. An attempt that is under way is not recalled.

        Examples:
            >>> store.actions.hold()
            >>> memory.request("m-1").act(refund, {"order": "o-1", "cents": 100}).status
            'not-sent'
        """
        with self._transactions.database.transaction(write=True) as sql:
            hold.start(sql, to_micros(self._transactions.clock()))

    def release(self) -> None:
        """Ends the hold. What has waited is sent by the next call, a worker or `reconcile`.

        Examples:
            >>> store.actions.release()
        """
        with self._transactions.database.transaction(write=True) as sql:
            hold.end(sql)

    def reconcile(self, actions: Action | Iterable[Action] = (), *, prefix: str | None = None) -> Operations:
        """Does what `memory.actions.reconcile` does, for the whole store.

        Like a worker, it sends no operation that is held for its caller, and gives each of those a note.

        Args:
            actions: The actions to use.
            prefix: Only memories whose names start with this.

        Examples:
            >>> _ = memory.request("m-1").act(page)
            >>> [op.status for op in store.actions.reconcile([page])]
            ['unknown']
        """
        known = by_name(actions)
        results: list[Operation] = []
        for op in reversed(self.list(status="unresolved", prefix=prefix)):
            try:
                results.append(
                    reconcile_one(self._actions_of(op.memory), known.values(), op.key, if_due=False)
                )
            except NotFound:
                continue  # its memory was erased meanwhile
        return reconciled(tuple(results), known)
