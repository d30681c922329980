"""What `ask`, `sql`, `schema` and `query` share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from onceward.cli.import_options import import_with_progress
from onceward.cli.options import open_memory, open_store
from onceward.cli.output import tell, tell_notes
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.memory import Memory

FromFiles = Annotated[
    list[Path] | None,
    typer.Option("--from", metavar="FILE", help="Read this file instead of a store; nothing is kept."),
]


@contextmanager
def memory_to_read(
    files: list[Path] | None,
    reading: dict[str, Any],
    db: str | None,
    name: str,
    *,
    embed: bool = False,
    **options: Any,
) -> Iterator[Memory]:
    """A throwaway memory of the files if there are any, or else the stored one."""
    options |= {} if embed else {"embedder": None}
    if files:
        with open_store(":memory:", create=True, **options) as store:
            import_with_progress(store, name, files, reading)
            yield store.memory(name)
    elif reading:
        raise InvalidInput("the options for reading files need --from FILE")
    else:
        with open_memory(db, name, **options) as memory:
            yield memory


def given_or_piped(argument: str) -> str:
    if argument != "-":
        return argument
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput("standard input is not UTF-8") from None


def tell_doubts(exact: bool, notes: Iterable[Note]) -> None:
    if not exact:
        tell("not exact")
    tell_notes(notes)
