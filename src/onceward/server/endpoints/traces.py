"""What agents did on this memory, turn by turn."""

from onceward.core.errors import NotFound
from onceward.core.filters import quoted
from onceward.server.endpoint import Call, Endpoints
from onceward.server.endpoints.paging import PAGE, Cursor, Limit, Page, cursor_at, offset_of, page_of
from onceward.tracing import RunSummary, Turn

endpoint = Endpoints("traces")


@endpoint("GET /runs", "read")
def list_runs(call: Call, limit: Limit = PAGE, cursor: Cursor | None = None) -> Page[RunSummary]:
    """List the runs that have stored turns, the latest first."""
    return page_of(call.memory.traces.runs(), limit, cursor)


@endpoint("GET /runs/{run}/turns", "read")
def list_turns(call: Call, run: str, limit: Limit = PAGE, cursor: Cursor | None = None) -> Page[Turn]:
    """List a run's turns, in order."""
    traces = call.memory.traces
    page = traces.page(run, after=offset_of(cursor), limit=limit)
    more = page.turns and traces.page(run, after=page.turns[-1].turn, limit=1).turns
    return Page(page.turns, page.total, cursor_at(page.turns[-1].turn) if more else None, page.notes)


@endpoint("GET /turns/{id}", "read")
def get_turn(call: Call, id: str) -> Turn:
    """Read the turn that began with the message of this id."""
    if turn := call.memory.traces.get(id):
        return turn
    raise NotFound(f"no turn began with the message {quoted(id)}")
