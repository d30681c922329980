"""Runs a question's readings, and judges whether they make an exact answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from onceward.core.errors import Denied, InvalidInput
from onceward.core.filters import Filter
from onceward.core.queries import STATE_OPERATIONS, Query
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.english.reader import Candidate
from onceward.query.result import Result

MOST_RESULTS = 3
# More readings than this fit only a question that is open in several ways.
_MOST_TO_COMPARE = 8


class Assessment(NamedTuple):
    """The results, best first. If it is `exact` there is just one."""

    results: tuple[Result, ...]
    exact: bool
    notes: tuple[Note, ...]


class Trial:
    """Runs a question's candidates, best first, until it has three different results."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        run: Callable[[Query], Result],
        within: Filter,
        without: Collection[str],
    ) -> None:
        self._run = run
        self._within = within
        self._notes: list[Note] = []
        self._candidates = [
            candidate for candidate in candidates if self._is_allowed(candidate.query, without)
        ]
        self._fitting = sum(candidate.fits for candidate in candidates)

    def _is_allowed(self, query: Query, without: Collection[str]) -> bool:
        mechanism = "state" if query.op in STATE_OPERATIONS else "statistics"
        if mechanism in without:
            self._notes.append(Note("switched-off", f"the question needs {mechanism}, which is left out"))
        return mechanism not in without

    @property
    def needs_sql(self) -> bool:
        """Whether judging needs a statement, which cannot run inside a snapshot."""
        deciding = self._candidates[: self._fitting] if self._fitting else self._candidates
        return any(candidate.query.op == "sql" for candidate in deciding)

    def verdict(self) -> Assessment:
        # Guesses are of no use beside a reading that accounts for every word.
        count = min(self._fitting, _MOST_TO_COMPARE) or len(self._candidates)
        kept: list[tuple[Candidate, Result]] = []
        for candidate in self._candidates[:count]:
            result = self._tried(candidate) if len(kept) < MOST_RESULTS else None
            if result and not any(_agree((candidate, result), other) for other in kept):
                kept.append((candidate, result))
        if any(result.value is not None for _, result in kept) and not self._fitting:
            kept = [pair for pair in kept if pair[1].value is not None]
        if not kept:
            return Assessment((), False, tuple(dict.fromkeys(self._notes)))
        (best, first), notes = kept[0], list(self._notes)
        if best.fits and (kept[1:] or self._fitting > _MOST_TO_COMPARE):
            rules = "; ".join(result.rule for _, result in kept)
            notes.append(Note("ambiguous", f"the question can be read in several ways: {rules}"))
        notes += best.notes
        exact = best.fits and not notes and first.exact and first.value is not None
        notes += (note for _, result in kept for note in result.notes)
        return Assessment(tuple(result for _, result in kept), exact, tuple(dict.fromkeys(notes)))

    def _tried(self, candidate: Candidate) -> Result | None:
        query = candidate.query
        try:
            result = replace(self._run(query), rule=candidate.rule)
        except Denied:
            self._notes.append(Note("switched-off", "a reading needs SQL, which is switched off"))
            return None
        except InvalidInput as error:
            self._notes.append(Note("reading-failed", f"{candidate.rule}: {error}"))
            return None
        if query.op == "get" and result.event and self._within and not self._within.matches(result.event):
            outside = Result(query, None, False, rule=candidate.rule)
            return outside.doubted("no-match", f"{quoted(query.id)} is outside the filter")
        if query.op == "sql" and candidate.most_rows and isinstance(result.value, list):
            if len(result.value) > candidate.most_rows:
                return result.doubted(
                    "tie", f"{len(result.value):,} have a claim to the first {candidate.most_rows}"
                )
            if not result.value:
                return result.doubted("no-match", "no event matches")
        return result


def _agree(one: tuple[Candidate, Result], other: tuple[Candidate, Result]) -> bool:
    values, events = (one[1].value, other[1].value), {one[0].counted, other[0].counted} - {None}
    return (
        values[0] == values[1] and len({isinstance(value, bool) for value in values}) == 1 and len(events) < 2
    )
