from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, existing_memory, open_store
from onceward.cli.output import show


def command(
    memory: Annotated[str, typer.Option(metavar="NAME", help="The memory to erase. There is no default.")],
    force: Annotated[bool, typer.Option("--force", help="Erase it even with unresolved operations.")] = False,
    db: Db = None,
    as_json: AsJson = False,
) -> None:
    """Delete one memory whole, for good."""
    with open_store(db) as store:
        show(store.erase(existing_memory(store, memory).name, force=force), as_json)
