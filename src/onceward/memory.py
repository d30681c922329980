"""A memory: one ledger and the ways to read and act on it. Every method hands over to one part."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from onceward.core import limits
from onceward.core.errors import InvalidInput, NotFound
from onceward.core.events import Event
from onceward.core.keywords import EventKeys, FilterKeys
from onceward.core.messages import FormName
from onceward.core.queries import Query
from onceward.core.times import TimeLike
from onceward.core.values import check_name
from onceward.ledger import corrections, forgetting, verification
from onceward.ledger.forgetting import Removal
from onceward.ledger.ledger import Appended, EventLike, Events
from onceward.ledger.messages import append_messages
from onceward.ledger.retention import Retention
from onceward.ledger.verification import Verification
from onceward.query.statistics import Statistics
from onceward.views.recall import Indexed, Recall, Recalled
from onceward.views.state import Proposal, State, native_export
from onceward.views.statistics import Statistic
from onceward.views.window import Window, read_window
from onceward.wiring import Parts

if TYPE_CHECKING:
    from onceward.actions import Actions, Request
    from onceward.context import Answer
    from onceward.context.profile import Profile
    from onceward.extraction.results import Extraction
    from onceward.models.model_names import ModelLike
    from onceward.playbook import Playbook
    from onceward.query.description import SchemaText
    from onceward.query.result import Result
    from onceward.query.sql.rows import Rows
    from onceward.tracing import Traces


class Memory:
    """The history of one user, agent or tenant, sealed from every other. Made by `Store.memory`."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._ledger = parts.ledger

    @property
    def name(self) -> str:
        return self._ledger.name

    @property
    def exists(self) -> bool:
        """Whether anything was ever written to it."""
        with self._ledger.read() as tx:
            return bool(tx.memory)

    @property
    def timezone(self) -> str:
        with self._ledger.read() as tx:
            return tx.timezone

    @property
    def stats(self) -> Statistics:
        return self._parts.stats

    @property
    def state(self) -> State:
        return self._parts.state

    @property
    def actions(self) -> "Actions":
        return self._parts.actions

    @property
    def playbook(self) -> "Playbook":
        return self._parts.playbook

    @property
    def traces(self) -> "Traces":
        return self._parts.traces

    @property
    def retention(self) -> Retention:
        return Retention(self._ledger, self._parts.projections())

    @property
    def protected(self) -> tuple[str, ...]:
        with self._ledger.read() as tx:
            return corrections.protected(tx)

    def protect(self, kinds: Iterable[str]) -> None:
        """Sets the kinds of event that no token and no model may replace. "*" is every kind."""
        with self._ledger.write() as tx:
            corrections.protect(tx, kinds)

    def append(self, text: str | None = None, **keys: Unpack[EventKeys]) -> Event:
        """Stores one event durably. The same `id` and content again returns the first event.

        The keys are id, at, kind, role, actor, thread, subject, call_id, tags, data, fact and replaces.
        """
        return self._ledger.append({"text": text, **keys})

    def extend(self, events: Iterable[EventLike]) -> Appended:
        """Stores all of the events or none of them."""
        return self._ledger.extend(events)

    def append_messages(self, messages: Iterable[Any], *, thread: str | None = None) -> Appended:
        """Stores chat messages in OpenAI's, Anthropic's, Gemini's, Vercel's or LangChain's form.

        Each is a mapping or an SDK's own object. Context that this memory made is not stored again.
        """
        return append_messages(self._ledger, messages, thread)

    def get(self, id: str) -> Event | None:
        return self._ledger.get(id)

    def events(self, **where: Unpack[FilterKeys]) -> Events:
        """Every matching event in time order, fetched lazily."""
        return self._ledger.events(self._ledger.filter(where))

    def export(self) -> Iterator[dict[str, Any]]:
        """The ledger as lines of the native format. `extend` on an empty memory gives the same answers."""
        return native_export.export(self._ledger, self._ledger.scan())

    def index(self, *, reembed: bool = False, progress: Callable[[int, int], None] | None = None) -> Indexed:
        """Returns when every event has its vector. `reembed` replaces those of another embedder."""
        return self._parts.recall.index(reembed=reembed, progress=progress)

    def window(
        self, *, tokens: int = 2000, form: FormName | None = None, **where: Unpack[FilterKeys]
    ) -> Window:
        """The newest turns that fit the budget, oldest first, in `form` or else the one that they came in."""
        within = self._ledger.filter(where)
        return read_window(self._ledger, within, tokens, self._parts.shared.count_tokens, form)

    def recall(
        self,
        query: str,
        *,
        k: int = 10,
        thorough: bool = False,
        lexical: bool = False,
        now: TimeLike | None = None,
        also: "Also" = (),
        **where: Unpack[FilterKeys],
    ) -> Recalled:
        """The `k` events most relevant to the query, among those that pass the filter.

        `thorough` spends more model time on the best candidates; `lexical` uses no model at all. `also` are
        other memories, or the names of some in this store, which are searched whole and only read.
        """
        within, others = self._ledger.filter(where), shared_recalls(self, also)
        return self._parts.recall.search(
            query, within, k=k, thorough=thorough, lexical=lexical, now=now, also=others
        )

    def count(self, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """How many events match, over the whole history."""
        return self._parts.stats.count(by=by, **where)

    def query(self, query: Query | Mapping[str, Any]) -> "Result":
        """Runs a typed query, such as an answer's `reading` or one of its `candidates`."""
        return self._parts.executor.run(
            query if isinstance(query, Query) else Query.parse(query, self._ledger.zone)
        )

    def sql(
        self,
        statement: str,
        parameters: Sequence[Any] | Mapping[str, Any] = (),
        *,
        max_rows: int = 1000,
        now: TimeLike | None = None,
        **where: Unpack[FilterKeys],
    ) -> "Rows":
        """Runs one SELECT, in DuckDB's dialect, on `events`, `facts`, `fact_versions`, `operations` and
        `occurrences`.

        `parameters` fill its `?` or `$name`. `now` is what `now()` gives, by default the memory's clock.
        A filter confines `events` to its matches, and the facts to its subjects. Raises `InvalidInput` for
        a statement that is not allowed, is wrong or passes a limit, and `Denied` if SQL is switched off.
        """
        within = self._ledger.filter(where)
        return self._parts.sql.run(statement, parameters, max_rows=max_rows, now=now, where=within)

    def schema(self, *, tokens: int = 600, **where: Unpack[FilterKeys]) -> "SchemaText":
        """The tables and columns that `sql` can read, with their types and commonest values, for a prompt."""
        from onceward.query.description import describe

        within = self._ledger.filter(where)
        with self._ledger.snapshot() as snapshot:
            return describe(snapshot, within, tokens, self._parts.shared.count_tokens)

    def ask(
        self,
        question: str,
        *,
        tokens: int = 2000,
        now: TimeLike | None = None,
        thorough: bool = False,
        model: "ModelLike | None" = None,
        also: "Also" = (),
        **where: Unpack[FilterKeys],
    ) -> "Answer":
        """Answers exactly where a mechanism settles the question, and packs context for a prompt.

        `also` are other memories, as for `recall`. They add evidence, and count toward no value.
        """
        within, others = self._ledger.filter(where), shared_recalls(self, also)
        return self._parts.asker.ask(
            question, within, tokens=tokens, now=now, thorough=thorough, model=model, also=others
        )

    def profile(self, *, tokens: int = 400) -> "Profile":
        """What is known of the memory's owner, for a prompt: pinned fields first, and then the newest."""
        return self._parts.asker.profile(tokens)

    def extract(
        self,
        model: "ModelLike | None" = None,
        *,
        fields: Sequence[str] | None = None,
        accept: Callable[[Proposal], bool] | None = None,
        commit: bool | None = None,
        limit: int | None = None,
        skip: Collection[str] = (),
        retry: bool = False,
        batch_tokens: int = 1500,
        reply_tokens: int = 1024,
        progress: Callable[[int, int], None] | None = None,
    ) -> "Extraction":
        """Reads the unread messages for facts and occurrences, and returns when none is left or it fails.

        In a store that has a model, or with `commit`, the default policy commits what people said. Otherwise
        `model` only proposes, and `accept` says which proposals to commit. `fields` are the only ones
        allowed. It reads at most `limit` messages, passes over the ids in `skip`, and with `retry` takes up
        the messages that were set aside.
        """
        from onceward.extraction.run import Options
        from onceward.models.model_names import chat_model

        extractor = self._parts.shared.extractor
        if commit is None:
            commit = accept is None and (model is None or extractor.model is not None)
        options = Options(
            commit=commit,
            fields=fields,
            accept=accept,
            limit=limit,
            skip=skip,
            retry=retry,
            batch_tokens=batch_tokens,
            reply_tokens=reply_tokens,
            progress=progress,
        )
        return extractor.extract(self._ledger, None if model is None else chat_model(model), options)

    def request(self, id: str) -> "Request":
        """A person's request, under which to act. Its id comes from the host application, never a model."""
        return self._parts.actions.request(id)

    def forget(
        self,
        *,
        ids: Sequence[str] | None = None,
        scrub: bool = True,
        in_data: bool = False,
        **where: Unpack[FilterKeys],
    ) -> Removal:
        """Removes events, by id or by filter, with all that was drawn from them.

        With `in_data`, `contains` also looks in their data and their facts.
        """
        return forgetting.forget(
            self._ledger,
            self._parts.projections(),
            ids,
            self._ledger.filter(where),
            scrub=scrub,
            in_data=in_data,
        )

    def verify(self, *, repair: bool = False) -> Verification:
        """Rebuilds every view from the ledger and reports any difference; `repair` keeps what was rebuilt."""
        return verification.verify(self._ledger, self._parts.projections(), repair=repair)

    def __repr__(self) -> str:
        return f"<Memory {self.name!r}>"


# Other memories to read beside one's own: the objects, or their names in the same store.
Also = Sequence[Memory | str]


def check_also(also: Also) -> Also:
    if not isinstance(also, list | tuple):
        raise InvalidInput(f"also must be a list of memories or of their names, not {type(also).__name__}")
    if len(also) > limits.SHARED_MEMORIES:
        raise InvalidInput(f"also names {len(also):,} memories; the limit is {limits.SHARED_MEMORIES}")
    return [each if isinstance(each, Memory) else check_name(each, "a name in also") for each in also]


def shared_recalls(memory: Memory, also: Also) -> list[Recall]:
    """The searches of the memories in `also`, other than this one. A mistyped name must not read as empty."""
    own = memory._parts
    by_name = {memory.name: own}
    for given in check_also(also):
        parts = given._parts if isinstance(given, Memory) else Parts(own.shared, given)
        if by_name.setdefault(parts.ledger.name, parts).shared is not parts.shared:
            raise InvalidInput(
                f"two stores' memories are named {parts.ledger.name!r}, so hits could not be told apart"
            )
    del by_name[memory.name]
    for name, parts in by_name.items():
        if not Memory(parts).exists:
            raise NotFound(f"also names the memory {name!r}, to which nothing has been written")
    return [parts.recall for parts in by_name.values()]
