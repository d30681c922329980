"""Decides, from the whole of a table's column, whether its cells are numbers, truth values or text."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.logs.amounts import COMMA, CREDIT, DEBIT, LIKE_AN_AMOUNT, POINT, Amount, amount_in
from onceward.formats.parsers.tables import Block, Grid
from onceward.formats.parsers.text import Record

_LABEL_COLUMN = re.compile(
    r"(?i)(?<![a-z])(version|release|zip|zipcode|postcode|postal|phone|tel|fax)(?![a-z])"
)
MISSING = frozenset(("-", "–", "—", "n/a", "na", "#n/a", "nan", "null", "none", "nil", "\\n"))
_SIGNS = {POINT: ".", COMMA: ","}
# Short cuts for a block's cells, a line each: all are plain numbers, and one shows that its mark is decimal.
_ALL_PLAIN = {
    mark: re.compile(rf"(?>(?>-?+(?:0|[1-9][0-9]{{0,14}}+)(?>[{sign}][0-9]{{1,20}}+)?+)?+\n)*+")
    for mark, sign in _SIGNS.items()
}
_NO_THOUSANDS = re.compile(r"[.,](?![0-9]{3}\n)")
_TRUTHS = {"true": True, "false": False}
# Among cells that have a line each, whatever this leaves out is a word.
_MAY_BE_VALUE = re.compile(
    rf"\n({LIKE_AN_AMOUNT}|(?i:{'|'.join(map(re.escape, sorted({*MISSING, *_TRUTHS})))}))(?=\n)"
)
_PLAIN_WHOLE = re.compile(r"[1-9][0-9]{0,14}")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?")
_ID_COLUMN = re.compile(r"(?i:id|key|code|number|no|user|account|order|ref)$")


class CellColumn:
    """Call `observe` with every block, then `settle_columns`, then `read`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.marks = {POINT, COMMA}
        self.mark: str | None = None
        # The first cell that is another number with a decimal point than with a decimal comma.
        self.dispute: Record | None = None
        self.is_guess = False
        self._is_label = bool(_LABEL_COLUMN.search(name))
        self._label: str | None = None
        self._numbers = self._truths = self._words = self._missing = 0
        self._units: set[str] = set()
        self._sides: set[str | None] = set()

    def observe(self, block: Block, column: str) -> None:
        cells = block.cells[column]
        filled = len(cells) - cells.count("")
        for mark, sign in _SIGNS.items():
            if (text := _plain_numbers(cells, mark)) and (sign not in text or _NO_THOUSANDS.search(text)):
                self._numbers += filled
                self.marks &= {mark} if sign in text else self.marks
                self._sides |= {None} if text.strip("0.,\n") else set()
                return
        self._words += filled
        possible = set(_MAY_BE_VALUE.findall("\n".join(["", *cells, ""])))
        counts = Counter(filter(possible.__contains__, cells) if possible else ())
        if whole := sum(map(counts.pop, list(filter(_PLAIN_WHOLE.fullmatch, counts)))):
            self._numbers += whole
            self._words -= whole
            self._sides.add(None)
        for cell, count in counts.items():
            word = cell.lower()
            if amount := amount_in(cell):
                self._observe_amount(amount, cell, count)
                if not self.dispute and len(set(amount.values.values())) > 1:
                    self.dispute = Record(block.file, block.lines[cells.index(cell)], cell)
            elif word in MISSING:
                self._missing += count
                self._words -= count
            elif word in _TRUTHS:
                self._truths += count

    def _observe_amount(self, amount: Amount, cell: str, count: int) -> None:
        if amount.is_label:
            self._label = self._label or cell
        self._numbers += count
        self._words -= count
        self.marks &= amount.values.keys()
        self._units.add(amount.unit)
        if any(amount.values.values()):
            self._sides.add(amount.side)

    @property
    def mostly_numbers(self) -> bool:
        return self._numbers >= max(1, self._words) and not self._is_label

    @property
    def is_numeric(self) -> bool:
        return self.mostly_numbers and not self._label and bool(self.marks) and len(self._units - {""}) < 2

    @property
    def has_missing(self) -> bool:
        return bool(self._missing)

    @property
    def _negative_side(self) -> str:
        """A card's statement marks only its credits, which run against the amounts with no mark."""
        return CREDIT if self._sides == {CREDIT, None} else DEBIT

    def notes(self, file: str) -> Iterable[Note]:
        where = f"{file}: column {self.name}"
        units = " and ".join(sorted(self._units - {""}))
        if self.is_numeric:
            if units:
                yield Note("unit-dropped", f"{where} is read as numbers, without its {units}")
            if self._sides - {None}:
                yield Note("signed", f"{where}: amounts marked as {self._negative_side} are negative")
            if self.is_guess and self.dispute:
                yield Note(
                    "thousands",
                    f"{where}: the comma in {self.dispute.value!r} is taken to part thousands; "
                    "if it is a decimal mark, give --decimal comma",
                )
            if self._words:
                yield Note(
                    "mixed-column", f"{where} holds numbers, but {self._words:,} of its cells stay text"
                )
            if self._missing:
                yield Note(
                    "missing-values", f"{where}: {self._missing:,} cells such as N/A or - count as empty"
                )
        elif self.mostly_numbers:
            reason = f"{self._label!r} would be changed as a number" if self._label else f"it mixes {units}"
            reason = reason if self.marks else "it mixes decimal points and commas"
            yield Note("kept-as-text", f"{where} stays text: {reason}")

    def read(self, cells: list[str]) -> list[Any]:
        """Converts cells to values, with None for one that stands for no value."""
        if self.mark is None:
            if self._truths and self._truths == self._words and not self._numbers:
                return [_TRUTHS.get(cell.lower(), cell or None) for cell in cells]
            return cells if all(cells) else [cell or None for cell in cells]
        if text := _plain_numbers(cells, self.mark):
            text = text[:-1] if all(cells) else "\n".join([cell or "null" for cell in cells])
            numbers: list[Any] = orjson.loads("[" + text.replace(",", ".").replace("\n", ",") + "]")
            return numbers
        values = {cell: self._number(cell, self.mark) for cell in set(cells)}
        return list(map(values.__getitem__, cells))

    def _number(self, cell: str, mark: str) -> Any:
        if _PLAIN_WHOLE.fullmatch(cell):
            return int(cell)
        if (amount := amount_in(cell)) and (value := amount.values.get(mark)) is not None:
            return -abs(value) if value and amount.side == self._negative_side else value
        return None if not cell or cell.lower() in MISSING else cell


