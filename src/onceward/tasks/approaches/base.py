"""What an approach is. This one, which remembers nothing, is the control."""

from typing import NamedTuple

from onceward.tasks.work import RunContext, Work


class Shown(NamedTuple):
    """What the generator is shown of the memory, and the key under which that is stored."""

    text: str = ""
    key: str | None = None


class Approach:
    def __init__(self, bench: RunContext) -> None:
        self.bench = bench

    def recall(self, work: Work, tokens: int) -> Shown:
        """The memory for one round, within `tokens`."""
        return Shown()

    def between_rounds(self, work: Work) -> None:
        """Runs before every round but the first. The task has no verdict yet."""

    def reflect(self, work: Work) -> None:
        """Runs once the task is scored. It may call a model, and stores nothing."""

    def keep(self, work: Work) -> None:
        """Runs in the transaction that stores the task's row, and calls no model."""
