"""One run of extraction over one memory: batch after batch, each stored with the position that it reached."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from onceward.context.knowledge import Relevance, knowledge_of
from onceward.core.causes import passed_on
from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.results import Note
from onceward.core.values import check_name, check_whole, dump_json, load_json, quoted
from onceward.extraction import progress
from onceward.extraction.findings import Discard, mention_of, said_in
from onceward.extraction.messages import Batches, Part
from onceward.extraction.policies import Accept, DefaultPolicy, Policy
from onceward.extraction.progress import FAILURE, SET_ASIDE, Place
from onceward.extraction.prompt import REPLY, request_for
from onceward.extraction.results import Discarded, Extraction
from onceward.ledger import lineage
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import MODEL_WRITTEN, Records, linked
from onceward.ledger.transaction import NO_MEMORY, Transaction
from onceward.models.caller import Caller
from onceward.models.chat import ChatModel, ChatRequest, ModelError
from onceward.models.tokens import TokenCounter
from onceward.tracing import traces
from onceward.views.occurrences import store_mentions
from onceward.views.state import Fact, State
from onceward.views.state.extracted import AUTHORITIES
from onceward.views.state.owner import owner_of
from onceward.views.state.rows import LINKS

_SMALLEST_BATCH_TOKENS = 100
_KNOWN_TOKENS = 300
_KNOWN_MEMBERS = 12
_FIELDS_SUGGESTED = 40
_TOO_MUCH_AT_ONCE = ("overflow", "cut-off", "cut-off-json")
# No message is to blame for these.
_OF_THE_MODEL = ("auth", "rate-limit", "connection", "over-budget")
_EVERY = 2**62


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `Memory.extract`. With `commit`, the default policy decides and nothing blocks."""

    commit: bool = True
    fields: Sequence[str] | None = None
    accept: Accept | None = None
    limit: int | None = None
    skip: Collection[str] = ()
    retry: bool = False
    batch_tokens: int = 1500
    reply_tokens: int = 1024
    progress: Callable[[int, int], None] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.fields, str) or isinstance(self.skip, str):
            raise InvalidInput("fields and skip each take a list of names")
        if self.commit and self.accept:
            raise InvalidInput("give either accept, a policy of your own, or commit=True for the default one")
        for name in self.fields or ():
            check_name(name, "a field")
        check_whole(self.limit or 0, "limit")
        check_whole(self.reply_tokens, "reply_tokens", 1)
        check_whole(self.batch_tokens, "batch_tokens", _SMALLEST_BATCH_TOKENS)


