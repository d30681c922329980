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
    """The history of one user, agent or tenant, sealed from every other. `Store.memory` makes it.

    Where a method takes `**where`, those are the keywords of a filter: kind, role, actor, thread, subject,
    tags, since, until, after_seq, contains and data. Any method raises `InvalidInput` for an argument that is
    malformed or past a limit, and `StorageError` if the database fails.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._ledger = parts.ledger

    @property
    def name(self) -> str:
        """Its name in the store."""
        return self._ledger.name

    @property
    def exists(self) -> bool:
        """Whether anything was ever written to it."""
        with self._ledger.read() as tx:
            return bool(tx.memory)

    @property
    def timezone(self) -> str:
        """The IANA name of the zone in which it reads dates and counts days."""
        with self._ledger.read() as tx:
            return tx.timezone

    @property
    def stats(self) -> Statistics:
        """Exact counts, sums and questions of order."""
        return self._parts.stats

    @property
    def state(self) -> State:
        """Versioned facts, and the proposals to change them."""
        return self._parts.state

    @property
    def actions(self) -> "Actions":
        """Its operations and their policy."""
        return self._parts.actions

    @property
    def playbook(self) -> "Playbook":
        """Its lessons."""
        return self._parts.playbook

    @property
    def traces(self) -> "Traces":
        """What agents did on it, turn by turn."""
        return self._parts.traces

    @property
    def retention(self) -> Retention:
        """The rules by which its events expire."""
        return Retention(self._ledger, self._parts.projections())

    @property
    def protected(self) -> tuple[str, ...]:
        """The kinds of event that no token and no model may replace."""
        with self._ledger.read() as tx:
            return corrections.protected(tx)

    def protect(self, kinds: Iterable[str]) -> None:
        """Sets the kinds of event that no token and no model may replace. Your own code still can.

        Args:
            kinds: The whole list. "*" is every kind, and an empty list protects none.

        Examples:
            >>> memory.protect(["order"])
            >>> memory.protected
            ('order',)
        """
        with self._ledger.write() as tx:
            corrections.protect(tx, kinds)

    def append(self, text: str | None = None, **keys: Unpack[EventKeys]) -> Event:
        """Stores one event, and returns it once it is on disk. No model runs.

        Args:
            text: What happened or was said, which is kept verbatim.
            **keys: The other keys of an event: id, at, kind, role, actor, thread, subject, call_id, tags,
                data, fact and replaces. The same `id` and content again returns the first event.

        Raises:
            Conflict: The id is stored with other content, or the event's `fact` does not get its `expect`.
            Denied: A schema does not let this authority commit the event's `fact`.

        Examples:
            >>> memory.append("Asked for a refund", id="n-1", kind="note", subject="order-1").id
            'n-1'
        """
        return self._ledger.append({"text": text, **keys})

    def extend(self, events: Iterable[EventLike]) -> Appended:
        """Stores all of the events or none of them. It holds only a batch in memory at a time.

        Args:
            events: Mappings with the keys of `append`, or `Event`s.

        Raises:
            Conflict: As for `append`.

        Examples:
            >>> memory.extend([{"id": "o-1", "text": "Blue kettle"}, {"text": "Thank you"}])
            Appended(added=1, repeated=1, skipped=0, notes=())
        """
        return self._ledger.extend(events)

    def append_messages(self, messages: Iterable[Any], *, thread: str | None = None) -> Appended:
        """Stores chat messages, all or none. Context that this memory packed is left out.

        Args:
            messages: Mappings or an SDK's own objects, in OpenAI's, Anthropic's, Gemini's, Vercel's or
                LangChain's form. Give each an `id`, and storing it again adds nothing.
            thread: The conversation.

        Raises:
            InvalidInput: A message is in no known form.

        Examples:
            >>> memory.append_messages([{"role": "user", "content": "Hello"}], thread="t-1").added
            1
        """
        return append_messages(self._ledger, messages, thread)

    def get(self, id: str) -> Event | None:
        """Returns the event with this `id`, even if it has been replaced, or else None.

        Examples:
            >>> memory.get("o-2").text
            'Two cups'
        """
        return self._ledger.get(id)

    def events(self, **where: Unpack[FilterKeys]) -> Events:
        """Iterates over the events that pass the filter `where`, in time order, fetching as it goes.

        Raises:
            Conflict: The store was restored while you were iterating.

        Examples:
            >>> [event.id for event in memory.events(kind="order")]
            ['o-1', 'o-2']
        """
        return self._ledger.events(self._ledger.filter(where))

    def export(self) -> Iterator[dict[str, Any]]:
        """Yields the ledger as lines of the native format, which `extend` takes.

        Examples:
            >>> store.memory("copy").extend(list(memory.export())).added
            4
        """
        return native_export.export(self._ledger, self._ledger.scan())

    def index(self, *, reembed: bool = False, progress: Callable[[int, int], None] | None = None) -> Indexed:
        """Indexes every event for recall now, so that no later recall has to.

        If the embedder fails, a note says why and `missing` counts the events that have no vector.

        Args:
            reembed: Replace the vectors that another embedder made.
            progress: Is called with the number of events done, and their total.

        Examples:
            >>> memory.index().notes[0].cause
            'no-embedder'
        """
        return self._parts.recall.index(reembed=reembed, progress=progress)

    def window(
        self, *, tokens: int = 2000, form: FormName | None = None, **where: Unpack[FilterKeys]
    ) -> Window:
        """Returns the newest turns that fit a token budget, oldest first, ready to send to a model.

        Args:
            tokens: The budget.
            form: "openai-chat", "openai-responses", "anthropic", "gemini", "vercel-ui", "vercel-model" or
                "langchain". By default the form that the messages came in.
            **where: A filter, such as `thread="t-1"`.

        Examples:
            >>> _ = memory.append("Hello", role="user", thread="t-1")
            >>> list(memory.window(thread="t-1").messages)
            [{'role': 'user', 'content': 'Hello'}]
        """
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
        """Finds the events most relevant to a query, by words and by meaning. It cannot count.

        Args:
            query: What to look for.
            k: The most hits to return.
            thorough: Compare the query with the best hits token by token, which is slower.
            lexical: Go by words only, and load no model.
            now: What "yesterday" in the query is counted from.
            also: Other memories, or their names in this store, which are searched whole and only read.
            **where: A filter, which applies before the best are taken.

        Raises:
            NotFound: Nothing has been written to a memory in `also`.

        Examples:
            >>> memory.recall("dented", k=1).hits[0].event.text
            'The kettle came dented'
        """
        within, others = self._ledger.filter(where), shared_recalls(self, also)
        return self._parts.recall.search(
            query, within, k=k, thorough=thorough, lexical=lexical, now=now, also=others
        )

    def count(self, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Counts the matching events exactly, over the whole history.

        Args:
            by: A field to group by, or "hour", "day", "week", "month" or "year".
            **where: A filter.

        Examples:
            >>> memory.count(by="kind").value
            {'complaint': 1, 'order': 2}
        """
        return self._parts.stats.count(by=by, **where)

    def query(self, query: Query | Mapping[str, Any]) -> "Result":
        """Runs a typed query.

        Args:
            query: A mapping with an `op` and its keys, or a `Query` such as an answer's `reading`.

        Raises:
            Denied: The `op` is "sql", and SQL is switched off.

        Examples:
            >>> memory.query({"op": "sum", "field": "cents", "filter": {"kind": "order"}}).value
            5000
        """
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
        """Runs one SELECT, in DuckDB's dialect.

        The tables are `events`, `facts`, `fact_versions`, `operations` and `occurrences`.

        Args:
            statement: The SELECT.
            parameters: A list that fills its `?`, or a mapping that fills its `$name`.
            max_rows: Further rows are cut, with a note.
            now: What `now()` gives. By default the memory's clock.
            **where: A filter, which confines `events` to its matches and the facts to its subjects. It hides
                values only: column names, types, coverage and `operations` stay those of the whole memory.

        Raises:
            InvalidInput: The statement is wrong, is not allowed, or passes a limit.
            Denied: SQL is switched off.

        Examples:
            >>> memory.sql("select text from events where cents > ?", [1000]).value
            'Blue kettle'
        """
        within = self._ledger.filter(where)
        return self._parts.sql.run(statement, parameters, max_rows=max_rows, now=now, where=within)

    def schema(self, *, tokens: int = 600, **where: Unpack[FilterKeys]) -> "SchemaText":
        """Describes the tables that `sql` can read, with their types and commonest values.

        Args:
            tokens: The budget of `text`. Values are the first to go when it is short, and then columns.
            **where: A filter.

        Examples:
            >>> [column.type for column in memory.schema().columns if column.name == "cents"]
            ['BIGINT']
        """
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
        """Answers an English question exactly where it can, and packs context for a prompt.

        Args:
            question: The question, or any message that the context is for.
            tokens: The budget of `text`, which is never exceeded.
            now: What "yesterday" is counted from.
            thorough: As for `recall`.
            model: A chat model that writes SQL where words are left over, and words a `reply`. Its reading is
                never exact.
            also: Other memories, as for `recall`. They add evidence, and count toward no value.
            **where: A filter on every reading and all evidence. Only its `subject` bounds the facts.

        Raises:
            NotFound: Nothing has been written to a memory in `also`.

        Examples:
            >>> answer = memory.ask("How many orders?")
            >>> answer.exact, answer.value
            (True, 2)
        """
        within, others = self._ledger.filter(where), shared_recalls(self, also)
        return self._parts.asker.ask(
            question, within, tokens=tokens, now=now, thorough=thorough, model=model, also=others
        )

    def profile(self, *, tokens: int = 400) -> "Profile":
        """Returns the facts in force about the memory's owner, as text for a prompt.

        Args:
            tokens: The budget. Pinned fields come first, and then the newest.

        Examples:
            >>> _ = memory.state.commit("user", "city", "Lisbon")
            >>> [fact.value for fact in memory.profile().facts]
            ['Lisbon']
        """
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
        """Has a model read the unread messages for facts and occurrences, and waits for it.

        If the model fails, the result's `failure` says why. A memory has one position for all its readers, so
        do not pass a model of your own while another process extracts in the background.

        Args:
            model: A chat model. By default the store's.
            fields: The only fields allowed.
            accept: A policy of your own: it is given each proposal, and says whether to commit it. It is not
                asked about a message older than the fact in force.
            commit: Whether the default policy commits what people said. By default it does in a store that
                has a model, and otherwise the model only proposes.
            limit: The most messages to read.
            skip: The ids of messages to pass over.
            retry: Also read the messages that were set aside.
            batch_tokens: How much of the messages one call is sent.
            reply_tokens: The room for each reply.
            progress: Is called with the number of messages read, and their total.

        Raises:
            InvalidInput: Neither the call nor the store has a model.

        Examples:
            >>> _ = memory.append("I live in Oslo", role="user")
            >>> found = {"message": 1, "quote": "Oslo", "subject": "user", "field": "city", "value": "Oslo"}
            >>> _ = memory.extract(ScriptedModel([{"facts": [found]}]), commit=True)
            >>> memory.state.get("user", "city").value
            'Oslo'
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
        """Returns a person's request, under which to act.

        Args:
            id: Your application's id for it, such as that of their message. It must never come from a model.

        Examples:
            >>> memory.request("m-1").act(refund, {"order": "o-1", "cents": 4200}).status
            'completed'
        """
        return self._parts.actions.request(id)

    def forget(
        self,
        *,
        ids: Sequence[str] | None = None,
        scrub: bool = True,
        in_data: bool = False,
        **where: Unpack[FilterKeys],
    ) -> Removal:
        """Removes events with all that was drawn from them, and returns a receipt.

        Args:
            ids: The events. Give these or a filter.
            scrub: Rewrite a SQLite file so that it holds no byte of them. Writers wait meanwhile.
            in_data: Let `contains` look in the events' data and facts too.
            **where: A filter, which must not be empty.

        Examples:
            >>> memory.forget(contains="dented").events, memory.get("c-1")
            (1, None)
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
        """Checks the database, rebuilds every view from the ledger, and reports each difference.

        Args:
            repair: Keep what was rebuilt.

        Examples:
            >>> memory.verify().ok
            True
        """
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
