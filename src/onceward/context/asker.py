"""`ask`: read the question, run its readings, gather the rest, and pack it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import partial
from typing import TYPE_CHECKING

from onceward.context.answer import Answer
from onceward.context.documents import apart_from_documents
from onceward.context.evidence import (
    Named,
    answer_section,
    by_worth,
    events_behind,
    evidence_of,
    named_state,
    occurrence_section,
    small_history,
    state_section,
)
from onceward.context.knowledge import MOST_FACTS, Knowledge, Relevance, knowledge_of
from onceward.context.outdated import outdated_marks
from onceward.context.packing import SHARES, Evidence, Line, Listed, Mark, Material, Packed, pack
from onceward.context.profile import (
    INCOMPLETE,
    Profile,
    owner_notes,
    packed_profile,
    pending_about,
    profile_section,
)
from onceward.context.readings import MOST_RESULTS, Assessment, Trial
from onceward.core import limits
from onceward.core.errors import Denied, InvalidInput, ModelUnavailable
from onceward.core.events import SAID_KINDS, Event
from onceward.core.filters import Filter
from onceward.core.messages import one_line, without_context
from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.core.times import TimeLike, parse_time
from onceward.core.values import check_text, check_whole
from onceward.english.clause import Setting
from onceward.english.guesses import Meanings, Near
from onceward.english.reader import Reader, Understanding
from onceward.english.vocabulary import Vocabulary
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.models.caller import Caller
from onceward.models.embedding import Embedder
from onceward.models.tokens import TokenCounter
from onceward.query.description import describe
from onceward.query.executor import Executor
from onceward.query.result import Result
from onceward.views.occurrences import Occurrence
from onceward.views.recall import Hit, Recall
from onceward.views.state import Proposal, State
from onceward.views.state.extracted import is_extracted
from onceward.views.window import read_window

if TYPE_CHECKING:
    from onceward.actions import Actions
    from onceward.actions.results import Operations
    from onceward.models.model_names import ModelLike

# Enough hits that short ones can fill the room which long ones leave.
_TOKENS_A_HIT = 25
_TOKENS_A_FACT = 30
_FEWEST_HITS, _MOST_HITS = 10, 1_000
_SCHEMA_SHARE, _SCHEMA_TOKENS = 0.3, 600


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
    # Whether some reading accounts for every word.
    is_understood: bool = False
    is_about_numbers: bool = False
    schema: Listed = field(default=Listed("Schema", ()))
    knowledge: Knowledge | None = None
    pending: Sequence[Proposal] = ()
    operations: "Operations" = field(init=False)
    named: Named = field(default_factory=Named)
    occurrences: Sequence[Occurrence] = ()
    evidence: list[Evidence] = field(default_factory=list)
    sampled_from: str = ""
    hits: tuple[Hit, ...] = ()
    notes: list[Note] = field(default_factory=list)


class Asker:
    def __init__(
        self,
        ledger: Ledger,
        recall: Recall,
        executor: Executor,
        state: State,
        actions: "Actions",
        embedder: Embedder | None,
        count_tokens: TokenCounter,
        extraction_notes: Callable[[Transaction], Sequence[Note]],
    ) -> None:
        self._ledger = ledger
        self._recall = recall
        self._executor = executor
        self._state = state
        self._actions = actions
        self._embedder = embedder
        self._count_tokens = count_tokens
        self._extraction_notes = extraction_notes

    def profile(self, tokens: int) -> Profile:
        check_whole(tokens, "tokens")
        with self._ledger.snapshot() as snapshot:
            knowledge, notes = knowledge_of(snapshot), self._extraction_notes(snapshot)
            pending = pending_about(snapshot, knowledge.owner.subjects)
        section = profile_section(knowledge, pending, Relevance(""), snapshot.zone, tokens)
        notes = [*owner_notes(knowledge.owner), *notes]
        return packed_profile(section, knowledge.owner.subject, notes, tokens, self._count_tokens)

    def ask(
        self,
        question: str,
        within: Filter,
        *,
        tokens: int = 2000,
        now: TimeLike | None = None,
        thorough: bool = False,
        model: "ModelLike | None" = None,
        shown: Collection[str] = (),
        without: Collection[str] = (),
        also: Sequence[Recall] = (),
    ) -> Answer:
        """Answers a question, as `Memory.ask` describes.

        `shown` are ids of events that the prompt has already; `without` names mechanisms to skip.

        `also` are other memories, which are only searched for evidence.
        """
        check_whole(tokens, "tokens")
        caller = None if model is None else Caller(model, self._count_tokens)
        inquiry = self._read(_checked(question), within, now, without)
        if caller and not inquiry.is_understood and not {"statistics", "state"} & {*without}:
            self._let_model_read(inquiry, caller)
        # That the words of a question about people's lives name no column is no news.
        is_news = inquiry.results or inquiry.is_about_numbers
        reasons = [note for note in inquiry.notes if is_news or note.cause != "not-understood"]
        may_use_sql = "statistics" not in without and all(note.cause != "switched-off" for note in reasons)
        if not inquiry.exact and inquiry.is_about_numbers and may_use_sql:
            schema = self._schema(within, min(int(_SCHEMA_SHARE * tokens), _SCHEMA_TOKENS))
            inquiry.schema = Listed("Schema, to write SQL with", list(map(Line, schema.splitlines())))
        if not inquiry.exact and "recall" not in without:
            self._search(inquiry, tokens, len(shown), thorough, also)
        if also and inquiry.results:
            inquiry.notes.append(Note("own-memory-only", "the value is of this memory, and of no shared one"))
        packed = pack(self._material(inquiry, reasons, shown, tokens), tokens, self._count_tokens)
        is_labelled = any(note.cause == INCOMPLETE.cause for note in inquiry.notes)
        if not is_labelled and any(is_extracted(fact) for each in packed.sections for fact in each.facts):
            inquiry.notes.append(INCOMPLETE)
        if caller is None:
            return _answer(inquiry, packed, None, self._ledger.name)
        reply = self._let_model_reply(inquiry, caller, packed.text)
        return replace(_answer(inquiry, packed, reply, self._ledger.name), calls=tuple(caller.calls))

    def _read(
        self, question: str, within: Filter, now: TimeLike | None, without: Collection[str]
    ) -> _Inquiry:
        """A typed query runs in the snapshot that read it, so its value and the facts beside it agree.

        The embedder and SQL must run outside any snapshot, so a question that needs one takes a second.
        """
        with self._ledger.snapshot() as snapshot:
            moment = snapshot.now if now is None else parse_time(now, snapshot.zone, "now")
            inquiry = _Inquiry(question, within, moment, snapshot.zone, without)
            reader = self._reader(snapshot, inquiry, {})
            meanings = reader.meanings() if self._embedder else None
            trial = None if meanings else self._trial(inquiry, reader.read(), snapshot)
            if trial and not trial.needs_sql:
                return self._concluded(inquiry, trial.verdict(), snapshot)
        if trial is None:
            near = self._near(inquiry, meanings)
            with self._ledger.snapshot() as snapshot:
                trial = self._trial(inquiry, self._reader(snapshot, inquiry, near).read(), snapshot)
        verdict = trial.verdict()
        with self._ledger.snapshot() as snapshot:
            return self._concluded(inquiry, verdict, snapshot)

    def _reader(self, snapshot: Snapshot, inquiry: _Inquiry, near: Near) -> Reader:
        vocabulary = Vocabulary(snapshot, inquiry.within)
        return Reader(inquiry.question, Setting(vocabulary, self._state, inquiry.within, inquiry.now, near))

    def _near(self, inquiry: _Inquiry, meanings: Meanings | None) -> Near:
        try:
            return meanings.near(self._embedder) if meanings and self._embedder else {}
        except ModelUnavailable as error:
            inquiry.notes.append(Note("embedder-unavailable", f"words were linked by spelling only: {error}"))
            return {}

    def _trial(self, inquiry: _Inquiry, understood: Understanding, snapshot: Snapshot) -> Trial:
        understood = apart_from_documents(understood, inquiry.question, snapshot)
        inquiry.notes += understood.notes
        inquiry.is_about_numbers = understood.is_about_numbers
        inquiry.occurrences = understood.occurrences
        inquiry.is_understood = any(candidate.fits for candidate in understood.candidates)
        return Trial(understood.candidates, self._executor.run, inquiry.within, inquiry.without)

    def _concluded(self, inquiry: _Inquiry, verdict: Assessment, snapshot: Snapshot) -> _Inquiry:
        inquiry.results, inquiry.exact = verdict.results, verdict.exact
        inquiry.read_by = "rules" if verdict.results else None
        inquiry.notes[:0] = verdict.notes
        if verdict.exact:
            inquiry.evidence, inquiry.sampled_from = events_behind(
                verdict.results[0], snapshot, inquiry.within
            )
        inquiry.operations = self._actions.in_view(inquiry.now)
        if "state" not in inquiry.without:
            within = inquiry.within
            inquiry.named = named_state(inquiry.question, within, snapshot, self._state, verdict.results)
            inquiry.knowledge = knowledge = knowledge_of(snapshot).within(within)
            own = list(filter(within.admits_subject, knowledge.owner.subjects))
            inquiry.pending = pending_about(snapshot, own)
            inquiry.notes += (*owner_notes(knowledge.owner), *self._extraction_notes(snapshot))
        return inquiry

    def _facts(self, inquiry: _Inquiry, tokens: int) -> dict[str, Listed]:
        """The owner's profile, and the facts about others that the question names or bears on."""
        if (knowledge := inquiry.knowledge) is None:
            return {}
        relevance = Relevance(inquiry.question)
        is_open = not inquiry.exact and not inquiry.is_about_numbers
        may_be_cut = _TOKENS_A_FACT * len(knowledge.own) > tokens * SHARES["profile"]
        if self._embedder and ((is_open and knowledge.others) or (may_be_cut and not inquiry.exact)):
            try:
                relevance.compare_meanings(
                    knowledge, [*knowledge.own, *(knowledge.others or ())], self._embedder
                )
            except ModelUnavailable as error:
                inquiry.notes.append(
                    Note("embedder-unavailable", f"facts were chosen by words only: {error}")
                )
        if is_open and knowledge.others is None:
            message = f"there are over {MOST_FACTS:,} facts, so only those that the question names are shown"
            inquiry.notes.append(Note("facts-by-name", message))
        found = (
            (*relevance.of_others(knowledge), *relevance.of_the_owners_circle(knowledge)) if is_open else ()
        )
        related = [known.fact for known in found]
        return {
            "profile": profile_section(knowledge, inquiry.pending, relevance, inquiry.zone, tokens),
            "state": state_section(
                inquiry.named, related, inquiry.results, knowledge.owner.subjects, inquiry.zone
            ),
        }

    def outdated(self, events: Sequence[Event], within: Filter) -> Mapping[str, Mark]:
        """Marks, by id, the events that state a fact which no longer holds."""
        if not any(event.kind in SAID_KINDS for event in events):
            return {}
        with self._ledger.snapshot() as snapshot:
            return outdated_marks(snapshot, events, within)

    def _schema(self, within: Filter, tokens: int) -> str:
        if not tokens:
            return ""
        with self._ledger.snapshot() as snapshot:
            return describe(snapshot, within, tokens, self._count_tokens).text

    def _search(
        self, inquiry: _Inquiry, tokens: int, shown: int, thorough: bool, also: Sequence[Recall]
    ) -> None:
        k = min(max(tokens // _TOKENS_A_HIT + shown, _FEWEST_HITS), _MOST_HITS)
        recalled = self._recall.search(
            inquiry.question, inquiry.within, k=k, thorough=thorough, now=inquiry.now, also=also
        )
        inquiry.hits = recalled.hits
        inquiry.evidence = [evidence_of(hit, self._ledger.name) for hit in by_worth(recalled.hits)]
        inquiry.sampled_from = f"{recalled.searched:,} events"
        # With no hit, the recent turns of a thread get all of the room anyway.
        is_window_enough = not recalled.hits and _thread_asked_about(inquiry)
        may_fit = bool(also) or len(recalled.hits) < recalled.searched <= tokens
        if may_fit and not is_window_enough:
            found = {item.event.id for item in inquiry.evidence}
            with self._ledger.snapshot() as snapshot:
                rest = small_history(snapshot, inquiry.within, tokens)
            inquiry.evidence += [Evidence(event) for event in rest if event.id not in found]
        inquiry.notes += recalled.notes

    def _material(
        self, inquiry: _Inquiry, reasons: Sequence[Note], shown: Collection[str], tokens: int
    ) -> Material:
        operations = inquiry.operations
        inquiry.notes += operations.notes
        lines = [Line(one_line(f"- {operation}")) for operation in operations]
        listed = {
            "answer": answer_section(inquiry.results, None if inquiry.exact else reasons, inquiry.zone),
            "operations": Listed(
                "Operations", lines, operations.total, sum(op.unresolved for op in operations)
            ),
            **self._facts(inquiry, tokens),
            "occurrences": occurrence_section(inquiry.occurrences, inquiry.zone),
            "schema": inquiry.schema,
        }
        sampled_from = inquiry.sampled_from
        if not inquiry.exact and sampled_from and not inquiry.hits:
            found_none = f"a search of {sampled_from} found none like the question"
            if inquiry.evidence:
                sampled_from += f", since they fit; {found_none}"
            else:
                listed["evidence"] = Listed("Evidence", [Line(f"- {found_none}")])
        thread = _thread_asked_about(inquiry)
        window = (
            partial(read_window, self._ledger, thread, count_tokens=self._count_tokens) if thread else None
        )
        may_be_outdated = inquiry.knowledge and inquiry.knowledge.may_have_changed
        outdated = partial(self.outdated, within=inquiry.within) if may_be_outdated else None
        return Material(listed, inquiry.evidence, sampled_from, window, shown, inquiry.zone, outdated)

    def _let_model_read(self, inquiry: _Inquiry, caller: Caller) -> None:
        """Asks the model for a reading, and puts it before the rules' guesses."""
        from onceward.context.model_help import SCHEMA_TOKENS, model_reading
        from onceward.models.chat import ModelError

        def run(query: Query) -> Result:
            if inquiry.within:
                # Only a statement is confined by a filter whatever it asks for.
                statement = query.sql or self._executor.run(query, now=inquiry.now).sql
                if statement is None:
                    raise InvalidInput("that query cannot be confined by the question's filter")
                query = Query("sql", inquiry.within, sql=statement)
            return self._executor.run(query, now=inquiry.now)

        schema = self._schema(inquiry.within, SCHEMA_TOKENS)
        draft = inquiry.results[0].sql if inquiry.results and not inquiry.within else None
        try:
            result = model_reading(
                caller, inquiry.question, schema, draft, inquiry.now.astimezone(inquiry.zone), run
            )
        except (ModelError, InvalidInput, Denied) as error:
            inquiry.notes.append(Note("model-failed", f"the model gave no usable reading: {error}"))
            return
        if result:
            written = "SQL" if result.query.op == "sql" else "query"
            labelled = replace(result, rule=f"a model's {written}: {result.rule}")
            labelled = labelled.doubted("model-reading", f"a model wrote the {written}")
            others = [other for other in inquiry.results if other.value != result.value]
            inquiry.results, inquiry.read_by = [labelled, *others][:MOST_RESULTS], "model"
            # What the rules did not understand is no fault of the model's reading.
            kept = (note for note in inquiry.notes if note.cause not in ("not-understood", "guessed"))
            inquiry.notes = [*reversed(labelled.notes), *kept]

    def _let_model_reply(self, inquiry: _Inquiry, caller: Caller, context: str) -> str | None:
        from onceward.context.model_help import model_reply, save_calls
        from onceward.models.chat import ModelError

        try:
            return model_reply(caller, inquiry.question, context)
        except ModelError as error:
            inquiry.notes.append(Note("model-failed", f"the model gave no reply: {error}"))
            return None
        finally:
            inquiry.notes += save_calls(self._ledger, caller.calls)


def _checked(question: str) -> str:
    question = without_context(check_text(question, "the question")).strip()
    if not question:
        raise InvalidInput("the question is empty")
    if len(question) > limits.QUESTION_CHARACTERS:
        limit = limits.QUESTION_CHARACTERS
        raise InvalidInput(f"the question is {len(question):,} characters long; the limit is {limit:,}")
    return question


def _thread_asked_about(inquiry: _Inquiry) -> Filter | None:
    if any(test.column == "thread" for test in inquiry.within.conditions):
        return inquiry.within
    read = inquiry.results[0].query.filter.conditions if len(inquiry.results) == 1 else ()
    threads = tuple(test for test in read if test.column == "thread")
    return inquiry.within & Filter(threads) if threads else None


def _answer(inquiry: _Inquiry, packed: Packed, reply: str | None, memory: str) -> Answer:
    queries = tuple(result.query for result in inquiry.results)
    return Answer(
        question=inquiry.question,
        exact=inquiry.exact,
        value=inquiry.results[0].value if inquiry.exact else None,
        reading=queries[0] if len(queries) == 1 or inquiry.read_by == "model" else None,
        candidates=queries if len(queries) > 1 else (),
        read_by=inquiry.read_by,
        results=tuple(inquiry.results),
        text=packed.text,
        tokens=packed.tokens,
        sources=tuple(dict.fromkeys(source for section in packed.sections for source in section.sources)),
        sections=packed.sections,
        hits=inquiry.hits,
        reply=reply,
        memory=memory,
        notes=tuple(dict.fromkeys((*inquiry.notes, *packed.notes))),
    )
