"""The options that bound SQL, or switch it off."""

from typing import Annotated, Any

import typer

from onceward.query.sql import workers

_MEGABYTE = 2**20
DEFAULT_SECONDS = workers.DEFAULT_SECONDS
DEFAULT_MB = workers.DEFAULT_BYTES // _MEGABYTE

NoSql = Annotated[bool, typer.Option("--no-sql", help="Run no SQL. Typed queries still work.")]
SqlSeconds = Annotated[
    float, typer.Option("--sql-seconds", metavar="N", help="The most time that one statement may take.")
]
SqlMegabytes = Annotated[
    int, typer.Option("--sql-mb", metavar="N", min=32, help="The most memory for one statement, in MiB.")
]


def sql_options(seconds: float, megabytes: int, *, off: bool = False) -> dict[str, Any]:
    """The keywords of `onceward.open`."""
    return {"sql": not off, "sql_seconds": seconds, "sql_bytes": megabytes * _MEGABYTE}
