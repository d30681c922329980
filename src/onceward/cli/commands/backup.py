from pathlib import Path
from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, open_store
from onceward.cli.output import say, say_json


def command(
    target: Annotated[Path, typer.Argument(metavar="FILE", help="The new file. It opens as a store.")],
    db: Db = None,
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite store with all its memories, even while it is in use."""
    with open_store(db) as store:
        store.backup(target)
    size = target.stat().st_size
    if as_json:
        say_json({"path": target, "bytes": size})
    else:
        say(f"copied the store to {target} ({size:,} bytes)")
