"""Consolidation: new messages become fact proposals, each with a quote that is checked to be there."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onceward.context.extraction_prompt import Part, request_for
from onceward.core.errors import Conflict, Denied, InvalidInput, NotFound
from onceward.core.events import DEFAULT_KIND, Event
from onceward.core.filters import Filter, quoted
from onceward.core.results import Note
from onceward.core.values import canonical_json, check_name, check_whole
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import MODEL_WRITTEN, Records
from onceward.ledger.transaction import Transaction
from onceward.models.calling import Call, Caller
from onceward.models.chat import ChatModel, ChatRequest, ModelError
from onceward.models.tokens import TokenCounter
from onceward.views.state import Fact, Proposal, State

# Where reading goes on: a position in the ledger, and a character of that message.
Place = tuple[int, int]

_CURSOR = "extraction"
_PROPOSER = "extractor"
_ACCEPTOR = "extraction-policy"
_FIELDS_SUGGESTED = 40
_SMALLEST_BATCH_TOKENS = 100
_TOO_MUCH_AT_ONCE = ("overflow", "cut-off", "cut-off-json")
# What a model or a tool said is no evidence.
_NOT_EVIDENCE = {"all": [{"ne": role} for role in ("assistant", "tool", "system", "developer")]}
_LOOKALIKES = {mark: f"[{marks}]" for marks in ("'‘’", '"“”') for mark in marks}


@dataclass(frozen=True, slots=True)
class Discarded:
    """A fact that the model gave and that was not proposed."""

    cause: str
    message: str
    fact: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Extraction:
    """`read` messages were consolidated and `remaining` were not; `failure` is why it stopped short."""

    read: int
    remaining: int
    failure: Note | None
    proposals: tuple[Proposal, ...]
    committed: tuple[Fact, ...]
    discarded: tuple[Discarded, ...]
    calls: tuple[Call, ...]
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        counts = {"proposed": self.proposals, "committed": self.committed, "discarded": self.discarded}
        found = ", ".join(f"{len(facts)} {fate}" for fate, facts in counts.items())
        ending = f"; stopped by {self.failure.cause}" if self.failure else ""
        return f"read {self.read:,} messages, {self.remaining:,} to go: {found}{ending}"


def extract(
    ledger: Ledger,
    state: State,
    model: ChatModel,
    count_tokens: TokenCounter,
    *,
    fields: Sequence[str] | None,
    accept: Callable[[Proposal], bool] | None,
    limit: int | None,
    skip: Collection[str],
    batch_tokens: int,
    reply_tokens: int,
    progress: Callable[[int, int], None] | None,
) -> Extraction:
    """Reads on from where the last call stopped. A batch's proposals are stored with its position."""
    if isinstance(fields, str) or isinstance(skip, str):
        raise InvalidInput("fields and skip each take a list of names")
    allowed = None if fields is None else [check_name(name, "a field") for name in fields]
    caller = Caller(model, count_tokens)
    reader = _Reader(ledger, count_tokens, None if limit is None else check_whole(limit, "limit"), skip)
    proposer = _Proposer(state, allowed, accept)
    check_whole(reply_tokens, "reply_tokens", 1)

    def request(parts: Sequence[Part]) -> ChatRequest:
        names = allowed or state.fields()[:_FIELDS_SUGGESTED]
        return request_for(parts, names, only=bool(allowed), max_tokens=reply_tokens)

    tokens = check_whole(batch_tokens, "batch_tokens", _SMALLEST_BATCH_TOKENS)
    failure = None
    while parts := reader.batch(max(_SMALLEST_BATCH_TOKENS, min(tokens, caller.room(request([]))))):
        try:
            facts = caller.complete_json(request(parts))["facts"]
        except ModelError as error:
            tokens = reader.tokens_in(parts) // 2
            if error.cause in _TOO_MUCH_AT_ONCE and tokens >= _SMALLEST_BATCH_TOKENS:
                continue
            failure = Note(error.cause, f"{error.message}; reading goes on at {quoted(parts[0].event.id)}")
            break
        with ledger.write() as tx:
            reader.advance(tx, parts)
            proposer.propose(tx, parts, facts)
        if progress:
            progress(reader.read, reader.total)
    found = (tuple(proposer.proposals), tuple(proposer.committed), tuple(proposer.discarded))
    result = Extraction(reader.read, reader.total - reader.read, failure, *found, tuple(caller.calls))
    return replace(result, notes=tuple(_notes(result, reader.skipped)))


