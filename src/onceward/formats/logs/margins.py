"""Tells a table's body from the rows at its edges: the header, a row of units, and rows of totals."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

from onceward.formats.logs.amounts import UNIT, amount_in
from onceward.formats.logs.cells import MISSING
from onceward.formats.logs.columns import Columns, time_texts
from onceward.formats.logs.time_choice import time_rank
from onceward.formats.parsers.layouts import HEADER_HINT, is_value
from onceward.formats.parsers.tables import Block, Grid, OnSkipped
from onceward.formats.parsers.text import Record, error_at

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?\b|sum(me)?\b|(opening|closing|beginning|ending) balance\b"
    r"|balance (brought|carried) forward|(anfangs|end)?saldo\b|(alter |neuer )?kontostand\b",
    re.IGNORECASE,
)
_RARE_SEPARATORS = " ^~:\x01\x1f"
_DIGIT = re.compile(r"\d")
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_ADDRESS = re.compile(r"\S+@\S+\.\w+$|https?://|\{\"")
# By column and decimal mark.
_Sums = dict[tuple[str, str], float]


def check_header(table: Grid, sample: Sequence[Record]) -> None:
    """Refuses a header that looks like one more row of data, since that row would be lost."""
    if sample[1:] and not table.columns[1:]:
        _check_one_column(table, sample)
    names = {column: name for column, name in zip(table.columns, table.header, strict=True) if name}
    if not sample or any(time_rank(name) == 2 for name in names.values()):
        return
    below = {column: [cell for record in sample if (cell := record.value[column])] for column in names}
    alike = sum(_is_like(name, below[column]) for column, name in names.items())
    heads_values = any(
        is_value(cells[0]) for column, cells in below.items() if cells and not is_value(names[column])
    )
    # A row as full as the header, right above it, may be the true one.
    above = [cell for cell in table.above if cell]
    is_rival = len(above) >= len(names) and (len(above) > 2 or any(re.fullmatch(r"\d{4}", a) for a in above))
    if not heads_values and (is_rival or 2 * alike >= len(names) > 1):
        raise error_at(table.name, table.header_line, f"this looks like data, not a header. {HEADER_HINT}")


def _check_one_column(table: Grid, sample: Sequence[Record]) -> None:
    """Refuses a table whose columns are parted by something that is not taken for a separator."""
    for mark in _RARE_SEPARATORS:
        header, *rows = (
            list(filter(None, cell.split(mark)))
            for cell in (*table.header, *(record.value[table.columns[0]] for record in sample))
        )
        if len(header) < 2 + (mark == " ") or any(len(row) != len(header) for row in rows):
            continue
        if mark != " " or any(all(map(is_value, column)) for column in zip(*rows, strict=True)):
            raise error_at(
                table.name,
                table.header_line,
                f"the columns seem to be parted by {mark!r}. Save the table with commas or tabs, "
                f"or give --header {table.header_line} to read it as one column",
            )


def _is_like(name: str, cells: list[str]) -> bool:
    if name in cells or name.lower() in MISSING:
        return True
    if _ADDRESS.match(name[:200]):
        return any(_ADDRESS.match(cell[:200]) for cell in cells)
    if is_value(name) or not _DIGIT.search(name):
        return False
    shapes = [re.sub(r"\d+", "9", cell[:200]) for cell in (name, *cells)]
    return 2 * shapes[1:].count(shapes[0]) > len(cells)


class Margins:
    def __init__(self, table: Grid, sample: Sequence[Record]) -> None:
        self._table = table
        self._units_line = sample[0].line if table.header_line and _starts_with_units(sample) else 0

    def may_hold(self, record: Record) -> bool:
        return record.line == self._units_line or _starts_as_total(record)

    def body(self, at: Columns, on_skipped: OnSkipped) -> Iterator[Block]:
        """The rows that are data. `at` names the columns of their time."""
        blocks = self._table.blocks(on_skipped)
        block = next(blocks, None)
        while block:
            following = next(blocks, None)
            margins = dict.fromkeys(self._totals(block, at, is_last=not following), "total")
            if block.lines[0] == self._units_line:
                margins[self._units_line] = "units"
            for line, cause in margins.items():
                on_skipped(cause, line)
            if len(margins) < len(block.lines):
                yield block.only([line not in margins for line in block.lines]) if margins else block
            block = following

    def _totals(self, block: Block, at: Columns, *, is_last: bool) -> list[int]:
        """Such a row starts with the word. It has no time, or where none has, it adds up."""
        if not at:
            has_word = "total" in "".join(block.cells[self._table.columns[0]]).lower()
            if not (has_word or (is_last and _starts_as_total(block.record(-1)))):
                return []
            return [line for line in block.lines if line in self._lines_that_add_up]
        texts = time_texts(block.cells, at)
        if (min(texts) >= "0" and max(texts) < ":") or all(map(_DIGIT.search, texts)):
            return []
        untimed = (block.record(index) for index, text in enumerate(texts) if not _DIGIT.search(text))
        return [record.line for record in untimed if _starts_as_total(record)]

    @cached_property
    def _lines_that_add_up(self) -> set[int]:
        """The totals of all rows above, or of those since the last total. It takes a pass of its own."""
        lines: set[int] = set()
        whole: _Sums = defaultdict(float)
        group: _Sums = defaultdict(float)
        for above, (record, following) in enumerate(pairwise(chain(self._table.rows(), [None]))):
            assert record
            values = {
                (column, mark): value
                for column, cell in record.value.items()
                if (amount := amount_in(cell))
                for mark, value in amount.values.items()
                if value
            }
            is_named = _starts_as_total(record) or _first_cell(record).lower().endswith(" total")
            # A firm may be named so. Before the last row it takes two rows and every number to tell.
            if (
                is_named
                and (above > 1 or not following)
                and any(_add_up(values, sums, every=bool(following)) for sums in (group, whole))
            ):
                lines.add(record.line)
                group.clear()
            else:
                for key, value in values.items():
                    whole[key] += value
                    group[key] += value
        return lines


def _add_up(values: _Sums, sums: _Sums, *, every: bool) -> bool:
    fitting = {
        key[0] for key, value in values.items() if math.isclose(value, sums.get(key, 0), rel_tol=0.004)
    }
    return bool(fitting) and (not every or fitting == {column for column, _ in values})


def _first_cell(record: Record) -> str:
    first: str = next(filter(None, record.value.values()))
    return first


def _starts_as_total(record: Record) -> bool:
    return bool(_TOTAL.match(_first_cell(record)))


def _starts_with_units(sample: Sequence[Record]) -> bool:
    """Whether the first row has words where the others have numbers, and nothing that could be data."""
    if len(sample) < 2:
        return False
    if not "".join(sample[0].value.values()).strip("-–—"):
        return True  # dashes say that there is no unit, or underline the header
    first = {name: cell for name, cell in sample[0].value.items() if cell and cell.lower() not in MISSING}
    over_values = [
        cell
        for name, cell in first.items()
        if (cells := [c for r in sample[1:20] if (c := r.value[name]) and c.lower() not in MISSING])
        and all(is_value(c) or amount_in(c) for c in cells)
    ]
    if not over_values or any(len(cell) > 30 or is_value(cell) or amount_in(cell) for cell in first.values()):
        return False
    units = [cell for cell in over_values if UNIT.fullmatch(cell) or _BRACKETED.fullmatch(cell)]
    if len(over_values) < len(first):
        return 2 * len(units) > len(over_values) and len(set(units)) > 1
    return bool(units) or len(set(over_values)) > 1
