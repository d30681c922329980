"""The approach that uses the memory's playbook."""

import re

from onceward.core.errors import located_at
from onceward.playbook import Playbook, Selection, curator
from onceward.playbook.playbook import count_outcome
from onceward.tasks.approaches.base import Approach, Shown
from onceward.tasks.work import RunContext, Work

# A paragraph, in which a blank line inside a code block does not count as an end.
_PARAGRAPH = re.compile(r"(?:```.*?```|[^\n]|\n(?![ \t]*\n))+", re.DOTALL)


def seed(playbook: Playbook, sheet: str) -> None:
    """Adds each paragraph of a person's own sheet as a lesson."""
    for paragraph in _PARAGRAPH.findall(sheet):
        if any(character.isalnum() for character in paragraph):
            with located_at(f"the initial sheet, at {paragraph.strip()[:40]!r}"):
                playbook.add(paragraph, by="initial sheet")


class Governed(Approach):
    def __init__(self, bench: RunContext, playbook: Playbook) -> None:
        super().__init__(bench)
        self.playbook = playbook
        self.author = f"run {bench.journal.name}"[:200]
        self._selection = Selection("", (), 0, 0)
        self._advice = curator.Advice()

    def recall(self, work: Work, tokens: int) -> Shown:
        task = work.row.task
        self._selection = self.playbook.select(task.input, tokens=tokens, task_id=task.id)
        work.row.lessons = list(self._selection.ids)
        for note in self._selection.notes:
            work.note(note.cause, note.message)
        return Shown(self._selection.text)

    def reflect(self, work: Work) -> None:
        self._advice = curator.Advice()
        if work.row.output:
            self._advice = curator.curate(
                work.caller,
                self.bench.count_tokens,
                task=work.question,
                attempt=work.row.output,
                lessons=self._selection.text,
                verdict=work.verdict,
                max_tokens=self.bench.budgets.curator_tokens,
                template=self.bench.settings.curator_template or curator.TEMPLATE,
            )

    def keep(self, work: Work) -> None:
        row, advice = work.row, self._advice
        # A lesson that was only in view gets neither credit nor blame.
        used = {*self._selection.cited_in(row.output), *advice.used}
        if work.verdict is not None and (ids := [key for key in row.lessons if key in used]):
            row.notes += count_outcome(self.playbook, ids, work.verdict, row.task.fingerprint)
        proposal = self.playbook.propose(
            advice.changes,
            by=self.author,
            task=row.task.input,
            sources=[row.task.id],
            verdict=work.verdict,
            hold=self.bench.settings.gate == "approval",
        )
        row.notes += advice.notes + proposal.notes
        row.playbook_version = proposal.version
