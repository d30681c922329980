"""Scoring the playbook on held-out tasks, and rolling back a version that does worse."""

from collections.abc import Sequence

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.tasks.approaches.governed import Governed
from onceward.tasks.generator import answer
from onceward.tasks.journal import Cost
from onceward.tasks.scorers import check_fit
from onceward.tasks.task import Task
from onceward.tasks.work import RunContext


def check_validation(bench: RunContext, held_out: list[Task], tasks: Sequence[Task]) -> None:
    if bench.settings.approach != "playbook":
        raise InvalidInput("a validation set is for the playbook approach, whose versions can be rolled back")
    check_fit(bench.scorer, held_out, "validation task")
    solved = {task.fingerprint for task in tasks}
    for number, task in enumerate(held_out, 1):
        if task.fingerprint in solved:
            raise InvalidInput(f"validation task {number} is also among the tasks; it must be held out")
        if bench.scorer.needs_target and task.target is None:
            raise InvalidInput(f"validation task {number} has no target, so it cannot be scored")


class Validator:
    def __init__(self, bench: RunContext, approach: Governed, held_out: Sequence[Task]) -> None:
        self._bench = bench
        self._approach = approach
        self._playbook = approach.playbook
        self._held_out = held_out

    def check(self) -> None:
        """Scores the newest version, if it would change a prompt. The first to be scored is the baseline."""
        journal, version = self._bench.journal, self._playbook.version
        accepted = journal.header.validated
        if accepted and not any(
            "active" in (x.before, x.after) for x in self._playbook.diff(accepted[0]).changes
        ):
            return
        score, cost = self._score()
        with journal.ledger.write():
            journal.catch_up()
            result = f"version {version} scored {score} of {len(self._held_out)}"
            note = Note("validated", result)
            if accepted and score < accepted[1]:
                result += f", and version {accepted[0]} scored {accepted[1]}"
                if self._only_ours_since(accepted[0]):
                    self._playbook.rollback(accepted[0], by=self._approach.author, reason=result)
                    note, version, score = Note("rolled-back", result), self._playbook.version, accepted[1]
                else:
                    note = Note("not-rolled-back", f"{result}; a rollback would undo changes made by others")
            journal.header.validated = (version, score)
            journal.header.overhead += cost
            journal.save_header()
            if accepted and journal.rows:
                journal.rows[-1].notes.append(note)
                journal.save_row(journal.rows[-1])

    def _score(self) -> tuple[int, Cost]:
        score, cost = 0, Cost()
        for position, task in enumerate(self._held_out):
            answer(self._bench, self._approach, work := self._bench.start(position, task))
            score, cost = score + bool(work.row.correct), cost + Cost.of(work.caller.calls)
        return score, cost

    def _only_ours_since(self, version: int) -> bool:
        newer = self._playbook.history(limit=self._playbook.version - version)
        return all(x.by == self._approach.author or x.action in ("retire", "forget") for x in newer)
