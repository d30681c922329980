"""`ask`: read the question, settle what can be settled, gather the rest, and pack it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import partial
from typing import TYPE_CHECKING

from onceward.context.answer import Answer
from onceward.context.gathering import answer_section, events_behind, state_section
from onceward.context.packing import Evidence, Line, Listed, Material, Packed, pack
from onceward.context.queries import Setting, admits
from onceward.context.reading import read_question
from onceward.context.vocabulary import Vocabulary
from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.core.filters import Filter, quoted
from onceward.core.messages import one_line, without_context
from onceward.core.queries import STATE_OPERATIONS, Query
from onceward.core.results import Note
from onceward.core.times import TimeLike, parse_time
from onceward.core.values import check_text, check_whole
from onceward.ledger.ledger import Ledger
from onceward.models.tokens import TokenCounter
from onceward.query.executor import Executor
from onceward.query.result import Result
from onceward.views.recall import Hit, Recall
from onceward.views.state import State
from onceward.views.window import read_window

if TYPE_CHECKING:
    from onceward.actions import Actions
    from onceward.models.chat import ChatModel

# Enough hits that short ones can fill the room which long ones leave.
_TOKENS_A_HIT = 25
_FEWEST_HITS, _MOST_HITS = 10, 1_000


@dataclass(slots=True)
class _Inquiry:
    """One question, and what has been found for it so far."""

    question: str
    within: Filter
    now: datetime
    zone: tzinfo
    without: Collection[str]
    exact: bool = False
    read_by: str | None = None
    results: Sequence[Result] = ()
    state: Listed = field(default=Listed("State", ()))
    evidence: Sequence[Evidence] = ()
    sampled_from: str = ""
    hits: tuple[Hit, ...] = ()
    notes: list[Note] = field(default_factory=list)

    @property
    def title(self) -> str:
        if self.exact:
            return "Exact answer"
        if self.read_by == "model":
            return "Not exact: a model's reading of the question"
        return "Not exact: possible readings" if len(self.results) > 1 else "Not exact: a possible reading"


class Asker:
    def __init__(
        self,
        ledger: Ledger,
        recall: Recall,
        executor: Executor,
        state: State,
        actions: "Actions",
        count_tokens: TokenCounter,
    ) -> None:
        self._ledger = ledger
        self._recall = recall
        self._state = state
        self._actions = actions
        self._count_tokens = count_tokens
        self._executor = executor

    def settle(self, query: Query) -> Result:
        return self._executor.run(query)

    def ask(
        self,
        question: str,
        within: Filter,
        *,
        tokens: int = 2000,
        now: TimeLike | None = None,
        thorough: bool = False,
        model: "ChatModel | None" = None,
        shown: Collection[str] = (),
        without: Collection[str] = (),
    ) -> Answer:
        """`shown` are ids of events that the prompt has already; `without` names mechanisms to skip."""
        check_whole(tokens, "tokens")
        inquiry = self._read(_checked(question), within, now, without)
        if model is not None and not inquiry.results:
            self._let_model_read(inquiry, model)
        if not inquiry.exact and "recall" not in without:
            self._search(inquiry, tokens // _TOKENS_A_HIT + len(shown), thorough)
        packed = pack(self._material(inquiry, shown), tokens, self._count_tokens)
        reply = None if model is None else self._let_model_reply(inquiry, model, packed.text)
        return _answer(inquiry, packed, reply)

    def _read(
        self, question: str, within: Filter, now: TimeLike | None, without: Collection[str]
    ) -> _Inquiry:
        """All that is exact is read from one snapshot, so the value and the facts beside it agree."""
        with self._ledger.snapshot() as snapshot:
            moment = snapshot.now if now is None else parse_time(now, snapshot.zone, "now")
            inquiry = _Inquiry(question, within, moment, snapshot.zone, without)
            vocabulary = Vocabulary(snapshot, self._state)
            understood = read_question(question, Setting(vocabulary, within, moment))
            inquiry.notes += understood.notes
            self._settle(inquiry, understood.queries, "rules")
            if understood.certain and inquiry.results:
                (settled,) = inquiry.results
                inquiry.exact = settled.exact and settled.value is not None
                if inquiry.exact:
                    inquiry.evidence, inquiry.sampled_from = events_behind(settled, snapshot, within)
            if "state" not in without:
                inquiry.state = state_section(question, within, vocabulary, inquiry.results)
        return inquiry

    def _settle(self, inquiry: _Inquiry, queries: Sequence[Query], read_by: str) -> None:
        results = []
        for query in queries:
            mechanism = "state" if query.op in STATE_OPERATIONS else "statistics"
            if mechanism in inquiry.without:
                inquiry.notes.append(
                    Note("switched-off", f"the question needs {mechanism}, which is left out")
                )
                continue
            settled = self.settle(query)
            if (
                query.op == "get"
                and settled.event
                and inquiry.within
                and not inquiry.within.matches(settled.event)
            ):
                settled = Result(query, None, False).doubted(
                    "no-match", f"{quoted(query.id)} is outside the filter"
                )
            results.append(settled)
            inquiry.notes += settled.notes
        inquiry.results, inquiry.read_by = results, read_by if results else None

    def _search(self, inquiry: _Inquiry, hits: int, thorough: bool) -> None:
        k = min(max(hits, _FEWEST_HITS), _MOST_HITS)
        recalled = self._recall.search(
            inquiry.question, inquiry.within, k=k, thorough=thorough, now=inquiry.now
        )
        inquiry.hits = recalled.hits
        inquiry.evidence = [
            Evidence(hit.event, [(p.start, p.end) for p in hit.passages]) for hit in recalled.hits
        ]
        inquiry.sampled_from = f"{recalled.searched:,} events"
        inquiry.notes += recalled.notes

    def _material(self, inquiry: _Inquiry, shown: Collection[str]) -> Material:
        operations = self._actions.in_view(inquiry.now)
        inquiry.notes += operations.notes
        lines = [Line(one_line(f"- {operation}")) for operation in operations]
        listed = {
            "answer": answer_section(inquiry.results, inquiry.title, inquiry.zone),
            "operations": Listed(
                "Operations", lines, operations.total, sum(op.unresolved for op in operations)
            ),
            "state": inquiry.state,
        }
        if not inquiry.exact and inquiry.sampled_from and not inquiry.hits:
            listed["evidence"] = Listed("Evidence", [Line(f"- nothing relevant in {inquiry.sampled_from}")])
        thread = _thread_asked_about(inquiry)
        window = (
            partial(read_window, self._ledger, thread, count_tokens=self._count_tokens) if thread else None
        )
        return Material(listed, inquiry.evidence, inquiry.sampled_from, window, shown, inquiry.zone)

    def _let_model_read(self, inquiry: _Inquiry, model: "ChatModel") -> None:
        from onceward.context.consulting import model_reading, names_for_a_model
        from onceward.models.calling import Caller
        from onceward.models.chat import ModelError

        caller = Caller(model, self._count_tokens)
        with self._ledger.snapshot() as snapshot:
            names = names_for_a_model(Vocabulary(snapshot, self._state))
        try:
            if query := model_reading(caller, inquiry.question, names, inquiry.now, inquiry.zone):
                self._settle(inquiry, [_confined(query, inquiry.within)], "model")
                inquiry.notes.append(Note("model-reading", f"a model read the question as: {query}"))
        except (ModelError, InvalidInput) as error:
            inquiry.notes.append(Note("model-failed", f"the model gave no usable reading: {error}"))

    def _let_model_reply(self, inquiry: _Inquiry, model: "ChatModel", context: str) -> str | None:
        from onceward.context.consulting import model_reply
        from onceward.models.calling import Caller
        from onceward.models.chat import ModelError

        try:
            return model_reply(Caller(model, self._count_tokens), inquiry.question, context)
        except ModelError as error:
            inquiry.notes.append(Note("model-failed", f"the model gave no reply: {error}"))
            return None


def _checked(question: str) -> str:
    question = without_context(check_text(question, "the question")).strip()
    if not question:
        raise InvalidInput("the question is empty")
    if len(question) > limits.QUESTION_CHARACTERS:
        limit = limits.QUESTION_CHARACTERS
        raise InvalidInput(f"the question is {len(question):,} characters long; the limit is {limit:,}")
    return question


def _confined(query: Query, within: Filter) -> Query:
    """A model's query, held to the caller's filter."""
    if query.op in STATE_OPERATIONS:
        tests = [test for test in within.conditions if test.column == "subject"]
        if not all(query.subject and admits(test, query.subject) for test in tests):
            raise InvalidInput("its query is about subjects outside the filter")
        return query
    if query.op in ("before", "after", "pairs"):
        query = replace(query, within=query.within & within)
    return query if query.id else replace(query, filter=query.filter & within)


def _thread_asked_about(inquiry: _Inquiry) -> Filter | None:
    if any(test.column == "thread" for test in inquiry.within.conditions):
        return inquiry.within
    read = inquiry.results[0].query.filter.conditions if len(inquiry.results) == 1 else ()
    threads = tuple(test for test in read if test.column == "thread")
    return inquiry.within & Filter(threads) if threads else None


def _answer(inquiry: _Inquiry, packed: Packed, reply: str | None) -> Answer:
    queries = tuple(settled.query for settled in inquiry.results)
    return Answer(
        question=inquiry.question,
        exact=inquiry.exact,
        value=inquiry.results[0].value if inquiry.exact else None,
        reading=queries[0] if len(queries) == 1 else None,
        candidates=queries if len(queries) > 1 else (),
        read_by=inquiry.read_by,
        results=tuple(inquiry.results),
        text=packed.text,
        tokens=packed.tokens,
        sources=tuple(dict.fromkeys(source for section in packed.sections for source in section.sources)),
        sections=packed.sections,
        hits=inquiry.hits,
        reply=reply,
        notes=tuple(dict.fromkeys((*inquiry.notes, *packed.notes))),
    )
