"""What a statement returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from onceward.core.results import Note
from onceward.ledger.coverage import Coverage
from onceward.query.result import in_words

# DuckDB's types whose values need no second look.
PLAIN_TYPES = frozenset(
    ("BIGINT", "INTEGER", "HUGEINT", "VARCHAR", "BOOLEAN", "DATE", "TIMESTAMP WITH TIME ZONE")
)


@dataclass(frozen=True, slots=True, repr=False)
class Rows:
    """A statement's result. It is `exact` unless one of the `notes` says what stands in the way."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    exact: bool
    coverage: Coverage
    notes: tuple[Note, ...] = ()

    @property
    def value(self) -> Any:
        """The cell if there is just one, else the cells of the one column, else the rows."""
        if len(self.columns) > 1:
            return self.rows
        return self.rows[0][0] if len(self.rows) == 1 else [cell for (cell,) in self.rows]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def __str__(self) -> str:
        lines = [list(map(cell_text, line)) for line in (self.columns, *self.rows)]
        widths = [max(len(line[place]) for line in lines) for place in range(len(self.columns))]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def __repr__(self) -> str:
        verdict = "exact" if self.exact else f"not exact ({', '.join(note.cause for note in self.notes)})"
        return f"<Rows: {len(self.rows):,} of {', '.join(map(cell_text, self.columns))}; {verdict}>"


def cell_text(cell: Any) -> str:
    """A cell on one line, with nothing in it that a terminal would act on."""
    if isinstance(cell, Decimal) or type(cell) is date or (isinstance(cell, str) and cell.isprintable()):
        return str(cell)
    return "NULL" if cell is None else in_words(cell)


class Converter:
    """Gives DuckDB's values the types that the rest of the library uses, and counts those that have none."""

    def __init__(self) -> None:
        self.not_finite = 0

    def __call__(self, cell: Any) -> Any:
        if cell is None or isinstance(cell, str | int | datetime | date | timedelta):
            return cell
        if isinstance(cell, float):
            self.not_finite += not math.isfinite(cell)
            return cell if math.isfinite(cell) else None
        if isinstance(cell, Decimal):
            if cell.as_tuple().exponent == 0:
                return int(cell)
            return number if Decimal(repr(number := float(cell))) == cell else cell
        if isinstance(cell, list | tuple):
            return list(map(self, cell))
        if isinstance(cell, dict):
            return {self(key): self(item) for key, item in cell.items()}
        return cell.hex() if isinstance(cell, bytes) else str(cell)