def _plain_numbers(cells: list[str], mark: str) -> str | None:
    """The cells, a line each, if each is empty or a number as JSON would write it with this mark."""
    if not _ALL_PLAIN[mark].fullmatch(cells[0] + "\n"):
        return None
    text = "\n".join(cells) + "\n"
    return text if _ALL_PLAIN[mark].fullmatch(text) and text.count("\n") == len(cells) else None


def settle_columns(columns: Iterable[CellColumn], table: Grid, decimal: str | None) -> None:
    """Fixes each numeric column's decimal mark: by its own cells, else by the option or the other columns."""
    separator = table.separator
    numeric = [column for column in columns if column.is_numeric]
    shown = {mark for column in numeric if len(column.marks) == 1 for mark in column.marks}
    for column in numeric:
        dispute = column.dispute
        if len(column.marks) == 1 or not dispute:
            column.mark = max(column.marks)
        elif column.name in table.with_decimal_point:
            column.mark = POINT
        elif decimal or len(shown) == 1:
            column.mark = decimal or max(shown)
        elif not shown and (separator == "," or (separator != ";" and "." in dispute.value)):
            # Where the comma is the decimal mark, spreadsheets do not part cells by it.
            column.mark, column.is_guess = POINT, "," in dispute.value
        else:
            raise dispute.error(
                f"{column.name} is {dispute.value!r}, whose mark may part thousands or decimals; "
                "give --decimal point or --decimal comma"
            )


class QuotedNumbers:
    """Finds the JSON fields whose numbers are all in quotes, as nginx writes them."""

    def __init__(self) -> None:
        self._is_numeric: dict[str, bool] = {}

    def observe(self, row: Mapping[str, Any]) -> None:
        for name, value in row.items():
            if isinstance(value, str) and value not in ("", "-") and self._could_be_numeric(name):
                self._is_numeric[name] = bool(_PLAIN_NUMBER.fullmatch(value))

    def _could_be_numeric(self, name: str) -> bool:
        if name not in self._is_numeric and len(self._is_numeric) < limits.COLUMNS:
            self._is_numeric[name] = not (_ID_COLUMN.search(name) or _LABEL_COLUMN.search(name))
        return self._is_numeric.get(name, False)

    def names(self) -> list[str]:
        return [name for name, is_numeric in self._is_numeric.items() if is_numeric]

    def read(self, name: str, value: Any) -> Any:
        if not (self._is_numeric.get(name) and isinstance(value, str)):
            return value
        return None if value in ("", "-") else float(value) if "." in value else int(value)
