"""`store.notifications`."""

from collections.abc import Callable, Collection
from typing import get_args

from onceward.core.errors import InvalidInput
from onceward.core.pages import Page, key_in
from onceward.core.values import check_keys, check_name, check_whole
from onceward.ledger.outbox import Type
from onceward.ledger.scope import WHOLE_STORE, Scope
from onceward.ledger.transactions import Transactions
from onceward.notifications import feed
from onceward.notifications.delivery import Delivered, Dispatcher
from onceward.notifications.feed import Notification
from onceward.notifications.webhooks import Webhook

TYPES: tuple[Type, ...] = get_args(Type)


class Notifications:
    """Each is stored by the transaction that causes it, and is kept for 30 days."""

    def __init__(self, transactions: Transactions, scope: Scope = WHOLE_STORE) -> None:
        self._transactions = transactions
        self._scope = scope

    def list(
        self, *, cursor: str | None = None, prefix: str | None = None, limit: int = 100, details: bool = False
    ) -> Page[Notification]:
        """Those after `cursor`, oldest first. The result always has a cursor, which never skips one.

        With `details`, each has its item's arguments, value or text.
        """
        position = None if cursor is None else key_in(cursor, int)[0]
        scope = self._scope.under(prefix)
        return feed.after(
            self._transactions.database, scope, position, check_whole(limit, "limit", 1), details
        )

    def deliver(
        self,
        receiver: Webhook | Callable[[Notification], object],
        *,
        name: str | None = None,
        types: Collection[str] | None = None,
        details: bool = False,
    ) -> Delivered:
        """Makes one pass: gives the receiver each notification that it has not had and that is due.

        A callback, sync or async, acknowledges by returning. If it raises, a later pass tries again, with
        backoff. What was delivered is remembered under `name`: by default "callback", or a webhook's URL.
        """
        return dispatcher(self._transactions, receiver, name, types, details).deliver()


def dispatcher(
    transactions: Transactions,
    receiver: Webhook | Callable[[Notification], object],
    name: str | None,
    types: Collection[str] | None,
    details: bool,
) -> Dispatcher:
    if not callable(receiver):
        raise InvalidInput(f"a receiver is a Webhook or a function, not {type(receiver).__name__}")
    if isinstance(types, str):
        raise InvalidInput("types must be a list of types")
    check_keys(types or (), TYPES, "the types of notification")
    if name is None:
        name = receiver._name if isinstance(receiver, Webhook) else "callback"
    return Dispatcher(
        transactions, check_name(name, "name"), receiver, TYPES if types is None else types, details
    )
