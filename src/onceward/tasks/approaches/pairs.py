"""Showing earlier questions with their outputs: all of them, or the nearest."""

import textwrap
from collections.abc import Iterable

from onceward.playbook.prompt_templates import excerpt
from onceward.tasks.approaches.base import Approach, Shown
from onceward.tasks.journal import Row
from onceward.tasks.nearest import Neighbours
from onceward.tasks.work import RunContext, Work


class FullHistory(Approach):
    def __init__(self, bench: RunContext) -> None:
        super().__init__(bench)
        self._earlier = _Earlier(bench)

    def recall(self, work: Work, tokens: int) -> Shown:
        withheld = self._earlier.withheld_from(work)
        rows = self._earlier.rows
        newest_first = (rows[place] for place in reversed(range(len(rows))) if place not in withheld)
        return as_shown(
            work, _render(self.bench, work, newest_first, len(rows) - len(withheld), tokens, "newest")
        )


class Retrieval(Approach):
    def __init__(self, bench: RunContext, neighbours: Neighbours) -> None:
        super().__init__(bench)
        self._neighbours = neighbours
        self._earlier = _Earlier(bench)

    def recall(self, work: Work, tokens: int) -> Shown:
        return as_shown(work, self.pairs(work, tokens))

    def pairs(self, work: Work, tokens: int) -> str:
        withheld, earlier = self._earlier.withheld_from(work), self._earlier
        places = self._neighbours.nearest(work.row.task, earlier.rows, withheld, self.bench.settings.k)
        return _render(
            self.bench, work, (earlier.rows[place] for place in places), len(places), tokens, "nearest"
        )


class _Earlier:
    """The rows that may be shown: never a wrong answer's where verdicts gate.

    `rows` only grows, and is another list once something was forgotten.
    """

    def __init__(self, bench: RunContext) -> None:
        self._bench = bench
        self._start()

    def _start(self) -> None:
        self.rows: list[Row] = []
        self._places: dict[int, int] = {}
        self._source, self._read = self._bench.journal.rows, 0

    def withheld_from(self, work: Work) -> set[int]:
        """Catches up with the run, and gives the places in `rows` of attempts at this same task."""
        journal = self._bench.journal
        if journal.rows is not self._source:
            self._start()
        for row in journal.rows[self._read :]:
            if row.output and not (self._bench.settings.gated and row.correct is False):
                self._places[row.position] = len(self.rows)
                self.rows.append(row)
        self._read = len(journal.rows)
        if same := journal.positions_of(work.row.task):
            work.note("same-task", "earlier attempts at this same task were withheld")
        return {self._places[position] for position in same if position in self._places}


def as_shown(work: Work, text: str) -> Shown:
    return Shown(text, work.add_sheet(text) if text else None)


def _render(
    bench: RunContext, work: Work, best_first: Iterable[Row], total: int, tokens: int, best: str
) -> str:
    """As many of the `total` pairs as fit, the best last. If not even one does, an excerpt of it."""
    if not total:
        return ""
    count = bench.count_tokens

    def heading(left_out: int) -> str:
        cut = f" {left_out} of {total} did not fit and were left out." if left_out else ""
        return f"Earlier tasks with attempts that may be wrong, the {best} last.{cut}"

    blocks: list[str] = []
    positions = []
    left = tokens - count(heading(total))
    for row in best_first:
        positions.append(row.position)
        if (cost := count(block := _block(row))) > left:
            if not blocks and (block := excerpt(block, left, count)):
                work.note("cut", "the one earlier task that is shown was cut to fit")
                blocks.append(block)
            break
        blocks.append(block)
        left -= cost
    while blocks and count(text := heading(total - len(blocks)) + "".join(blocks[::-1])) > tokens:
        blocks.pop()
    if len(blocks) < total:
        work.note("cut", f"{total - len(blocks):,} of {total:,} earlier tasks did not fit the budget")
    work.row.pairs = positions[: len(blocks)]
    return text if blocks else ""


def _block(row: Row) -> str:
    # Every line is marked, so that an earlier output cannot pass for a heading or for the task at hand.
    task, output = (textwrap.indent(text, "> ", lambda line: True) for text in (row.task.input, row.output))
    return f"\n\nEarlier task:\n{task}\nAttempt:\n{output}"
