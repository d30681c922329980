"""DuckDB's errors, reworded to say what to change."""

import re
from collections.abc import Iterable, Mapping

from onceward.core.values import nearest, quoted
from onceward.query.quoting import identifier
from onceward.query.sql.workers import DuckError

_COLUMNS_IN_AN_ERROR = 40
_UNKNOWN_COLUMN = re.compile(
    r'(?:Referenced column|does not have a column named) "(.*?)"(?: was)?(?: not found|\s|$)'
)


def explained(error: DuckError, tables: Mapping[str, Iterable[str]], most_bytes: int) -> str:
    """Rewords one of DuckDB's errors. `tables` has the columns of each table that the statement reads."""
    kind, message = error.args
    limit = f"{most_bytes // 2**20:,} MiB"
    if error.is_out_of_memory:
        return f"the SQL needs more memory than its limit of {limit}; ask for fewer rows or columns"
    if kind == "Ended":
        return f"the SQL could not be finished, perhaps for want of memory (the limit is {limit}): {message}"
    message = " ".join(re.split(r"\n\nLINE|\n\tCandidate", message)[0].split())
    if unknown := _UNKNOWN_COLUMN.search(message):
        return _no_such_column(unknown[1], tables)
    if "VARCHAR" in message and "explicit" in message:
        message += " Use try_cast(x as double) for text that holds numbers, or strptime(x, format) for times."
    elif "DECIMAL" in message and kind == "OutOfRangeException":
        message += " Cast a factor, as in x::double * y."
    return f"the SQL failed: {message}"


def _no_such_column(name: str, tables: Mapping[str, Iterable[str]]) -> str:
    columns = {table: list(names)[:2_000] for table, names in tables.items()}
    guess = nearest(name, (column for names in columns.values() for column in names), cutoff=0.6)
    hint = f"did you mean {identifier(guess)}? " if guess and guess.lower() != name.lower() else ""
    listed = "; ".join(
        f"{table} has {', '.join(map(identifier, names[:_COLUMNS_IN_AN_ERROR]))}"
        + (" and more" if len(names) > _COLUMNS_IN_AN_ERROR else "")
        for table, names in columns.items()
    )
    listed = listed or "the SQL reads no table"
    return f"there is no column {quoted(name)} here; {hint}{listed}. Text goes in single quotes"
