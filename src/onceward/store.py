"""A store: one database, holding any number of memories."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self

from onceward.core.errors import Conflict
from onceward.core.results import Note
from onceward.core.times import Clock, TimeLike, system_clock, zone_named
from onceward.core.values import check_name, check_whole
from onceward.ledger import forgetting, jobs, outbox
from onceward.ledger.cache import DEFAULT_CACHE_BYTES, IndexCache
from onceward.ledger.forgetting import Removal
from onceward.ledger.retention import reindex
from onceward.ledger.scope import WHOLE_STORE, period
from onceward.ledger.transactions import Transactions
from onceward.memory import Memory
from onceward.models.embedding import Embedder
from onceward.models.onnx import default_embedder
from onceward.models.reranking import Reranker
from onceward.models.tokens import TokenCounter, estimate_tokens
from onceward.query.sql.workers import DEFAULT_BYTES, DEFAULT_SECONDS, Workers
from onceward.query.statistics import counts_by_time
from onceward.storage.connect import open_database
from onceward.views.state.owner import set_owner
from onceward.wiring import Parts, Shared

if TYPE_CHECKING:
    from onceward.actions.store_actions import StoreActions
    from onceward.core.pages import Page
    from onceward.models.model_names import ModelLike
    from onceward.notifications.store_notifications import Notifications
    from onceward.notifications.waiting import Waiting
    from onceward.query.sql.rows import Rows
    from onceward.query.sql.store_engine import Bounds


class Store:
    """One database, which holds any number of memories. `onceward.open` makes it.

    It is safe to share between threads and across a fork, and many processes may open the same database.
    Close it when you are done, or use it in a `with` block.
    """

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._database = shared.transactions.database
        self._scope = WHOLE_STORE
        self._finish_upgrade()

    def _finish_upgrade(self) -> None:
        """Fills in what a migration left to the library, a memory at a time, so that a kill loses nothing."""
        with self._database.transaction(write=False) as sql:
            names = jobs.due(sql, jobs.UPGRADE, 0, 2**62)
        for name in names:
            parts = Parts(self._shared, name)
            with parts.ledger.write() as tx:
                if jobs.is_queued(tx, jobs.UPGRADE):
                    reindex(tx, parts.projections())
                    for projection in parts.projections():
                        projection.upgraded(tx)
                    outbox.announce(tx)
                    jobs.finish(tx, jobs.UPGRADE)

    def memory(
        self,
        name: str,
        *,
        timezone: str | None = None,
        owner: str | None = None,
        pinned: Sequence[str] | None = None,
    ) -> Memory:
        """Returns the memory of one user, agent or tenant. It exists from its first write.

        Args:
            name: Any text of up to 1,000 bytes.
            timezone: An IANA name, which is stored. It decides days, months and times without an offset.
            owner: The subject that "I" and "me" mean, which is stored. At first it is "user".
            pinned: The owner's fields that come first in the profile, which are stored.

        Raises:
            InvalidInput: The name or the time zone is malformed.
            Conflict: The time zone would change under a declared statistic that counts by it.

        Examples:
            >>> store.memory("ana", timezone="Europe/Lisbon").timezone
            'Europe/Lisbon'
        """
        parts = Parts(self._shared, check_name(name, "a memory's name"))
        if timezone is not None and zone_named(timezone) != parts.ledger.zone:
            with parts.ledger.write() as tx:
                if counts_by_time(tx):
                    raise Conflict("declared statistics count by this memory's time zone; drop them first")
                tx.timezone = timezone
        if owner is not None or pinned is not None:
            set_owner(parts.ledger, owner, pinned)
        return Memory(parts)

    def memories(self) -> list[str]:
        """Returns the names of the memories that have been written to, in order.

        Examples:
            >>> store.memories()
            ['shop']
        """
        with self._database.transaction(write=False) as sql:
            return sorted(name for (name,) in sql.rows("SELECT name FROM ow_memories"))

    @property
    def actions(self) -> "StoreActions":
        """The operations of all memories, and the policy of those that have none."""
        from onceward.actions.store_actions import StoreActions

        return StoreActions(self._shared.transactions, lambda name: self.memory(name).actions, self._scope)

    @property
    def notifications(self) -> "Notifications":
        """The feed that says when a person is needed, and its delivery."""
        from onceward.notifications.store_notifications import Notifications

        return Notifications(self._shared.transactions, self._scope)

    def waiting(
        self,
        *,
        kind: str | None = None,
        action: str | None = None,
        prefix: str | None = None,
        since: TimeLike | None = None,
        until: TimeLike | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> "Page[Waiting]":
        """Lists what waits for a person in any memory, the longest waiting first.

        Args:
            kind: Only "approval", "unknown", "proposal" or "lesson".
            action: Only operations of this action.
            prefix: Only memories whose names start with this.
            since: Only what began to wait at this time or later. Without an offset it is in UTC.
            until: Only what began to wait before this time.
            limit: The most items to return.
            cursor: The `cursor` of the page before.

        Raises:
            InvalidInput: An argument is malformed, or the cursor is not this list's.

        Examples:
            >>> _ = memory.request("m-1").act(close_account)
            >>> [(item.memory, item.kind) for item in store.waiting()]
            [('shop', 'approval')]
        """
        from onceward.actions.store_queries import OperationFilter
        from onceward.notifications.waiting import page

        selection = OperationFilter(self._scope.under(prefix), action, *period(since, until))
        return page(self._shared.transactions, selection, kind, limit, cursor)

    def sql(
        self,
        statement: str,
        parameters: Sequence[Any] | Mapping[str, Any] = (),
        *,
        max_rows: int = 1000,
        now: TimeLike | None = None,
    ) -> "Rows":
        """Runs one SELECT on the `operations` of all memories, which here has the column `memory`.

        `statement`, `parameters`, `max_rows`, `now` and the errors are as for `Memory.sql`. `ts` is in UTC.
        Only the rows that a plain test of `memory`, `action`, `status` or `ts >= ?` lets through are read;
        with no such test, all are.

        Examples:
            >>> _ = memory.request("m-1").act(refund, {"order": "o-1", "cents": 4200})
            >>> store.sql("select memory, sum(arguments.cents) from operations group by 1").rows
            [('shop', 4200)]
        """
        from onceward.actions.store_queries import OperationFilter, actions_like, table_rows
        from onceward.query.sql.store_engine import run_on_operations

        def read(bounds: "Bounds") -> list[dict[str, Any]]:
            selection = OperationFilter(
                self._scope.under(bounds.memory), bounds.action, *period(bounds.since, None)
            )
            return table_rows(self._shared.transactions, selection, bounds.status)

        moment = self._shared.transactions.clock() if now is None else now
        actions = partial(actions_like, self._shared.transactions, self._scope)
        return run_on_operations(self._shared.workers, read, actions, statement, parameters, max_rows, moment)

    def erase(self, name: str, *, force: bool = False, scrub: bool = True) -> Removal:
        """Deletes a memory and everything in it, and returns a receipt.

        Args:
            name: The memory.
            force: Erase it even if an operation is unresolved.
            scrub: Rewrite a SQLite file so that it holds no byte of the memory.

        Raises:
            Conflict: An operation is unresolved, and `force` is not given.

        Examples:
            >>> store.erase("shop").memory, store.memories()
            ('shop', [])
        """
        parts = Parts(self._shared, check_name(name, "a memory's name"))
        return forgetting.erase(parts.ledger, parts.projections(), force=force, scrub=scrub)

    def scrub(self) -> tuple[Note, ...]:
        """Wipes from the files what was removed with `scrub=False`. A note says what is left to do.

        Examples:
            >>> _ = memory.forget(ids=["o-1"], scrub=False)
            >>> store.scrub()
            ()
        """
        needed = self._database.scrub()
        return (Note("not-scrubbed", needed),) if needed else ()

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies a SQLite store, even while it is written to, into a file that opens as a store.

        Args:
            path: A file that does not exist yet.

        Raises:
            InvalidInput: The file exists, or the store is PostgreSQL, which needs `pg_dump`.

        Examples:
            >>> store.backup("copy.db")
        """
        self._database.backup(Path(path))

    def close(self) -> None:
        """Stops the store's threads and processes and closes its connections. It waits for no model.

        Examples:
            >>> store.close()
        """
        self._shared.extractor.stop()
        self._shared.workers.close()
        self._shared.transactions.cache.clear()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Store {self._database.name}>"


