import os
import sys
from typing import Annotated

import typer

from onceward.cli.options import Db, MemoryName, open_memory
from onceward.cli.output import tell
from onceward.core.errors import InvalidInput


def command(
    db: Db = None,
    memory: MemoryName = "default",
    format: Annotated[
        str,
        typer.Option(
            metavar="F",
            help="native: events as JSON Lines. csv: events for a spreadsheet. archive: the whole memory.",
        ),
    ] = "native",
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write a memory out, in a form that `import` reads back."""
    from onceward.formats import export_file

    if format == "csv" and out is None and sys.stdout.isatty():
        raise InvalidInput(
            "CSV cannot escape text that would steer a terminal; redirect it, or give --out FILE"
        )
    try:
        with open_memory(db, memory, embedder=None) as opened:
            count = export_file(opened, sys.stdout.buffer if out is None else out, format=format)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    if out is not None:
        tell(f"{out}: {count:,} events")
