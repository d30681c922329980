"""How a table's columns bear on each other, by their values: which one fixes, repeats or sums another."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from onceward.core.filters import Filter
from onceward.core.values import folded
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot
from onceward.query.predicates import Has, Joined, Matches, Predicate
from onceward.query.terms import TEXT
from onceward.query.texts import Texts

_ROWS_OF_A_TREND = 8
_ROWS_TO_COMPARE = 2_000
_VALUES_TO_COMPARE = 200


class Relations:
    """Finds how columns bear on each other. It caches its masks, so it serves one snapshot."""

    def __init__(self, snapshot: Snapshot, within: Filter) -> None:
        self._snapshot = snapshot
        self._within = within
        self._everything: Mask | None = None
        self._masks: dict[Predicate, Mask | None] = {}

    def mask(self, predicates: Iterable[Predicate]) -> Mask:
        """The events that pass, or more: what only SQL or the whole text could tell lets an event through."""
        if self._everything is None:
            self._everything = self._snapshot.select(self._within)
        mask = self._everything
        for predicate in predicates:
            if (passing := self._passing(predicate)) is not None:
                mask = mask & passing
        return mask

    def _passing(self, predicate: Predicate) -> Mask | None:
        if predicate not in self._masks:
            self._masks[predicate] = self._worked_out(predicate)
        return self._masks[predicate]

    def _worked_out(self, predicate: Predicate) -> Mask | None:
        snapshot = self._snapshot
        match predicate:
            case Matches(where):
                mask = snapshot.select(replace(where, contains=()))
                for part in where.contains:
                    mask &= Texts.of(snapshot).may_have(part, snapshot.seq)
                return mask
            case Has(path, phrase) if path != TEXT:
                column, wanted = snapshot.column(path), folded(phrase)
                codes = (code for code, value in enumerate(column.values) if wanted in folded(str(value)))
                return column.holding(codes, snapshot.seq)
            case Joined(word, inner):
                masks = [passing for each in inner if (passing := self._passing(each)) is not None]
                if len(masks) == len(inner):
                    return np.asarray((np.logical_or if word == "or" else np.logical_and).reduce(masks))
        return None

    def codes(self, path: str) -> NDArray[np.int32]:
        """One code of the column for each event, and -1 where it has no value."""
        column = self._snapshot.column(path)
        if column.single_valued:
            return column.dense(self._snapshot.seq)
        codes = np.full(self._snapshot.seq, -1, np.int32)
        codes[column.rows] = column.codes
        return codes

    def counts(self, path: str, mask: Mask) -> NDArray[np.intp]:
        """How often each of the column's values occurs in these events."""
        column = self._snapshot.column(path)
        return np.bincount(column.codes[mask[column.rows]], minlength=len(column.values))

    def is_fixed_by(self, path: str, key: str) -> bool:
        """Whether some events have both columns, and those that agree on the key agree on the other too."""
        codes, things = self.codes(path), self.codes(key)
        both = (codes >= 0) & (things >= 0)
        codes, things = codes[both], things[both]
        of_thing = np.zeros(things.max(initial=0) + 1, np.int32)
        of_thing[things] = codes
        return bool(len(things) and (of_thing[things] == codes).all())

    def is_usual(self, path: str) -> bool:
        """Whether most events have the column, among those of the kinds that ever do."""
        has_it, kinds = self.codes(path) >= 0, self.codes("kind")
        return bool(2 * has_it.sum() > np.isin(kinds, np.flatnonzero(np.bincount(kinds[has_it]))).sum())

    def has_lines(self, key: str) -> bool:
        """Whether the rows of one key stand together at one time, as the lines of an invoice do."""
        codes, times = self.codes(key), self._snapshot.catalog.at
        follows = (codes[1:] == codes[:-1]) & (codes[1:] >= 0) & (times[1:] == times[:-1])
        repeats = np.count_nonzero(codes >= 0) - len(self._snapshot.column(key).values)
        return bool(2 * follows.sum() > repeats > 0)

    def share_values(self, path: str, other: str) -> bool:
        """Whether two columns hold the same sort of value, as an origin and a destination do."""
        values = [value for value in self._snapshot.column(path).values[:_VALUES_TO_COMPARE] if value != "-"]
        column = self._snapshot.column(other)
        return 3 * sum(column.code(value) is not None for value in values) >= len(values) > 0

    def is_running_total(self, path: str, others: Iterable[str]) -> bool:
        """Whether a measure keeps rising, or moves from row to row by just another measure's value."""
        catalog = self._snapshot.catalog
        rows = catalog.ordered(catalog.visible & (self.codes(path) >= 0))[:_ROWS_TO_COMPARE]

        def series(of: str) -> NDArray[np.float64]:
            return np.append(self._snapshot.column(of).numbers(), np.nan)[self.codes(of)[rows]]

        steps = np.diff(series(path))
        if len(steps) >= _ROWS_OF_A_TREND and (steps >= 0).all() and 2 * (steps > 0).sum() > len(steps):
            return True
        moves = (
            np.isclose(abs(steps), abs(series(other)[1:])) & (steps != 0) for other in others if other != path
        )
        return len(steps) > 2 and any(alike.mean() > 0.9 for alike in moves)

    def has_row_of_totals(self, path: str, mask: Mask) -> bool:
        """Whether one of several events holds the sum of all the others."""
        numbers = np.append(self._snapshot.column(path).numbers(), np.nan)[self.codes(path)[mask]]
        numbers = numbers[numbers > 0]
        return len(numbers) > 3 and bool(np.isclose(2 * numbers.max(), numbers.sum(), rtol=1e-9))
