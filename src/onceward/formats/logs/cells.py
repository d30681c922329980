"""Decides, from the whole of a table's column, whether its cells are numbers, truth values or text."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.reading.text import Record

POINT, COMMA = "point", "comma"
_UNIT = r"(?:[$€£¥₹₩₽₺₪%]|R\$|US\$|kr\.?|zł|Kč|CHF|EUR|GBP|USD)"
_LETTERS_BEFORE_A_NUMBER = ("R$", "US$", "kr ", "kr. ", "CHF ", "EUR ", "GBP ", "USD ")
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?(?P<before>{_UNIT})?\s?(?P<inner_sign>-)?"
    rf"(?P<digits>[.,]?[0-9][0-9.,'’\s]{{0,40}}?(?:[eE][-+]?[0-9]{{1,3}})?)\s?(?P<after>{_UNIT})?"
    r"(?P<last_sign>(?<=[.,]\d\d)-)?(?(open)\))"
)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_DIGITS = {
    POINT: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[,'’\s]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?{_EXPONENT}"
    ),
    COMMA: re.compile(rf"(?:\d+|[1-9]\d{{0,2}}(?:[.'’\s]\d{{3}})+)(?:,\d+)?{_EXPONENT}"),
}
_LABEL_COLUMN = re.compile(
    r"(?i)(?<![a-z])(version|release|zip|zipcode|postcode|postal|phone|tel|fax)(?![a-z])"
)
_MISSING = frozenset(("-", "–", "—", "n/a", "na", "#n/a", "nan", "null", "none", "nil", "\\n"))
# A short cut for most fractions: with three decimals, the point might part thousands.
_POINT_ONLY = re.compile(r"-?(0|[1-9][0-9]{0,14})\.([0-9][0-9]?|[0-9]{4,20})")
_ADDRESS = re.compile(r"[0-9]{1,3}(\.[12][0-9][0-9]){3}")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?")
_ID_COLUMN = re.compile(r"(?i:id|key|code|number|no|user|account|order|ref)$")
_TRUTHS = {"true": True, "false": False}


class CellColumn:
    """Call `observe` with every cell, then `settle_columns`, then `read`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.marks = {POINT, COMMA}
        self.mark: str | None = None
        # The first cell that is another number with a decimal point than with a decimal comma.
        self.dispute: Record | None = None
        self._is_label = bool(_LABEL_COLUMN.search(name))
        self._label: str | None = None
        self._numbers = self._truths = self._words = self._missing = 0
        self._units: set[str] = set()

    def observe(self, record: Record, cell: str) -> None:
        if len(cell) < 16 and cell.isascii() and cell.isdigit() and (cell[0] != "0" or cell == "0"):
            self._numbers += 1
        elif cell[0] <= "9" and _POINT_ONLY.fullmatch(cell):
            self._numbers += 1
            self.marks.discard(COMMA)
        elif not ((shape := _shape(cell)) and self._observe_number(record, cell, shape)):
            word = cell[:6].lower()
            self._missing += word in _MISSING
            self._truths += word in _TRUTHS
            self._words += word not in _MISSING

    def _observe_number(self, record: Record, cell: str, shape: re.Match[str]) -> bool:
        values = {mark: value for mark in _DIGITS if (value := _value(shape, mark)) is not None}
        if not values:
            return False
        if _is_label(shape, values.values()):
            self._label = self._label or cell
        self._numbers += 1
        self.marks &= values.keys()
        self._units.add(shape["before"] or shape["after"] or "")
        if not self.dispute and len(set(values.values())) > 1:
            self.dispute = record._replace(value=cell)
        return True

    @property
    def mostly_numbers(self) -> bool:
        return self._numbers >= max(1, self._words) and not self._is_label

    @property
    def is_numeric(self) -> bool:
        return self.mostly_numbers and not self._label and bool(self.marks) and len(self._units - {""}) < 2

    def notes(self, file: str) -> Iterable[Note]:
        where = f"{file}: column {self.name}"
        units = " and ".join(sorted(self._units - {""}))
        if self.is_numeric:
            if units:
                yield Note("unit-dropped", f"{where} is read as numbers, without its {units}")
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

    def read(self, cell: str) -> Any:
        """None for a cell that stands for no value."""
        if self.mark is None:
            return _TRUTHS.get(cell.lower(), cell) if self._truths and self._only_truths else cell
        if len(cell) < 16 and cell.isascii() and cell.isdigit():
            return int(cell)
        if _POINT_ONLY.fullmatch(cell):
            return float(cell)
        if shape := _shape(cell):
            return cell if (value := _value(shape, self.mark)) is None else value
        return None if cell.lower() in _MISSING else cell

    @property
    def _only_truths(self) -> bool:
        return self._truths == self._words and not self._numbers


def _shape(cell: str) -> re.Match[str] | None:
    if len(cell) > 50 or (cell[0].isalpha() and not cell.startswith(_LETTERS_BEFORE_A_NUMBER)):
        return None
    shape = _SHAPE.fullmatch(cell if cell.isascii() else cell.translate(_FULL_WIDTH))
    return None if shape and _ADDRESS.fullmatch(cell) else shape


def _is_label(shape: re.Match[str], values: Iterable[float]) -> bool:
    if re.match(r"0\d|(?=.{4})\d+[eE]\d+$", shape["digits"]) or (
        shape["sign"] == "+" and re.match(r"\d{9}", shape["digits"])
    ):
        return True  # such as 007, a hash or a telephone number
    return any(isinstance(value, int) and abs(value) > 2**53 for value in values)


def _value(shape: re.Match[str], mark: str) -> float | None:
    digits = shape["digits"]
    if not _DIGITS[mark].fullmatch(digits):
        return None
    plain = re.sub(r"[,'’\s]" if mark == POINT else r"[.'’\s]", "", digits).replace(",", ".")
    value = int(plain) if plain.isdigit() else float(plain)
    negative = shape["sign"] in ("-", "−") or shape["inner_sign"] or shape["last_sign"] or shape["open"]
    if not math.isfinite(value) or (shape["open"] and plain.isdigit() and not shape["before"]):
        return None  # accountants write a debt as (12.50), but (12) is as likely a footnote
    return -value if negative else value


def settle_columns(columns: Iterable[CellColumn], separator: str, decimal: str | None) -> None:
    """Fixes each numeric column's decimal mark: by its own cells, else by the option or the other columns."""
    numeric = [column for column in columns if column.is_numeric]
    shown = {mark for column in numeric if len(column.marks) == 1 for mark in column.marks}
    for column in numeric:
        dispute = column.dispute
        if len(column.marks) == 1 or not dispute:
            column.mark = max(column.marks)
        elif decimal or len(shown) == 1:
            column.mark = decimal or max(shown)
        elif separator != ";" and "." in dispute.value and not shown:
            column.mark = POINT
        else:
            raise dispute.error(
                f"{column.name} is {dispute.value!r}, whose mark may part thousands or decimals; "
                "give --decimal point or --decimal comma"
            )


class QuotedNumbers:
    """JSON says for itself what is a number, but some programs, such as nginx, put quotes around all."""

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
