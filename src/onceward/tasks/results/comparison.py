"""Whether one run did better than another on the same tasks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb

from onceward.core.causes import Cause
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.tasks.journal import Cost
from onceward.tasks.results.reader import Result, read_results, verdicts
from onceward.tasks.scorers import Check, caveats_for_targets
from onceward.tasks.task import Source

_LEVEL = 0.05


@dataclass(frozen=True, slots=True)
class Side:
    """One of two compared runs. `correct` is over the pairs; `rows` and `cost` are over the whole run."""

    rows: int
    correct: int
    cost: Cost


@dataclass(frozen=True, slots=True)
class Comparison:
    """How two runs did on the same tasks.

    `wins` are tasks that only A got right, and `losses` those that only B did.
    """

    pairs: int
    wins: int
    losses: int
    ties: int
    p_value: float
    scorer: str
    a: Side
    b: Side
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        finding = "no difference is shown"
        if self.p_value < _LEVEL:
            finding = f"{'A' if self.wins > self.losses else 'B'} did better"
        return (
            f"A: {self.a.correct} of {self.pairs} correct; {self.a.cost}\n"
            f"B: {self.b.correct} of {self.pairs} correct; {self.b.cost}\n"
            f"A against B: {self.wins} wins, {self.losses} losses, {self.ties} ties\n"
            f"exact two-sided sign test: p = {self.p_value:.2g}; {finding} at the {_LEVEL:.0%} level"
        )


def sign_test(wins: int, losses: int) -> float:
    """The chance of a split at least this uneven, either way, if neither side is better."""
    tail = sum(comb(wins + losses, fewer) for fewer in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def compare(a: Source, b: Source, *, scorer: str | Check | None = None) -> Comparison:
    """Tells whether run `a` did better than run `b` on the same tasks, by an exact sign test.

    Each is a file or its rows, and `scorer` is as for `audit`. Rows are paired by their input. Of a repeated
    task only the first counts, as the test needs independence.

    Examples:
        >>> task = {"input": "2 + 2", "target": "4"}
        >>> compare([{**task, "final_answer": "4"}], [{**task, "final_answer": "5"}]).wins
        1
    """
    return _compare(read_results(a), read_results(b), scorer)


def _compare(a: Sequence[Result], b: Sequence[Result], scorer: str | Check | None) -> Comparison:
    recorded = {result.scorer for result in (*a, *b)} - {None}
    if scorer is None and recorded - {"exact"} and len({result.scorer for result in (*a, *b)}) > 1:
        raise InvalidInput("the two runs were not scored by the same scorer; name one for both")
    name, scores = verdicts([*a, *b], scorer)
    first, second = _by_task(a, scores[: len(a)]), _by_task(b, scores[len(a) :])
    shared = [key for key in first if key in second]
    split = Counter((first[key][1], second[key][1]) for key in shared)
    wins, losses, both, neither = (
        split[x, y] for x, y in ((True, False), (False, True), (True, True), (False, False))
    )
    if not (pairs := wins + losses + both + neither):
        raise InvalidInput("the two runs have no scored task in common")
    counted: dict[Cause, tuple[int, str]] = {
        "unpaired": (
            len(first) + len(second) - 2 * len(shared),
            "tasks are in one run only and were left out",
        ),
        "repeated": (len(a) + len(b) - len(first) - len(second), "rows repeat a task and were left out"),
        "unscored": (len(shared) - pairs, "tasks lack a verdict and were left out"),
        "targets-differ": (
            sum(first[key][0].task.target != second[key][0].task.target for key in shared),
            "tasks have another target in each run",
        ),
    }
    notes = [Note(cause, f"{count:,} {what}") for cause, (count, what) in counted.items() if count]
    return Comparison(
        pairs,
        wins,
        losses,
        both + neither,
        sign_test(wins, losses),
        name,
        Side(len(a), wins + both, sum((result.cost for result in a), Cost())),
        Side(len(b), losses + both, sum((result.cost for result in b), Cost())),
        (*_unequal_gates(a, b), *caveats_for_targets(name, [result.task for result in a]), *notes),
    )


def _by_task(
    results: Sequence[Result], scores: Sequence[bool | None]
) -> dict[str, tuple[Result, bool | None]]:
    firsts: dict[str, tuple[Result, bool | None]] = {}
    for result, score in zip(results, scores, strict=True):
        firsts.setdefault(result.task.fingerprint, (result, score))
    return firsts


def _unequal_gates(a: Sequence[Result], b: Sequence[Result]) -> Iterator[Note]:
    gates = {"A": {result.gated_on for result in a}, "B": {result.gated_on for result in b}}
    for side, other in ("AB", "BA"):
        if (gates[side] - gates[other]) & {"targets", "validation"}:
            yield Note(
                "gated-on-targets",
                f"{side}'s memory was gated on targets that {other} never saw, so a gain may not carry over "
                "to tasks without targets; solve with --gate none to compare like with like",
            )
