"""Showing earlier questions with their outputs: all of them, or the nearest."""

import textwrap
from collections.abc import Sequence

from onceward.playbook.prompting import excerpt
from onceward.tasks.approaches.base import Approach, Shown
from onceward.tasks.journal import Row
from onceward.tasks.nearest import Neighbours
from onceward.tasks.work import Bench, Work


class FullHistory(Approach):
    def recall(self, work: Work, tokens: int) -> Shown:
        return as_shown(work, _render(self.bench, work, _earlier(self.bench, work)[::-1], tokens, "newest"))


class Retrieval(Approach):
    def __init__(self, bench: Bench, neighbours: Neighbours) -> None:
        super().__init__(bench)
        self._neighbours = neighbours

    def recall(self, work: Work, tokens: int) -> Shown:
        return as_shown(work, self.pairs(work, tokens))

    def pairs(self, work: Work, tokens: int) -> str:
        rows = _earlier(self.bench, work)
        places = self._neighbours.nearest(work.row.task, [row.task for row in rows], self.bench.settings.k)
        return _render(self.bench, work, [rows[place] for place in places], tokens, "nearest")


def as_shown(work: Work, text: str) -> Shown:
    return Shown(text, work.add_sheet(text) if text else None)


def _earlier(bench: Bench, work: Work) -> list[Row]:
    """The rows that may be shown: never this same task's, nor a wrong answer's where verdicts gate."""
    rows = [row for row in bench.journal.rows if not row.task.same_as(work.row.task)]
    if len(rows) < len(bench.journal.rows):
        work.note("same-task", "earlier attempts at this same task were withheld")
    return [row for row in rows if row.output and not (bench.settings.gated and row.correct is False)]


def _render(bench: Bench, work: Work, best_first: Sequence[Row], tokens: int, best: str) -> str:
    """As many pairs as fit, the best last. If not even one does, an excerpt of it."""
    if not best_first:
        return ""
    count, total = bench.count_tokens, len(best_first)

    def heading(left_out: int) -> str:
        cut = f" {left_out} of {total} did not fit and were left out." if left_out else ""
        return f"Earlier tasks with attempts that may be wrong, the {best} last.{cut}"

    blocks: list[str] = []
    left = tokens - count(heading(total))
    for row in best_first:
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
    work.row.pairs = [row.position for row in best_first[: len(blocks)]]
    return text if blocks else ""


def _block(row: Row) -> str:
    # Every line is marked, so that an earlier output cannot pass for a heading or for the task at hand.
    task, output = (textwrap.indent(text, "> ", lambda line: True) for text in (row.task.input, row.output))
    return f"\n\nEarlier task:\n{task}\nAttempt:\n{output}"
