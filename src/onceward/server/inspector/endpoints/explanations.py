"""What lies behind a result: the rows read, the conditions failed, the facts that ended."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.core.events import FACT_KIND
from onceward.core.filters import Filter
from onceward.core.pages import Page
from onceward.core.times import to_micros
from onceward.internal import sql_workers_of
from onceward.query.sql.rows_read import RowsRead, rows_read
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import PAGE, Json, Limit
from onceward.views.state.rows import HEADS, FactHead

endpoint = Endpoints("inspector")


@endpoint("POST /sql/rows", "read", Effect.SQL)
def get_rows_read(call: Call, statement: str) -> RowsRead | None:
    """Find the table and the conditions by which a statement chooses its rows."""
    return rows_read(sql_workers_of(call.store), statement)


@endpoint("POST /events/{id}/failed", "read")
def list_failed_conditions(call: Call, id: str, filter: Json) -> list[str]:
    """Say in words what keeps an event from passing a filter. The list is empty if it passes."""
    where = call.ledger.filter(filter)
    with call.ledger.snapshot() as snapshot:
        if not (entry := snapshot.entries_by_id([id]).get(id)):
            return ["being stored"]
        place = entry.seq - 1
        if snapshot.select(where)[place]:
            return []
        if entry.kind == FACT_KIND and not where.asks_for_facts:
            return ["being more than a change of state"]
        failed = [str(part) for part in _parts(where) if not snapshot.select(part, hidden_too=True)[place]]
        return failed or [f"{where}, all in one item of a list"]


def _parts(where: Filter) -> Iterator[Filter]:
    yield from (Filter((condition,)) for condition in where.conditions)
    yield from (Filter(contains=(text,)) for text in where.contains)
    yield from filter(None, (Filter(since=where.since), Filter(until=where.until)))
    yield from filter(None, [Filter(after_seq=where.after_seq)])


@endpoint("GET /ended-facts", "read")
def list_ended_facts(
    call: Call, subject: str | None = None, field: str | None = None, limit: Limit = PAGE
) -> Page[FactHead]:
    """List the facts that have had a value and have none now, the latest first."""
    with call.ledger.read() as tx:
        now = to_micros(tx.now)
        heads = HEADS.where(
            tx, "subject IS NOT NULL AND versions > 0 AND (status != 'in-force' OR valid_until <= ?)", now
        )
    named = [each for each in heads if subject in (None, each.subject) and field in (None, each.field)]
    named.sort(key=lambda head: -head.seq)
    return Page(tuple(replace(head, status=head.status_at(now)) for head in named[:limit]), len(named), None)
