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
    """Made by `onceward.open`. Safe to share between threads, and many processes may open the same one."""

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
        """The memory of one user, agent or tenant. It exists from its first write.

        Each option that is given is stored. `timezone`, an IANA name, decides days, months and times without
        an offset. `owner` is the subject that "I" means, at first "user". The owner's `pinned` fields come
        first in the profile.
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
        """What waits for a person, the longest first. `kind` is approval, unknown, proposal or lesson.

        `prefix` is the start of the memories' names, and `since` and `until` bound when it began to wait.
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
        """As `Memory.sql`, on the `operations` of all memories, with a column `memory`. `ts` is in UTC."""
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
        """Deletes a memory whole. One with an unresolved operation is refused without `force`."""
        parts = Parts(self._shared, check_name(name, "a memory's name"))
        return forgetting.erase(parts.ledger, parts.projections(), force=force, scrub=scrub)

    def scrub(self) -> tuple[Note, ...]:
        """Wipes from the files what was removed with `scrub=False`. A note says what is still needed."""
        needed = self._database.scrub()
        return (Note("not-scrubbed", needed),) if needed else ()

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies a SQLite store, even while it is written to, into a new file that opens as a store."""
        self._database.backup(Path(path))

    def close(self) -> None:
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
    """Opens a SQLite file, `":memory:"` for a throwaway store, or `"postgresql://..."`.

    The default embedder is a small local model, fetched when first needed; None means recall by words only.
    `sql=False` switches SQL off; `sql_seconds` and `sql_bytes` bound one statement's time and memory.
    Given a chat `model`, or a name such as "openai:gpt-5-mini", it extracts facts and occurrences from the
    messages of every memory, in the background.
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
