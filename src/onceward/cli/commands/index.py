from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, MemoryName, open_memory
from onceward.cli.output import progress, show


def command(
    reembed: Annotated[
        bool, typer.Option("--reembed", help="Replace every vector, as after a change of embedder.")
    ] = False,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Give every event its vector. Exits with 1 if any is left without."""
    with open_memory(db, memory) as opened, progress("Embedding") as report:
        indexed = opened.index(reembed=reembed, progress=report)
    show(indexed, as_json)
    if indexed.missing:
        raise typer.Exit(1)
