"""The options and the report of an import, for every command that reads files."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onceward.cli.output import progress, tell, tell_notes
from onceward.core.errors import InvalidInput
from onceward.store import Store, open

if TYPE_CHECKING:
    from onceward.formats import Imported
    from onceward.formats.parsers.sources import PathLike


def _option(name: str, annotation: Any, metavar: str, help: str) -> inspect.Parameter:
    flag = f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Reading files")
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[annotation, option]
    )


_OPTIONS = [
    _option(
        "format",
        str | None,
        "F",
        "Found by content, unless you name it: csv, tsv, xlsx, parquet, jsonl or text for a log; "
        "prose, markdown, html, pdf or docx for a document; "
        "native, archive, chatgpt, claude, openai, mem0, mcp, claude-code, codex, slack, whatsapp, "
        "telegram or otlp.",
    ),
    _option(
        "map",
        list[str] | None,
        "KEY=COLUMN",
        "The column for at, text, id, kind, role, actor, thread, subject or tags, such as at=Date+Time.",
    ),
    _option("records", str | None, "PATH", "Where a JSON file's nested records lie, such as chats.messages."),
    _option("time_format", str | None, "F", "A strptime pattern, or ymd, dmy, mdy, epoch or excel."),
    _option("timezone", str | None, "Z", "The IANA zone of times with no offset, and of a new memory."),
    _option("year", int | None, "YEAR", "The year of the first row, in a log whose dates have none."),
    _option("decimal", str | None, "MARK", "point or comma: the decimal mark, where 1,234 could be either."),
    _option("header", int | None, "LINE", "The line of a table's header, or 0 if it has none."),
    _option(
        "sheet", str | None, "NAME", "The one sheet of a workbook to read; by default all that hold a table."
    ),
    _option("encoding", str | None, "NAME", "The encoding of a file that is not in Unicode, such as cp1251."),
    _option(
        "rows", str | None, "NOUN", "What a log's rows are called, such as trips; by default its file's name."
    ),
]


def with_import_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options, and hands them to it as keywords of `import_files` in `reading`."""

    @functools.wraps(command)
    def wrapped(**options: Any) -> None:
        given = {option.name: value for option in _OPTIONS if (value := options.pop(option.name)) is not None}
        if "map" in given:
            given["mapping"] = _mapping(given.pop("map"))
        command(**options, reading=given)

    signature = inspect.signature(command)
    parameters = [*(own for own in signature.parameters.values() if own.name != "reading"), *_OPTIONS]
    wrapped.__dict__["__signature__"] = signature.replace(parameters=parameters)
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped


def _mapping(pairs: list[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        key, sign, columns = map(str.strip, pair.partition("="))
        if not sign:
            raise InvalidInput(f"--map {pair!r} is not KEY=COLUMN, such as at=Date+Time")
        if key in mapping:
            raise InvalidInput(f"--map names {key} twice; join its columns with +, as in at=Date+Time")
        mapping[key] = columns
    return mapping


def import_with_bar(
    store: Store, memory_name: str | None, paths: Sequence["PathLike"], reading: dict[str, Any]
) -> "Imported":
    from onceward.formats import import_files

    with progress("Importing") as advance:
        return import_files(store, memory_name, paths, index=False, progress=advance, **reading)


def import_with_progress(
    store: Store, memory_name: str, paths: Sequence["PathLike"], reading: dict[str, Any]
) -> "Imported":
    """Imports files for a command that goes on to read one memory, so the report goes to standard error."""
    imported = import_with_bar(store, memory_name, paths, reading)
    if imported.memories[1:]:
        raise InvalidInput(
            f"these files hold the memories of {len(imported.memories):,} users, which are kept apart; "
            "`onceward import` them, and name one with --memory"
        )
    for file in imported.files:
        tell(file)
    tell_notes(imported.notes)
    return imported


def events_in(path: "PathLike", reading: dict[str, Any]) -> Iterable[dict[str, Any]]:
    """One file's events, for a command that has no store."""
    from onceward.formats import read_events

    if not reading:
        return read_events(path)
    with open(":memory:", embedder=None) as store:
        import_with_progress(store, "events", [path], reading)
        return list(store.memory("events").export())