class _Reader:
    """Cuts the unread messages into batches, and moves the stored position past each that is done."""

    def __init__(
        self, ledger: Ledger, count_tokens: TokenCounter, limit: int | None, skip: Collection[str]
    ) -> None:
        self._ledger = ledger
        self._count_tokens = count_tokens
        with ledger.snapshot() as snapshot:
            self._place = _place(snapshot)
            where = Filter.parse(
                {"kind": DEFAULT_KIND, "role": _NOT_EVIDENCE, "after_seq": self._place[0] - 1}
            )
            seqs = (snapshot.select(where).nonzero()[0] + 1).tolist()
            written = {seq for _, seq in Records(snapshot, MODEL_WRITTEN).page()}
            seqs = [seq for seq in seqs if seq not in written]
            skipped = {entry.seq for entry in snapshot.entries_by_id(skip).values()}
        self._seqs = [seq for seq in seqs if seq not in skipped]
        self.skipped = len(seqs) - len(self._seqs)
        self.total = len(self._seqs)
        self.read = 0
        self._end = self.total if limit is None else min(limit, self.total)
        self._batch_end = 0

    def tokens_in(self, parts: Sequence[Part]) -> int:
        return sum(self._count_tokens(part.line(999)) + 1 for part in parts)

    def batch(self, tokens: int) -> list[Part]:
        parts: list[Part] = []
        self._batch_end = self.read
        for event in self._unread():
            part = Part(event, self._place[1] if event.seq == self._place[0] else 0, len(event.text))
            if (tokens := tokens - self.tokens_in([part])) < 0:
                if parts:
                    self._batch_end -= 1
                    return parts
                return [self._opening(part, tokens + self.tokens_in([part]))]
            parts.append(part)
        if not parts:
            self.read = self._end
        return parts

    def _unread(self) -> Iterator[Event]:
        for seq in self._seqs[self.read : self._end]:
            self._batch_end += 1
            with self._ledger.read() as tx:
                entries = tx.entries_at([seq])
            yield from (entry.event() for entry in entries if entry.text.strip())

    def _opening(self, part: Part, tokens: int) -> Part:
        """As much of a long message as fits, ending at a sentence if one is near."""
        part = part._replace(end=min(part.end, part.start + 8 * tokens))
        while self.tokens_in([part]) > tokens and len(part.text) > 40:
            part = part._replace(end=part.start + len(part.text) * 4 // 5)
        half = len(part.text) // 2
        for ending in (r".*[.!?。\n]\s*", r".*\s"):
            if part.end < len(part.event.text) and (found := re.match(ending, part.text[half:], re.DOTALL)):
                return part._replace(end=part.start + half + found.end())
        return part

    def advance(self, tx: Transaction, parts: Sequence[Part]) -> None:
        if _place(tx) != self._place:
            raise Conflict("another extraction has read these messages meanwhile; call again to go on")
        last = parts[-1]
        whole = last.end == len(last.event.text)
        self._place = (last.event.seq + 1, 0) if whole else (last.event.seq, last.end)
        self.read = self._batch_end - (not whole)
        tx.set_setting(_CURSOR, self._place)


def _place(tx: Transaction) -> Place:
    seq, character = tx.setting(_CURSOR) or (1, 0)
    return seq, character


class _Discard(Exception):
    """Holds a cause and a message."""


class _Proposer:
    """Checks each fact against its message and the state, proposes it, and asks the policy."""

    def __init__(
        self, state: State, allowed: Sequence[str] | None, accept: Callable[[Proposal], bool] | None
    ) -> None:
        self._state = state
        self._allowed = allowed
        self._accept = accept
        self.proposals: list[Proposal] = []
        self.committed: list[Fact] = []
        self.discarded: list[Discarded] = []

    def propose(self, tx: Transaction, parts: Sequence[Part], facts: Sequence[Mapping[str, Any]]) -> None:
        for fact in sorted(facts, key=lambda fact: fact["message"]):
            try:
                event, quote = _evidence(parts, fact)
                proposal = self._proposal(fact, event, quote)
            except _Discard as discard:
                self.discarded.append(Discarded(discard.args[0], discard.args[1], fact))
            else:
                self.proposals.append(self._decided(tx, proposal, event))

    def _proposal(self, fact: Mapping[str, Any], event: Event, quote: str) -> Proposal:
        subject, field, value = fact["subject"].strip(), fact["field"].strip(), fact["value"]
        if self._allowed and field not in self._allowed:
            raise _Discard("unwanted-field", f"{quoted(field)} is not among the fields asked for")
        try:
            standing = self._state.read(subject, field)
            latest = max(standing.proposals, key=lambda proposal: proposal.seq, default=standing.fact)
            if latest and canonical_json(latest.value) == canonical_json(value):
                raise _Discard("already-known", "that value is in force, or was the last proposed")
            # Dated now, not by its message: any commit since then would have it superseded unseen.
            return self._state.propose(subject, field, value, by=_PROPOSER, evidence=[event], reason=quote)
        except (InvalidInput, NotFound, Conflict, Denied) as error:
            raise _Discard("refused", str(error)) from None

    def _decided(self, tx: Transaction, proposal: Proposal, said: Event) -> Proposal:
        if not self._accept or self._is_old_news(tx, proposal, said) or not self._accept(proposal):
            return proposal
        try:
            self.committed.append(self._state.accept(proposal, by=_ACCEPTOR))
        except (InvalidInput, Conflict, Denied) as error:
            return replace(proposal, decision_reason=f"the state refused the policy's commit: {error}")
        return replace(proposal, status="accepted", decided_by=_ACCEPTOR)

    def _is_old_news(self, tx: Transaction, proposal: Proposal, said: Event) -> bool:
        """An old message that was imported late must not overrule what is known to be newer."""
        fact = self._state.get(proposal.subject, proposal.field)
        if fact is None:
            return False
        evidence = [entry.event().at for entry in tx.entries_by_id(fact.evidence).values()]
        return said.at < max(evidence, default=fact.valid_from)


def _evidence(parts: Sequence[Part], fact: Mapping[str, Any]) -> tuple[Event, str]:
    """The message, and the quote as it stands there. Only spacing and quotation marks may differ."""
    if not 1 <= fact["message"] <= len(parts):
        raise _Discard("unknown-message", f"no message had the number {fact['message']}")
    part = parts[int(fact["message"]) - 1]
    words = ("".join(_LOOKALIKES.get(c) or re.escape(c) for c in word) for word in fact["quote"].split())
    found = re.search(r"\s+".join(words), part.text)
    if not found or len(re.findall(r"\w", found[0])) < 2:
        raise _Discard(
            "quote-not-found", f"{quoted(part.event.id)} does not say {quoted(fact['quote'][:200])}"
        )
    return part.event, found[0]


def _notes(result: Extraction, skipped: int) -> Iterator[Note]:
    if result.failure:
        yield result.failure
    if result.remaining:
        yield Note("incomplete", f"{result.remaining:,} messages are not read yet; call again to go on")
    if skipped:
        yield Note("skipped", f"{skipped:,} messages were skipped, as asked")
    if split := sum(call.cause in _TOO_MUCH_AT_ONCE for call in result.calls[:-1]):
        yield Note("smaller-batches", f"{split} batches were too much for the model, and were halved")
    for cause, count in Counter(discarded.cause for discarded in result.discarded).items():
        yield Note(cause, f"{count} of the model's facts were discarded for this cause")
    for proposal in result.proposals:
        if proposal.decision_reason:
            yield Note("not-committed", proposal.decision_reason)
