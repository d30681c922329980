"""The clean store on which a script is played, with its clock and ids pinned."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onceward.actions import Action
from onceward.formats import import_files
from onceward.memory import Memory
from onceward.runs.script import Cue, Script
from onceward.runs.stub_actions import StubActions
from onceward.store import Store, open
from onceward.tracing.turn import Turn

MEMORY = "default"


class Fixture:
    """The clean store on which a script is played.

    `models` are the embedder and reranker, as keywords of `open`.
    """

    def __init__(self, folder: Path, script: Script, models: Mapping[str, Any]) -> None:
        self._folder = folder
        self._script = script
        self._models = models
        self._now = script.clock
        self._numbers = itertools.count(1)
        self.store = self._open("run.db")
        self.memory = self.store.memory(MEMORY, timezone=script.timezone)

    def _open(self, name: str) -> Store:
        return open(
            self._folder / name,
            clock=lambda: self._now,
            ids=lambda: f"event-{next(self._numbers)}",
            **self._models,
        )

    def set_up(self) -> None:
        script = self._script
        if script.history:
            import_files(self.store, MEMORY, script.history)
        self.memory.extend(script.events)
        for lesson in script.lessons:
            self.memory.playbook.add(lesson, by="script")

    def cue(self, cue: Cue) -> None:
        """Brings the memory to just before this turn."""
        self._now = cue.at
        self.memory.extend(cue.events)
        # Whether a vector is ready must not depend on timing. A failure shows in the turn, as a fallback.
        self.memory.index()

    @contextmanager
    def copy(self) -> Iterator[Memory]:
        """The memory as it stands, in a store that is thrown away afterwards."""
        self.store.backup(self._folder / "copy.db")
        try:
            with self._open("copy.db") as store:
                yield store.memory(MEMORY)
        finally:
            for path in self._folder.glob("copy.db*"):
                path.unlink()

    def follow(self, turn: Turn, actions: Mapping[str, Action]) -> None:
        """Makes the writes and operations of a recorded turn. No agent runs, so none can bend them."""
        self.memory.extend(turn.writes)
        StubActions(self.memory, turn.operations, {}).enact(turn.id, actions)
