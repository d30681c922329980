"""Timing that is fair to every contender, and the tables that report it."""

import operator
import re
import statistics
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_TARGET_HEADINGS = ("Work", "Target", "Measured", "Met")
_TESTS = {"at least": operator.ge, "over": operator.gt, "at most": operator.le, "under": operator.lt}


def medians(
    contenders: Mapping[Hashable, Callable[[Any], object]],
    inputs: Sequence[Any],
    *,
    turn: int = 20,
    turn_seconds: float = 0.4,
) -> dict[Any, float]:
    """The median seconds of each. They take turns on the same inputs, so that noise falls on all alike.

    A slow contender's turn ends early.
    """
    seconds: dict[Hashable, list[float]] = {name: [] for name in contenders}
    for start in range(0, len(inputs), turn):
        for name, work in contenders.items():
            deadline = time.perf_counter() + turn_seconds
            for given in inputs[start : start + turn]:
                began = time.perf_counter()
                work(given)
                seconds[name].append((ended := time.perf_counter()) - began)
                if ended > deadline:
                    break
    return {name: statistics.median(own) for name, own in seconds.items()}


def figure(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def ms(seconds: float | None) -> str:
    return "" if seconds is None else figure(1000 * seconds)


def short(size: int) -> str:
    return f"{size // 10**6}M" if size >= 10**6 else f"{size // 1000}k"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([_row(headings), "|" + "---|" * len(headings), *map(_row, rows)])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


@dataclass
class Report:
    targets: list[tuple[str, str, str, str]] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)

    def target(self, work: str, value: float, test: str, bound: float, unit: str) -> None:
        met = "yes" if _TESTS[test](value, bound) else "**no**"
        self.targets.append((work, f"{test} {bound:,g}{unit}", figure(value) + unit, met))

    def add(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.tables.append(table(headings, rows))

    def __str__(self) -> str:
        return "\n\n".join([table(_TARGET_HEADINGS, self.targets), *self.tables])

    def merged_into(self, page: str) -> str:
        """The page, with these tables in place of those that begin alike."""
        for new in self.tables:
            start = new[: new.index("|", 1) + 1]
            if not (old := re.search(rf"^{re.escape(start)}.*(?:\n\|.*)+", page, re.MULTILINE)):
                raise SystemExit(f"the page has no line that starts with {start}")
            page = page[: old.start()] + new + page[old.end() :]
        return page
