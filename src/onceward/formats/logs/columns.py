"""A row's cells by column, where a column of a JSON log may be a dotted path."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Columns = tuple[str, ...]
CLOCK_PARTS = ("hour", "minute", "second")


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
    # A spreadsheet may write a date as its midnight, though the time of day has a column of its own.
    return re.sub(r"[ T]00?:00(:00)?(?= \d\d?:)", "", text).strip()


def words_of(column: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column[:200]).lower())
