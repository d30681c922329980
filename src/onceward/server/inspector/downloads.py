"""The rows behind a page, as a CSV file."""

import io
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.messages import without_original
from onceward.core.results import to_plain
from onceward.formats.native import write_table
from onceward.server.endpoint import Effect
from onceward.server.endpoints.questions import MOST_ROWS
from onceward.server.inspector.results import run, timeline_arguments
from onceward.server.inspector.visit import Visit


async def download(visit: Visit) -> bytes:
    """All the rows of a statement, or all the events of a timeline, as CSV. It is never a part of them."""
    too_many = InvalidInput(
        f"a download holds at most {MOST_ROWS:,} rows; narrow it, or use `onceward export`"
    )
    if "sql" in visit.query:
        found = await run(visit, visit.query["sql"], MOST_ROWS)
        if any(note.cause == "cut" for note in found.notes):
            raise too_many
        columns, rows = found.columns, found.rows
    else:
        shown = await visit.call("timeline", limit=1, **timeline_arguments(visit))
        if shown.events.total > MOST_ROWS:
            raise too_many
        events = await visit.every("list_events", filter=shown.filter.to_dict())
        columns, rows = _event_rows(events, await visit.call("list_undated"))

    def written() -> bytes:
        write_table(columns, ([_cell(visit, cell) for cell in row] for row in rows), file := io.BytesIO())
        return file.getvalue()

    return await visit.service.off_loop(Effect.READ, visit.access, written)


def _event_rows(events: Sequence[Event], undated: Sequence[range]) -> tuple[list[str], list[list[Any]]]:
    """A column for each key that any event has. Data that is named like an event's own key gets a prefix."""
    records = []
    for event in events:
        own = {
            key: value for key, value in event.native().items() if key not in ("seq", "recorded_at", "data")
        }
        own["at"] = None if any(event.seq in span for span in undated) else event.at
        data = without_original(event.data).items()
        records.append(own | {f"data.{key}" if hasattr(event, key) else key: value for key, value in data})
    columns = list({key: None for record in records for key in record})
    return columns, [[record.get(key) for key in columns] for record in records]


def _cell(visit: Visit, cell: Any) -> Any:
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone(visit.zone)
    return cell if isinstance(cell, Decimal) else to_plain(cell)
