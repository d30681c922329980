import dataclasses
from typing import Annotated

import typer

from onceward.cli.options import AsJson
from onceward.cli.output import say_json, say_table
from onceward.store import open

Scratch = Annotated[
    str,
    typer.Option(
        "--db", metavar="PATH|URL", help="Play in this store, in memories that are erased afterwards."
    ),
]


def command(db: Scratch = ":memory:", as_json: AsJson = False) -> None:
    """Compare cached, refreshed and revision-checked observations while the outside state changes."""
    from onceward.lab.races import Race, run_races

    with open(db, embedder=None) as store:
        races = run_races(store)
    if as_json:
        say_json({"races": races})
    else:
        say_table([field.name for field in dataclasses.fields(Race)], map(dataclasses.astuple, races))
