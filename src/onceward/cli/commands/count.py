from typing import Annotated, Any

import typer

from onceward.cli.options import AsJson, Db, MemoryName, open_memory, with_filter
from onceward.cli.output import show


@with_filter
def command(
    by: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="Group by a field, or by hour, day, week, month or year."),
    ] = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
    *,
    where: dict[str, Any],
) -> None:
    """Count the events that match, exactly, over the whole history."""
    with open_memory(db, memory) as opened:
        show(opened.count(by=by, **where), as_json)
