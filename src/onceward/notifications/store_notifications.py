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
    """`store.notifications`: word that a person is needed, kept for 30 days."""

    def __init__(self, transactions: Transactions, scope: Scope = WHOLE_STORE) -> None:
        self._transactions = transactions
        self._scope = scope

    def list(
        self, *, cursor: str | None = None, prefix: str | None = None, limit: int = 100, details: bool = False
    ) -> Page[Notification]:
        """Reads the feed, oldest first. The result always has a cursor, which never skips one.

        Args:
            cursor: That of the page before. Without one it starts at the oldest.
            prefix: Only memories whose names start with this.
            limit: The most to return.
            details: Add each item's arguments, value or text.

        Raises:
            InvalidInput: The cursor is not this list's.

        Examples:
            >>> _ = memory.request("m-1").act(close_account)
            >>> [each.type for each in store.notifications.list()]
            ['approval.needed']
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
        """Makes one pass, giving a receiver each notification that it has not had.

        One that fails is tried again by later passes without end, after about a second and then twice as long
        each time, up to an hour. `Retry-After` pauses all deliveries to the receiver for up to an hour. After
        a 429 or three failures in a row it gets one request after each pause, of up to a minute.

        Args:
            receiver: A `Webhook`, or a callback, sync or async, which acknowledges by returning.
            name: Keeps this receiver's place in the feed. By default "callback", or a webhook's URL.
            types: Only these types. The others are passed over for good.
            details: As for `list`.

        Examples:
            >>> _ = memory.request("m-1").act(close_account)
            >>> store.notifications.deliver(lambda each: print(each.type)).delivered
            approval.needed
            1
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
