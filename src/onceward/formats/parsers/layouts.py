"""Finds a table's separator and header from its first rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from onceward.core.errors import InvalidInput
from onceward.formats.parsers.text import TextFile, Unrecognised, check_record, error_at

_SEPARATORS = ",\t;|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n ])"?[,;\t ]*\n', re.IGNORECASE)
# A number, or text with a date or a time of day in it: no name of a column.
_VALUE = re.compile(r"[-+]?[\d.,]+$|.*?(\d:\d\d|\d[-/.]\d\d?[-/.]\d)")
_TIME_NAME = re.compile(r"(date|time) ?(time|stamp)?", re.IGNORECASE)
_PERIOD = re.compile(r"(1[6-9]|2[01])\d\d([-/.]\d\d?([-/.]\d\d?)?)?")
HEADER_HINT = "--header LINE says which line is the header, and --header 0 that there is none"
SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_SHORT_ROW_CHARACTERS = 1_000

Row = tuple[int, list[str]]


class BadQuotes(InvalidInput):
    """A table's quotes do not pair up."""


class Layout(NamedTuple):
    """A table's separator and header.

    `regular` is the share of rows that fit the header. `above` is a row on the line before that.
    """

    regular: float
    width: int
    separator: str
    header_line: int
    header: list[str]
    above: Sequence[str] = ()


def split_rows(
    name: str, lines: Iterable[str], separator: str, *, quoted: bool, strict: bool, first_line: int = 1
) -> Iterator[Row]:
    line, characters, parts = first_line, 0, 0

    def measured() -> Iterator[str]:
        # Quotes let one row run over any number of lines.
        nonlocal characters, parts
        for text in lines:
            characters += len(text)
            if characters > _SHORT_ROW_CHARACTERS:
                parts += text.count(separator)
                check_record(name, line, characters, parts)
            yield text

    reader = csv.reader(
        measured(),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells) and cells != ["\x1a"]:
                yield line, cells
            line, characters, parts = reader.line_num + first_line, 0, 0
    except csv.Error as error:
        message = f"a quoted cell is not closed where it should be, or a quote in it is not doubled ({error})"
        raise BadQuotes(str(error_at(name, line, message))) from None


def find_layout(file: TextFile, given: str | None, header_line: int | None = None) -> Layout:
    declared = _SEPARATOR_LINE.match(file.head)
    samples = {}
    for separator in declared[1] if declared else given or _SEPARATORS:
        split = split_rows(file.name, io.StringIO(file.head), separator, quoted=True, strict=False)
        samples[separator] = list(islice(split, bool(declared), SAMPLE_ROWS + (header_line or 0)))
    return choose_layout(file.name, samples, header_line)


def choose_layout(name: str, samples: dict[str, list[Row]], header_line: int | None) -> Layout:
    """Chooses the separator and the header, from the first rows as each separator splits them."""
    if not all(samples.values()):
        raise Unrecognised(f"{name} has no header and no rows")
    if header_line is not None:
        given = [layout for item in samples.items() if (layout := _given_layout(*item, header_line))]
        if not given:
            raise error_at(name, header_line, "--header names this line, but no row starts on it")
        return max(given, key=lambda layout: (layout.width > 1, layout.regular, layout.width))
    layouts = [layout for separator, rows in samples.items() if (layout := _layout(separator, rows))]
    if layouts:
        # A wrong separator takes the true header for a title, and a row with decimal commas for the header.
        return max(layouts, key=lambda layout: (layout.regular, -layout.header_line, layout.width))
    # One column, unless some separator splits most rows: then it is the header that is missing.
    separator, rows = next(iter(samples.items()))
    line, first = rows[0]
    is_split = any(sum(len(row) > 1 for _, row in rows) > len(rows) / 2 for rows in samples.values())
    if len(first) == 1 and not is_split and not _VALUE.match(first[0]):
        return Layout(1, 1, separator, line, first)
    raise Unrecognised(f"{name} has no header: no row names each of its columns. {HEADER_HINT}")


def _given_layout(separator: str, rows: list[Row], header_line: int) -> Layout | None:
    header = dict(rows).get(header_line) if header_line else [""] * len(rows[0][1])
    if header is None:
        return None
    below = [row for line, row in rows if line > header_line]
    regular = (sum(len(row) == len(header) for row in below) + 1) / (len(below) + 1)
    return Layout(round(regular, 1), len(header), separator, header_line, header)


def _layout(separator: str, rows: list[Row]) -> Layout | None:
    """Takes the first row that is no title as the header. Returns None if the data starts before one."""
    for index, (line, cells) in enumerate(rows[:_TITLE_ROWS]):
        names = _filled(cells)
        below = [row for _, row in rows[index + 1 :]]
        if names < 2:
            continue
        fitting = sum(names <= len(row) and not any(row[len(cells) :]) for row in below)
        headers = [(row, after) for row, after in pairwise(below[:6]) if _could_head(row, names)]
        if _holds_values(cells, below[0] if below else []):
            if 2 * fitting > len(below) and not headers:
                return None
        elif not any(_is_better_header(row, after, cells) for row, after in headers):
            regular = round((fitting + 1) / (len(below) + 1), 1)
            return Layout(regular, names, separator, line, cells, dict(rows[:index]).get(line - 1, ()))
    return None


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def is_value(cell: str) -> bool:
    return bool(_VALUE.match(cell[:200]))


def _could_head(cells: list[str], names: int) -> bool:
    return _filled(cells) >= names and not any(map(is_value, cells))


def _holds_values(cells: list[str], following: list[str]) -> bool:
    """Tells whether a row is data and no header.

    Years can name columns, but then some word stands above a value.
    """
    if _names_periods(cells, following):
        return False
    values = [is_value(cell) for cell in cells if cell]
    heads_a_value = any(a and not is_value(a) and is_value(b) for a, b in zip(cells, following, strict=False))
    return values[0] or (any(values) and not heads_a_value)


def _names_periods(cells: list[str], following: list[str]) -> bool:
    """Whether its only values are years or dates in order, and something else stands below them."""
    values = [cell for cell in cells if is_value(cell)]
    if (
        len(set(values)) < max(2, len(values))
        or is_value(cells[0])
        or not all(map(_PERIOD.fullmatch, values))
    ):
        return False
    below = [b for a, b in zip(cells, following, strict=False) if b and is_value(a)]
    return values in (sorted(values), sorted(values, reverse=True)) and not all(map(_PERIOD.fullmatch, below))


def _is_better_header(row: list[str], following: list[str], title: list[str]) -> bool:
    """Whether `row` is the header, and `title` only some words about the table."""
    if any(map(_TIME_NAME.fullmatch, title)) and not any(map(_TIME_NAME.fullmatch, row)):
        return False
    heads_values = any(map(is_value, following))
    if _filled(row) > len(title) or _filled(row) >= 2 * _filled(title):
        return _filled(following) > _filled(title)
    is_fuller = _filled(row) > _filled(title) + (not title[0])
    return heads_values and (is_fuller or any(map(_TIME_NAME.fullmatch, row)))