def open(
    url: str | os.PathLike[str],
    *,
    embedder: Embedder | EllipsisType | None = ...,
    clock: Clock | None = None,
    ids: Callable[[], str] | None = None,
    create: bool = True,
    count_tokens: TokenCounter | None = None,
    reranker: Reranker | None = None,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    sql: bool = True,
    sql_seconds: float = DEFAULT_SECONDS,
    sql_bytes: int = DEFAULT_BYTES,
    model: "ModelLike | None" = None,
) -> Store:
    """Opens a store, and brings its format up to date.

    Args:
        url: The path of a SQLite file, ":memory:" for a throwaway store, or "postgresql://...".
        embedder: Turns text into vectors for recall. By default a small local model, which is fetched when it
            is first needed. With None, recall goes by words only.
        clock: Returns the time as an aware `datetime`. By default the system's.
        ids: Returns a new id for an event that has none. By default they are random.
        create: Whether a missing store is made.
        count_tokens: Counts the tokens of a text. By default an estimate that errs high.
        reranker: Orders the best hits of each recall again.
        cache_bytes: Bounds this process's indexes. The memory in use is kept even if it alone is larger.
        sql: False switches SQL off.
        sql_seconds: The time that one statement may take.
        sql_bytes: The memory that one SQL worker process may take.
        model: A chat model, or a name such as "openai:gpt-5-mini". It is sent the messages of every memory,
            in the background, and extracts facts and occurrences from them.

    Raises:
        NotFound: There is no store, and `create` is False.
        StorageError: The database cannot be opened, is another program's, or has a newer format.

    Examples:
        >>> with onceward.open("app.db") as app:
        ...     app.memory("ana").append("Hello").seq
        1
    """
    cache = IndexCache(check_whole(cache_bytes, "cache_bytes"))
    workers = Workers(sql, sql_seconds, sql_bytes)
    chat = None
    if model is not None:
        from onceward.models.model_names import chat_model

        chat = chat_model(model)
    store = Store(
        Shared(
            Transactions(open_database(url, create=create), cache, clock or system_clock),
            ids or _random_id,
            default_embedder() if embedder is ... else embedder,
            reranker,
            count_tokens or estimate_tokens,
            workers,
        )
    )
    if chat is not None:
        store._shared.extractor.start(chat)
    return store


def _random_id() -> str:
    # 64 bits: short enough to cite in a prompt, and a repeat within one memory is refused, never merged.
    return os.urandom(8).hex()
