"""The tools that read and add to a memory. None of them can commit, approve or resolve anything."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from onceward.agent import provenance
from onceward.agent.sql_results import cells_in, facts_shown, holds_text, may_read_facts, shown_rows
from onceward.agent.tool_schemas import TOOLS
from onceward.context import Answer
from onceward.core.errors import Conflict, Denied
from onceward.core.events import FACT_KIND, Event
from onceward.core.facts import Basis, parse_basis
from onceward.core.keywords import FILTER_KEYS
from onceward.core.limits import NAME_BYTES
from onceward.core.queries import Query
from onceward.core.results import to_plain
from onceward.core.times import iso
from onceward.core.values import check_keys, digest
from onceward.internal import asker_of, ledger_of, token_counter_of
from onceward.ledger import corrections
from onceward.ledger.appender import refuse_forgotten
from onceward.ledger.records import MODEL_WRITTEN, Records
from onceward.memory import Also, Memory
from onceward.query.result import Result
from onceward.tracing.traces import link_reply
from onceward.views.recall import Hit
from onceward.views.state import Fact, Proposal

Arguments = Mapping[str, Any]
_MOST_ROWS = 1_000


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """What the host knows of a call, and the model cannot set."""

    memory: Memory
    by: str
    tokens: int
    request: str | None
    now: datetime | None
    basis: tuple[Basis, ...]
    thorough: bool
    also: Also
    shown: tuple[str, ...] = ()  # the ids of what the model has seen in this request

    def own(self, ids: Iterable[str]) -> list[str]:
        """Less the ids that were shown from a shared memory, on which nothing of this one can rest."""
        shared = tuple(f"{each if isinstance(each, str) else each.name}:" for each in self.also)
        return [name for name in ids if not name.startswith(shared) or self._has(name)]

    def _has(self, name: str) -> bool:
        return len(name.encode(errors="replace")) <= NAME_BYTES and self.memory.get(name) is not None


class ToolOutput(NamedTuple):
    """A tool's result before it is bounded, with the events and facts that it shows and what it wrote.

    `unnamed_facts` are shown without their ids. It is `unsourced` if it may hold any part of any event.
    """

    value: Mapping[str, Any]
    sources: Iterable[str] = ()
    facts: Iterable[Fact] = ()
    written: str | None = None
    dated: bool = False
    unnamed_facts: Iterable[Fact] = ()
    unsourced: bool = False
    drawn_from: Iterable[str] = ()


def basis_of(memory: Memory, facts: Iterable[Fact], *, dated: bool) -> tuple[Basis, ...]:
    """The shown facts that a decision rests on. One that was read for an earlier date may be history."""
    in_force = (fact for fact in facts if fact.status == "in-force")
    return parse_basis(
        fact
        for fact in in_force
        if not dated or memory.state.version(fact.subject, fact.field) == fact.version
    )


def drawn_from(answer: Answer) -> list[str]:
    return [event_id for section in answer.sections for event_id in section.drawn_from]


def is_dated(results: Iterable[Result]) -> bool:
    return any(result.query.as_of or result.query.known_at for result in results)


def is_unsourced(results: Iterable[Result]) -> bool:
    return any(result.query.op == "sql" and holds_text(result.value) for result in results)


def runs_sql(name: str, arguments: Arguments) -> bool:
    return name == "sql" or (name == "query" and arguments.get("op") == "sql")


def _ask(call: ToolContext, arguments: Arguments) -> ToolOutput:
    # The rest of the budget is for the notes, and for the escapes that JSON adds to the text.
    where, tokens = _filter_of(arguments), call.tokens * 2 // 3
    answer = call.memory.ask(arguments["question"], tokens=tokens, now=call.now, also=call.also, **where)
    shown = {"exact": answer.exact, "value": _brief(answer.value), "text": answer.text}
    shown |= {"sources": list(answer.sources), "notes": to_plain(answer.notes)}
    results = answer.results
    return ToolOutput(
        shown,
        answer.sources,
        answer.facts,
        dated=is_dated(results),
        unsourced=is_unsourced(results),
        drawn_from=drawn_from(answer),
    )


def _recall(call: ToolContext, arguments: Arguments) -> ToolOutput:
    k, where, own = int(arguments.get("k", 8)), _filter_of(arguments), call.memory.name
    found = call.memory.recall(
        arguments["query"], k=k + 1, thorough=call.thorough, now=call.now, also=call.also, **where
    )
    # The message that is being answered would be its own best hit.
    hits = [hit for hit in found.hits if hit.cited_from(own) != call.request][:k]
    own_events = [hit.event for hit in hits if hit.memory == own]
    marks = asker_of(call.memory).outdated(own_events, ledger_of(call.memory).filter(where))
    shown = [_shown_hit(hit, own) for hit in hits]
    shown = [each | {"outdated": marks[each["id"]].text} if each["id"] in marks else each for each in shown]
    counts = {"searched": found.searched, "matched_by_words": found.matched}
    value = {**counts, "hits": shown, "notes": to_plain(found.notes)}
    behind_marks = [event_id for mark in marks.values() for event_id in mark.drawn_from]
    return ToolOutput(value, [hit.cited_from(own) for hit in hits], drawn_from=behind_marks)


def _shown_hit(hit: Hit, own: str) -> dict[str, Any]:
    shared = {} if hit.memory == own else {"id": hit.cited_from(own), "memory": hit.memory}
    if hit.citation:
        return {"id": hit.event.id, "citation": hit.citation, "text": hit.passage, **shared}
    return {**_brief(hit.event), "text": hit.passage, **shared}


def _count(call: ToolContext, arguments: Arguments) -> ToolOutput:
    return _query(call, {"op": "count", **arguments})


def _query(call: ToolContext, arguments: Arguments) -> ToolOutput:
    if arguments["op"] == "sql":
        return _sql(call, arguments)
    settled = call.memory.query(arguments)
    event, fact = settled.event, settled.fact
    shown = {"exact": settled.exact, "value": _brief(settled.value), "rule": settled.rule}
    beside = {
        "covers": settled.coverage and str(settled.coverage),
        "event": _brief(event),
        "fact": _brief(fact),
    }
    shown |= {key: value for key, value in beside.items() if value} | {"notes": to_plain(settled.notes)}
    return ToolOutput(shown, [event.id] if event else [], [fact] if fact else [], dated=is_dated([settled]))


def _sql(call: ToolContext, arguments: Arguments) -> ToolOutput:
    memory, ledger = call.memory, ledger_of(call.memory)
    query = Query.parse({"op": "sql", **arguments}, ledger.zone)
    statement = query.sql or ""
    with ledger.read() as tx:
        epoch = tx.epoch
    # Read first: a fact that changes meanwhile then makes an action stale, and is never taken as seen.
    facts = memory.state.facts() if may_read_facts(statement) else ()
    rows = memory.sql(statement, max_rows=_MOST_ROWS, now=call.now, **query.filter.to_dict())
    shown = shown_rows(rows, str(query), call.tokens, token_counter_of(memory))
    cells = cells_in(shown["value"])
    texts = [cell for cell in cells if isinstance(cell, str)]
    with ledger.read() as tx:
        if texts and tx.epoch != epoch:
            raise Conflict("events were removed while the statement ran; call it again")
        ids = tx.entries_by_id(text for text in texts if len(text) <= NAME_BYTES and text.isprintable())
    seen = list(facts_shown(facts, statement, cells))
    return ToolOutput(shown, sorted(ids), unnamed_facts=seen, unsourced=bool(texts))


def _schema(call: ToolContext, arguments: Arguments) -> ToolOutput:
    # The rest of the budget is for the notes, and for the escapes that JSON adds to the text.
    described = call.memory.schema(tokens=call.tokens * 2 // 3, **_filter_of(arguments))
    return ToolOutput({"text": described.text, "notes": to_plain(described.notes)}, unsourced=True)


def _get_state(call: ToolContext, arguments: Arguments) -> ToolOutput:
    state, subject, field = call.memory.state, arguments.get("subject"), arguments.get("field")
    dated = "as_of" in arguments
    if subject is None or field is None:
        facts = state.facts(subject, field, as_of=arguments.get("as_of"), limit=200)
        pending = state.proposals(subject, field, limit=20)
        shown = {"facts": _brief(facts.items), "total": facts.total, "pending": _brief(pending.items)}
        return ToolOutput(
            shown | {"notes": to_plain((*facts.notes, *pending.notes))}, facts=facts, dated=dated
        )
    standing = state.read(subject, field, as_of=arguments.get("as_of"))
    shown = {"status": standing.status, "fact": _brief(standing.fact), "pending": _brief(standing.proposals)}
    found = [standing.fact] if standing.fact else []
    return ToolOutput(shown | {"notes": to_plain(standing.notes)}, facts=found, dated=dated)


def _traced(
    write: Callable[[ToolContext, Arguments], ToolOutput],
) -> Callable[[ToolContext, Arguments], ToolOutput]:
    """The same tool, whose new event is forgotten with any shown event that it was drawn from."""

    def run(call: ToolContext, arguments: Arguments) -> ToolOutput:
        with ledger_of(call.memory).write() as tx:
            refuse_forgotten(tx, call.shown, "nothing was stored")
            newest, found = tx.seq, write(call, arguments)
            if found.written and call.shown and tx.seq > newest:
                sources = provenance.behind_write(tx, found.written, call.shown, call.request)
                link_reply(tx, found.written, sources)
        return found

    return run


@_traced
def _propose(call: ToolContext, arguments: Arguments) -> ToolOutput:
    subject, field, value = arguments["subject"], arguments["field"], arguments["value"]
    message = [call.request] if call.request and call.memory.get(call.request) else []
    # Within a request the same proposal has the same id, so making it again changes nothing.
    proposal_id = call.request and f"{call.request}-p{digest([subject, field, value])[:8]}"
    if proposal_id and call.memory.get(proposal_id):
        proposal = call.memory.state.proposal(proposal_id)
    else:
        proposal = call.memory.state.propose(
            subject,
            field,
            value,
            expect=next(
                (seen.version for seen in call.basis if (seen.subject, seen.field) == (subject, field)), None
            ),
            by=call.by,
            evidence=[*call.own(arguments.get("evidence", ())), *message],
            reason=arguments.get("reason"),
            at=call.now,
            id=proposal_id,
        )
    assert proposal is not None
    shown = {"proposal": _brief(proposal), "meaning": "no fact changes unless an authority accepts it"}
    return ToolOutput(shown, written=proposal.id)


@_traced
def _remember(call: ToolContext, arguments: Arguments) -> ToolOutput:
    event = dict(arguments)
    if "fact" in event:
        event["fact"] = {"committed": False, **event["fact"], "by": call.by}
    if call.request:
        event.setdefault("id", f"{call.request}-n{digest(event)[:8]}")
    ledger = ledger_of(call.memory)
    with ledger.write() as tx, corrections.made_by(tx, call.by, any_replaces="replaces" in event):
        _check_within_a_models_power(call.memory, event)
        newest = tx.seq
        stored = call.memory.append(**event)
        if stored.seq > newest:
            Records(tx, MODEL_WRITTEN).put(str(stored.seq), stored.seq, [stored.id])
    shown = {"id": stored.id, "seq": stored.seq, "at": iso(stored.at), "notes": to_plain(stored.notes)}
    return ToolOutput(shown, written=None if stored.kind == "tombstone" else stored.id)


def _check_within_a_models_power(memory: Memory, event: Arguments) -> None:
    replaced = memory.get(event["replaces"]) if "replaces" in event else None
    # Replacing a proposal takes it from the authority's sight, which is as good as rejecting it.
    if memory.state.needs_authority(event) or event.get("kind") == FACT_KIND or (replaced and replaced.fact):
        raise Denied(
            "this would change a fact or decide a proposal, which takes an authority; propose it instead"
        )
    if event.get("kind") == "tombstone" or event.get("role") in ("system", "developer"):
        raise Denied("only the host application stores tombstones, and system or developer messages")


def _filter_of(arguments: Arguments) -> dict[str, Any]:
    """Checked here, or a model's filter could set any other keyword of the method that it is passed to."""
    where: dict[str, Any] = arguments.get("filter", {})
    check_keys(where, FILTER_KEYS, "a filter")
    return where


_BRIEFLY = {
    Fact: (
        "subject",
        "field",
        "value",
        "version",
        "status",
        "valid_from",
        "valid_until",
        "by",
        "stale",
        "id",
    ),
    Proposal: ("id", "subject", "field", "change", "value", "status", "against", "by"),
}


def _brief(value: Any) -> Any:
    """JSON of a result's value, without the keys that tell a model nothing."""
    if isinstance(value, Event):
        return {key: item for key, item in value.native().items() if key not in ("seq", "recorded_at")}
    if keys := _BRIEFLY.get(type(value)):
        return {
            key: to_plain(item) for key in keys if (item := getattr(value, key)) is not None or key == "value"
        }
    return [_brief(item) for item in value] if isinstance(value, list | tuple) else to_plain(value)


_RUNS: dict[str, Callable[[ToolContext, Arguments], ToolOutput]] = {
    "ask": _ask,
    "recall": _recall,
    "count": _count,
    "query": _query,
    "sql": _sql,
    "schema": _schema,
    "get_state": _get_state,
    "propose": _propose,
    "remember": _remember,
}
MEMORY_TOOLS = {tool.name: (tool, _RUNS[tool.name]) for tool in TOOLS}
