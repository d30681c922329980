"""`onceward sql`."""

import sys
from decimal import Decimal
from typing import Annotated, Any

import typer

from onceward.cli.import_options import with_import_options
from onceward.cli.options import (
    AllMemories,
    AsJson,
    Db,
    MemoryName,
    is_across_store,
    open_store,
    parse_value,
    with_filter,
)
from onceward.cli.output import say, say_json
from onceward.cli.query_options import FromFiles, given_or_piped, memory_to_read, tell_doubts
from onceward.cli.sql_limits import DEFAULT_MB, DEFAULT_SECONDS, SqlMegabytes, SqlSeconds, sql_options
from onceward.core.errors import InvalidInput
from onceward.core.results import to_plain
from onceward.query.sql.rows import Rows, cell_text

# A longer cell pushes its own row out of line, instead of having every other row padded to match.
_WIDEST_COLUMN = 60


@with_filter
@with_import_options
def command(
    statement: Annotated[str, typer.Argument(help="One SELECT, in DuckDB's dialect; - for standard input.")],
    *,
    files: FromFiles = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="The value of the next ?, as JSON or plain text; repeatable."),
    ] = None,
    named_param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="The value of $NAME; repeatable.")
    ] = None,
    now: Annotated[str | None, typer.Option(metavar="TIME", help="The moment that now() gives.")] = None,
    max_rows: Annotated[int, typer.Option(metavar="N", min=1, help="The most rows to give.")] = 1000,
    sql_seconds: SqlSeconds = DEFAULT_SECONDS,
    sql_mb: SqlMegabytes = DEFAULT_MB,
    db: Db = None,
    memory: MemoryName = "default",
    all_memories: AllMemories = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the rows as CSV, for a spreadsheet.")] = False,
    where: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Run a SELECT on events, facts, fact_versions and operations; across memories, on operations."""
    if as_csv and as_json:
        raise InvalidInput("give --csv or --json, not both")
    if as_csv and sys.stdout.isatty():
        raise InvalidInput("CSV cannot escape text that would steer a terminal; redirect it to a file")
    parameters = _parameters(param or [], named_param or [])
    statement = given_or_piped(statement)
    limits = sql_options(sql_seconds, sql_mb)
    if is_across_store(all_memories, None, memory):
        if files or where:
            raise InvalidInput("--all-memories reads only operations, so it takes no --from or filter")
        with open_store(db, **limits) as store:
            rows = store.sql(statement, parameters, max_rows=max_rows, now=now)
    else:
        with memory_to_read(files, reading, db, memory, **limits) as opened:
            rows = opened.sql(statement, parameters, max_rows=max_rows, now=now, **where)
    if as_json:
        say_json(to_plain(rows) | {"value": rows.value})
    elif as_csv:
        from onceward.formats.native import write_table

        write_table(rows.columns, (map(_for_csv, row) for row in rows), sys.stdout.buffer)
    else:
        _say_rows(rows)
    tell_doubts(rows.exact, rows.notes)


def _parameters(in_order: list[str], named: list[str]) -> list[Any] | dict[str, Any]:
    if not named:
        return list(map(parse_value, in_order))
    if in_order:
        raise InvalidInput("give --param for ? or --named-param for $NAME, not both")
    parameters = {}
    for pair in named:
        name, sign, value = pair.partition("=")
        if not sign or name in parameters:
            raise InvalidInput(f"--named-param {pair!r} must be NAME=VALUE, with each name given once")
        parameters[name] = parse_value(value)
    return parameters


def _for_csv(cell: Any) -> Any:
    """Prepares a cell for CSV. A decimal stays one, since as JSON's text it would be guarded as text."""
    return cell if isinstance(cell, Decimal) else to_plain(cell)


def _say_rows(rows: Rows) -> None:
    if len(rows.columns) == len(rows.rows) == 1:
        say(rows.value if isinstance(rows.value, str) else cell_text(rows.value))
        return
    lines = [list(map(cell_text, line)) for line in (rows.columns, *rows.rows)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())
