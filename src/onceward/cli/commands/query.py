"""`onceward query`."""

import json
from typing import Annotated, Any

import typer

from onceward.cli.import_options import with_import_options
from onceward.cli.options import AsJson, Db, MemoryName
from onceward.cli.output import say, say_json
from onceward.cli.query_options import FromFiles, given_or_piped, memory_to_read, tell_doubts
from onceward.core.errors import InvalidInput
from onceward.query.result import in_words

_EXAMPLE = '{"op": "mean", "field": "bar", "by": "day"}'


@with_import_options
def command(
    query: Annotated[str, typer.Argument(metavar="JSON", help=f"Such as {_EXAMPLE}; - for standard input.")],
    *,
    files: FromFiles = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Run a typed query, and show its value, its rule in words and its SQL."""
    text = given_or_piped(query)
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the query is not JSON, such as {_EXAMPLE}: {error}") from None
    with memory_to_read(files, reading, db, memory) as opened:
        result = opened.query(given)
    if as_json:
        say_json(result)
    else:
        say(in_words(result.value))
        for label, part in (("rule", result.rule), ("sql", result.sql), ("covers", result.coverage)):
            if part:
                say(f"{label}: {part}")
    tell_doubts(result.exact, result.notes)
