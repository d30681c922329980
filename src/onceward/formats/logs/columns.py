"""A row's cells by column, where a column of a JSON log may be a dotted path."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Columns = tuple[str, ...]
CLOCK_PARTS = ("hour", "minute", "second")
# A spreadsheet may write a date as its midnight, though the time of day has a column of its own.
_MIDNIGHT = re.compile(r"[ T]00?:00(:00)?(?= \d\d?:)")


def columns_in(value: Mapping[str, Any], prefix: str = "", depth: int = 3) -> Iterator[str]:
    """The keys of a JSON object, and those within it as dotted paths."""
    for key, item in value.items():
        yield prefix + key
        if isinstance(item, dict) and depth:
            yield from columns_in(item, f"{prefix}{key}.", depth - 1)


def cell(row: Mapping[str, Any], column: str) -> Any:
    if column in row:
        return row[column]
    # A key may have dots of its own.
    for dot in re.finditer(r"\.", column[:200]):
        if isinstance(inner := row.get(column[: dot.start()]), dict):
            return cell(inner, column[dot.end() :])
    return None


def joined(row: Mapping[str, Any], columns: Columns, joint: str = " ") -> str:
    if len(columns) == 1 and type(only := row.get(columns[0])) is str:
        return only
    values = [value for column in columns if (value := cell(row, column)) not in (None, "")]
    return joint.join(v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)


def time_text(row: Mapping[str, Any], columns: Columns) -> str:
    """The cells as one spelling of a time."""
    if len(columns) < 2:
        return joined(row, columns).strip()
    clock = tuple(column for column in columns if column.lower() in CLOCK_PARTS)
    text = joined(row, tuple(column for column in columns if column not in clock))
    if digits := joined(row, clock, ":"):
        text += f" {digits}" if ":" in digits else f" {digits}:00"
    return _MIDNIGHT.sub("", text).strip()


def joined_cells(cells: Mapping[str, list[str]], columns: Columns) -> list[str]:
    """`joined` for each row of a table's block."""
    if not columns[1:]:
        return cells[columns[0]]
    return [" ".join(filter(None, row)) for row in zip(*map(cells.__getitem__, columns), strict=True)]


def time_texts(cells: Mapping[str, list[str]], columns: Columns) -> list[str]:
    """`time_text` for each row of a table's block."""
    if not columns[1:]:
        return cells[columns[0]]
    if not any(column.lower() in CLOCK_PARTS for column in columns):
        texts = joined_cells(cells, columns)
        if not _MIDNIGHT.search("\n".join(texts)):
            return texts
    rows = zip(*map(cells.__getitem__, columns), strict=True)
    return [time_text(dict(zip(columns, row, strict=True)), columns) for row in rows]


def tags_in(values: Iterable[Any]) -> list[str]:
    """Reads tags from lists, or from text such as `red; hot` or `["red", "hot"]`."""
    tags: list[Any] = []
    for value in values:
        if isinstance(value, str):
            value = [tag.strip(" '\"") for tag in re.split("[,;|]", value.strip("[]"))]
        tags += value if isinstance(value, list) else [value]
    return [str(tag) for tag in tags if tag not in (None, "")]


def words_of(column: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column[:200]).lower())