class ExtractionRun:
    def __init__(
        self, ledger: Ledger, model: ChatModel, count_tokens: TokenCounter, options: Options
    ) -> None:
        self.set_aside = 0
        self._ledger = ledger
        self._state = State(ledger)
        self._caller = Caller(model, count_tokens)
        self._count_tokens = count_tokens
        self._options = options
        allowed = None if options.fields is None else list(options.fields)
        self._policy = (DefaultPolicy if options.commit else Policy)(self._state, allowed, options.accept)
        self._discarded: list[Discarded] = []
        self._occurrences = self._halved = 0
        self._head, self._place = NO_MEMORY, Place(1)
        self._tries: dict[str, int] = {}
        self._traced = 0

    def read(self) -> Extraction:
        """Reads on from where the last run stopped, to the end of what is there now."""
        options = self._options
        with self._ledger.read() as tx:
            self._head, self._place, end = tx.head, progress.place_of(tx), Place(tx.seq + 1)
            seqs = progress.unread(tx, with_tables=not options.commit)
            if not options.commit:
                relayed = {seq for _, seq in Records(tx, MODEL_WRITTEN).page()}
                seqs = [seq for seq in seqs if seq not in relayed]
            aside = progress.set_aside(tx) if options.commit or options.retry else []
            again = [each for each in aside if options.retry or each.may_pass]
            self._tries = {each.id: each.tries for each in again}
            seqs = sorted({*seqs, *(entry.seq for entry in tx.entries_by_id(self._tries).values())})
            skipped = {entry.seq for entry in tx.entries_by_id(options.skip).values()}.intersection(seqs)
        seqs = [seq for seq in seqs if seq not in skipped]
        batches = Batches(self._ledger, self._count_tokens, seqs[: options.limit], self._place)
        failure = self._read_all(batches, len(seqs))
        if options.commit and self._head.memory and batches.read == len(seqs) and end > self._place:
            with self._write() as tx:
                progress.move_to(tx, end)
        found = (tuple(self._policy.proposals), tuple(self._policy.committed), tuple(self._discarded))
        result = Extraction(
            batches.read,
            len(seqs) - batches.read,
            failure,
            *found,
            tuple(self._caller.calls),
            (),
            self._occurrences,
        )
        return replace(result, notes=tuple(self._notes(result, len(skipped))))

    def _read_all(self, batches: Batches, total: int) -> Note | None:
        """Returns why it stopped short, if it did."""
        tokens, most, suspects_end = self._options.batch_tokens, _EVERY, 0
        while parts := batches.next(max(_SMALLEST_BATCH_TOKENS, min(tokens, self._room())), most):
            try:
                self._store(parts, self._ask(parts))
            except ModelError as error:
                if (
                    error.cause in _TOO_MUCH_AT_ONCE
                    and batches.tokens_in(parts) >= 2 * _SMALLEST_BATCH_TOKENS
                ):
                    tokens, self._halved = batches.tokens_in(parts) // 2, self._halved + 1
                    continue
                if not self._is_a_message_to_blame(error):
                    return self._failed(error, parts[0])
                if most > 1:
                    # Each of them gets a try by itself, now that the model is known to answer.
                    most, suspects_end = 1, parts[-1].event.seq
                    continue
                parts = [parts[0]._replace(end=len(parts[0].event.text))]
                self._set_aside(parts[0], error)
                tokens = self._options.batch_tokens
            batches.done_up_to(parts[-1].next_place)
            most = 1 if parts[-1].next_place.seq <= suspects_end else _EVERY
            if self._options.progress:
                self._options.progress(batches.read, total)
        return None

    def _request(self, parts: Sequence[Part], known: Mapping[str, Any]) -> ChatRequest:
        options = self._options
        fields = options.fields or list((self._state.schema or {}).get("properties", ()))[:_FIELDS_SUGGESTED]
        terms: dict[str, Any] = {"only": bool(options.fields), "max_tokens": options.reply_tokens}
        has_room = self._caller.room(request_for([], {}, fields, **terms)) >= 2 * _KNOWN_TOKENS
        return request_for(parts, known, fields, with_examples=has_room, **terms)

    def _room(self) -> int:
        """Returns the tokens left for the messages.

        A third of a small context is kept for the values in force.
        """
        room = self._caller.room(self._request([], {}))
        return room - min(_KNOWN_TOKENS, room // 3)

    def _ask(self, parts: Sequence[Part]) -> dict[str, Any]:
        room = min(_KNOWN_TOKENS, self._caller.room(self._request(parts, {})) - 10)
        return self._complete(self._request(parts, self._known(parts, room)))

    def _complete(self, request: ChatRequest) -> dict[str, Any]:
        try:
            return self._caller.complete_json(request, accepted=REPLY)
        except ModelError:
            raise
        except Exception as error:
            if not self._options.commit:
                raise
            raise ModelError("model-raised", f"the model raised {type(error).__name__}: {error}") from error

    def _known(self, parts: Sequence[Part], tokens: int) -> dict[str, dict[str, Any]]:
        """The values in force that bear most on these messages."""
        with self._ledger.snapshot() as snapshot:
            knowledge = knowledge_of(snapshot)
        relevance = Relevance(" ".join(f"{part.turn_before} {part.text}" for part in parts))
        named = " ".join(f"{part.speaker} {part.event.subject} {part.text}" for part in parts).casefold()
        others = [known for known in knowledge.others or () if known.fact.subject.casefold() in named]
        chosen: dict[Fact, Any] = {}
        for fact, _, _ in relevance.ranked((*knowledge.own, *others, *relevance.of_others(knowledge))):
            value = fact.value[-_KNOWN_MEMBERS:] if isinstance(fact.value, list) else fact.value
            subject = "" if any(other.subject == fact.subject for other in chosen) else fact.subject
            cost = self._count_tokens(f"{subject} {fact.field}: {dump_json(value, 'value')}") + 2
            if value != [] and cost <= tokens and fact not in chosen:
                chosen[fact], tokens = value, tokens - cost
        # The owner's come first and the newest last, so that more of the prompt stays as it was.
        shown: dict[str, dict[str, Any]] = {}
        for fact in sorted(chosen, key=lambda fact: (fact.subject not in knowledge.owner.subjects, fact.seq)):
            shown.setdefault(fact.subject, {})[fact.field] = chosen[fact]
        return shown

    def _is_a_message_to_blame(self, error: ModelError) -> bool:
        """Whether the model can read a message that holds nothing. If not, it would fail on every one."""
        if not self._options.commit or error.cause in _OF_THE_MODEL:
            return False
        try:
            self._complete(self._request([Part.plain("Good morning.")], {}))
        except ModelError:
            return False
        return True

    @contextmanager
    def _write(self) -> Iterator[Transaction]:
        """Each write also traces the model calls that led to it."""
        with self._ledger.write() as tx:
            if tx.memory != self._head.memory:  # raising also undoes the write that would make it anew
                raise NotFound(f"memory {tx.name!r} was erased while its messages were being read")
            if not lineage.continues(tx, self._head):
                raise lineage.rewound(tx.name)
            if progress.place_of(tx) != self._place:
                raise Conflict("another extraction has read these messages meanwhile; call again to go on")
            yield tx
            if calls := self._caller.calls[self._traced :]:
                traces.save_calls(tx, "extract", calls)
        self._traced = len(self._caller.calls)

    def _advance(self, tx: Transaction, parts: Sequence[Part]) -> None:
        self._place = max(self._place, parts[-1].next_place)
        progress.move_to(tx, self._place)
        tx.set_setting(FAILURE, None)
        if self._tries:
            Records(tx, SET_ASIDE).delete([str(part.event.seq) for part in parts])

    def _store(self, parts: Sequence[Part], reply: Mapping[str, Any]) -> None:
        with self._ledger.snapshot() as snapshot:
            owner = owner_of(snapshot)
        findings = [(each, True) for each in reply["facts"]]
        findings += [(each, False) for each in reply.get("occurrences", ())]
        with self._write() as tx:
            self._advance(tx, parts)
            # A message may have been forgotten or corrected while the model read it.
            entries = tx.entries_at(part.event.seq for part in parts)
            standing = {entry.seq for entry in entries if entry.text and not entry.replaced_by}
            has_facts = {part.event.seq for part in parts if _has_extracted_facts(tx, part)}
            for part in (part for part in parts if part.event.seq in standing - has_facts):
                with self._discarding({"replaces": part.event.replaces}):
                    self._policy.withdraw(tx, part)
            for finding, is_fact in sorted(findings, key=lambda pair: pair[0]["message"]):
                with self._discarding(finding):
                    said = said_in(parts, finding, owner)
                    if is_fact and said.part.event.seq in standing - has_facts:
                        self._policy.decide(tx, said, finding)
                    elif not is_fact and said.part.event.seq in standing:
                        store_mentions(tx, [mention_of(said, finding)])
                        self._occurrences += 1

    @contextmanager
    def _discarding(self, finding: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except Discard as discard:
            self._discarded.append(Discarded(discard.args[0], discard.args[1], finding))

    def _set_aside(self, part: Part, error: ModelError) -> None:
        event = part.event
        with self._write() as tx:
            self._advance(tx, [part])
            if tx.entries_at([event.seq]):
                Records(tx, SET_ASIDE).put(
                    str(event.seq),
                    progress.SetAside(event.id, error.cause, self._tries.get(event.id, 0) + 1)._asdict(),
                    [event.id],
                )
        self.set_aside += 1

    def _failed(self, error: ModelError, first: Part) -> Note:
        with self._write() as tx:
            if self._options.commit:
                tx.set_setting(FAILURE, error.cause)
        return Note(passed_on(error.cause), f"{error.message}; reading goes on at {quoted(first.event.id)}")

    def _notes(self, result: Extraction, skipped: int) -> Iterator[Note]:
        if result.failure:
            yield result.failure
        if result.remaining:
            yield Note("incomplete", f"{result.remaining:,} messages are not read yet; call again to go on")
        if skipped:
            yield Note("skipped", f"{skipped:,} messages were skipped, as asked")
        with self._ledger.read() as tx:
            aside = progress.set_aside_notes(tx)
        yield from aside
        if self._halved:
            yield Note(
                "smaller-batches", f"{self._halved} batches were too much for the model, and were halved"
            )
        for cause, count in Counter(discarded.cause for discarded in result.discarded).items():
            yield Note(cause, f"{count} of the model's findings were discarded for this cause")
        for proposal in result.proposals:
            if proposal.decision_reason:
                yield Note("not-committed", proposal.decision_reason)


def _has_extracted_facts(tx: Transaction, part: Part) -> bool:
    """A message that came with an export has its facts already, and is read only for its occurrences."""
    drawn = tx.entries_by_id(linked(tx, LINKS, [part.event.id])).values() if not part.start else ()
    return any(load_json(entry.fact or "{}").get("by") in AUTHORITIES for entry in drawn)
