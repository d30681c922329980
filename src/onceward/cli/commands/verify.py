from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, MemoryName, open_memory
from onceward.cli.output import show


def command(
    repair: Annotated[
        bool, typer.Option("--repair", help="Keep the rebuilt views where they differ.")
    ] = False,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Rebuild every view from the ledger and report any difference."""
    with open_memory(db, memory) as opened:
        result = opened.verify(repair=repair)
    show(result, as_json)
    if not result.ok:
        raise typer.Exit(1)
