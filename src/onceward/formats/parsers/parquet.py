"""Parquet, decoded by DuckDB. Each row becomes a JSON object."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import takewhile
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.parsers.converted import PARQUET, Converted, converted
from onceward.formats.parsers.sources import Source, seekable_copy

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ROWS = "read_parquet($path, hive_partitioning = false)"
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "memory_limit": f"{limits.PARQUET_BYTES}B",
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
}
_PARTITION = re.compile(r"(?<![^/])(\w+)=([^/]*)(?=/)")
_NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_ROWS_A_FETCH = 256
_DIGITS_OF_A_DOUBLE = 15


def is_parquet(source: Source) -> bool:
    with source.open() as stream:
        start = stream.read(2**12)
    # A table's first column may well be named so.
    return start.startswith(b"PAR1") and (b"\0" in start or source.path.suffix == ".parquet")


def parquet_rows(source: Source, cleanup: ExitStack) -> Converted:
    import duckdb

    with ExitStack() as reading:
        # DuckDB would take a `*` or `[` in the file's own name for a pattern.
        path = {"path": str(seekable_copy(source, reading))}
        try:
            database = reading.enter_context(duckdb.connect(config=_SETTINGS))
            database.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            database.execute("set allowed_paths = [$path]", path).execute(
                "set enable_external_access = false"
            )
            values, notes = _values(database, path, source.name)
            folders = {key: value for key, value in _partition(source).items() if key not in values}
            given = {f"folder{number}": value for number, value in enumerate(folders.values())}
            values |= {key: f"${parameter}" for key, parameter in zip(folders, given, strict=True)}
            row = ", ".join(f"{_quoted(name)} := {value}" for name, value in values.items())
            database.execute(f"select to_json(struct_pack({row})) from {_ROWS}", path | given)
            rows = converted(source, source.name, PARQUET, _fetched(database), cleanup)
        except (duckdb.Error, UnicodeError) as error:
            reason = str(error).partition("\n")[0].replace(path["path"], source.name)
            raise InvalidInput(f"{source.name} cannot be read as Parquet: {reason}") from None
    rows.notes = tuple(notes)
    if _partition(source) or source.path.name.startswith(("part-", "part.")):
        rows.whole = "/".join(takewhile(lambda folder: "=" not in folder, source.path.parent.parts))
    return rows


def _partition(source: Source) -> dict[str, Any]:
    """The columns that a dataset keeps in the names of its folders, as in `year=2025/city=Oslo/`."""
    values: dict[str, Any] = {}
    for key, value in _PARTITION.findall(source.name.replace("\\", "/")):
        is_number = re.fullmatch(r"0|[1-9][0-9]{0,14}", value)
        values[key] = int(value) if is_number else None if value in _NO_PARTITION else unquote(value)
    return values


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _values(
    database: "DuckDBPyConnection", path: dict[str, str], file: str
) -> tuple[dict[str, str], list[Note]]:
    """Writes, for each column, the SQL that gives its value as JSON should have it."""
    columns = database.execute(f"describe select * from {_ROWS}", path).fetchall()
    if len(columns) > limits.COLUMNS:
        raise InvalidInput(f"{file} has more than {limits.COLUMNS:,} columns, which is the limit")
    values, notes = {}, []
    for name, kind, *_ in columns:
        column = value = _quoted(name)
        if kind in ("FLOAT", "DOUBLE"):
            # By way of text, a short float stays 1.1 and does not become 1.100000023841858.
            number = f"{column}::varchar::double" if kind == "FLOAT" else column
            value = f"if(isnan({column}), null, {number})"
        elif kind.startswith("DECIMAL") and kind.endswith(")"):
            digits = f"length(trim(regexp_replace({column}::varchar, '\\D', '', 'g'), '0'))"
            ((most,),) = database.execute(f"select coalesce(max({digits}), 0) from {_ROWS}", path).fetchall()
            if most > _DIGITS_OF_A_DOUBLE:
                value = f"{column}::varchar"
                notes.append(
                    Note("kept-as-text", f"{file}: column {name} stays text: it has too many digits")
                )
        values[name] = value
    return values, notes


def _fetched(database: "DuckDBPyConnection") -> Iterator[bytes]:
    while rows := database.fetchmany(_ROWS_A_FETCH):
        yield from (row.encode() for (row,) in rows)
