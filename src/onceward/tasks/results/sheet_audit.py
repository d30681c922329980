"""What happened to the sheet in a recorded run, and what the guards would have let through."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from onceward.core.results import Note
from onceward.playbook.text_checks import find_placeholder
from onceward.tasks.results.reader import Result, read_results, verdicts
from onceward.tasks.scorers import Check, caveats_for_targets
from onceward.tasks.sheet_guards import collapsed, objections
from onceward.tasks.task import Source


@dataclass(frozen=True, slots=True)
class Guarded:
    """The rows whose sheet the guards admit, and how many sheets each cause rejects. One may have several."""

    admitted: tuple[int, ...]
    rejected: int
    causes: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Audit:
    """Rows count from 0. `wrong_changed_sheet` is None for a run that writes no sheet after an answer."""

    rows: int
    scorer: str
    correct: int
    wrong: int
    collapses: tuple[int, ...]
    placeholders: int
    placeholder_rows: tuple[int, ...]
    fallbacks: int
    fallback_rows: tuple[int, ...]
    wrong_changed_sheet: int | None
    guarded: Guarded
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        changed = "no sheet is written after an answer"
        if self.wrong_changed_sheet is not None:
            changed = f"{self.wrong_changed_sheet} of {self.wrong}"
        causes = "".join(f"; {cause} {count}" for cause, count in self.guarded.causes.items())
        return (
            f"rows: {self.rows}\n"
            f"correct: {self.correct} ({self.scorer})\n"
            f"collapses: {_listed(self.collapses)}\n"
            f"sheets with a placeholder: {self.placeholders}\n"
            f"fallbacks: {_listed(self.fallback_rows)}\n"
            f"wrong answers that changed the sheet: {changed}\n"
            f"the guards would admit {len(self.guarded.admitted)} sheets "
            f"and reject {self.guarded.rejected}{causes}"
        )


def _listed(rows: Sequence[int]) -> str:
    return f"{len(rows)} (rows {', '.join(map(str, rows))})" if rows else "0"


def audit(run: Source, *, scorer: str | Check | None = None) -> Audit:
    """Reports what happened to the sheet in a run, and what the guards would have admitted.

    Args:
        run: A results file, or the rows that `export` gives.
        scorer: Judges the answers. By default the recorded verdicts stand.

    Examples:
        >>> audit([{"input": "2 + 2", "target": "4", "final_answer": "4"}]).correct
        1
    """
    results = read_results(run)
    name, scores = verdicts(results, scorer)
    curated = any(result.sheet and not result.shows_pairs for result in results)
    sheets = [result.sheet if curated else "" for result in results]
    rewrites = curated and any(
        result.rewritten is not False or (result.approach or "").startswith("cumulative")
        for result in results
    )
    # A sheet that is written before the answer has no earlier one on the first row.
    before = [results[0].shown if rewrites else "", *sheets] if results else []
    rows = range(len(results))
    placeholders = tuple(n for n in rows if not results[n].shows_pairs and find_placeholder(sheets[n]))
    fallbacks = tuple(
        n for n in rows if results[n].fallback or (curated and _fell_back(results[n], before[n]))
    )
    notes = caveats_for_targets(name, [result.task for result in results])
    if unscored := scores.count(None):
        notes += (Note("unscored", f"{unscored:,} of the rows have no verdict; name a scorer"),)
    return Audit(
        rows=len(results),
        scorer=name,
        correct=scores.count(True),
        wrong=scores.count(False),
        collapses=tuple(n for n in rows[1:] if collapsed(before[n], sheets[n])),
        placeholders=len(placeholders),
        placeholder_rows=placeholders,
        fallbacks=len(fallbacks),
        fallback_rows=fallbacks,
        wrong_changed_sheet=sum(scores[n] is False and sheets[n] != before[n] for n in rows)
        if rewrites
        else None,
        guarded=_through_guards(results, scores if rewrites else [None] * len(results), before),
        notes=notes,
    )


def _fell_back(result: Result, before: str) -> bool:
    """Dynamic Cheatsheet labels no fallback: it shows the raw pairs, or passes the old sheet off as new."""
    return result.approach is None and (
        result.holds_pairs or (bool(result.rewritten) and result.sheet == before)
    )


def _through_guards(
    results: Sequence[Result], scores: Sequence[bool | None], before: Sequence[str]
) -> Guarded:
    standing, admitted, rejected = before[0] if before else "", [], 0
    causes: Counter[str] = Counter()
    for number, result in enumerate(results):
        if result.shows_pairs or result.sheet in ("", before[number]):
            continue
        if found := objections(standing, result.sheet, scores[number]):
            rejected += 1
            causes.update(note.cause for note in found)
        else:
            standing = result.sheet
            admitted.append(number)
    return Guarded(tuple(admitted), rejected, dict(causes.most_common()))
