"""What agents did on this memory, turn by turn."""

from onceward.core.errors import NotFound
from onceward.core.pages import Page, key_in, page_of, slice_of
from onceward.core.times import to_micros
from onceward.core.values import quoted
from onceward.server.endpoint import Call, Endpoints
from onceward.server.endpoints.arguments import PAGE, Cursor, Limit
from onceward.tracing import RunSummary, Turn
from onceward.tracing.traces import redactions

endpoint = Endpoints("traces")


@endpoint("GET /runs", "read")
def list_runs(call: Call, limit: Limit = PAGE, cursor: Cursor | None = None) -> Page[RunSummary]:
    """List the runs that have stored turns, the latest first."""
    return slice_of(call.memory.traces.runs(), limit, cursor, rank=lambda run: -to_micros(run.ended_at))


@endpoint("GET /runs/{run}/turns", "read")
def list_turns(call: Call, run: str, limit: Limit = PAGE, cursor: Cursor | None = None) -> Page[Turn]:
    """List a run's turns, in order."""
    after = 0 if cursor is None else max(0, key_in(cursor, int)[0])
    found = call.memory.traces.page(run, after=after, limit=limit + 1)
    return page_of(found.turns, limit, found.total, lambda turn: [turn.turn], redactions(found.turns[:limit]))


@endpoint("GET /turns/{id}", "read")
def get_turn(call: Call, id: str) -> Turn:
    """Read the turn that began with the message of this id."""
    if turn := call.memory.traces.get(id):
        return turn
    raise NotFound(f"no turn began with the message {quoted(id)}")
