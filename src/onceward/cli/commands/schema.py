"""`onceward schema`."""

from typing import Annotated, Any

import typer

from onceward.cli.import_options import with_import_options
from onceward.cli.options import AsJson, Db, MemoryName, with_filter
from onceward.cli.output import show
from onceward.cli.query_options import FromFiles, memory_to_read


@with_filter
@with_import_options
def command(
    *,
    files: FromFiles = None,
    tokens: Annotated[int, typer.Option(metavar="N", help="The most tokens that the text may take.")] = 600,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
    where: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """List the tables and columns that `sql` can read, with their types and commonest values."""
    with memory_to_read(files, reading, db, memory) as opened:
        show(opened.schema(tokens=tokens, **where), as_json)
