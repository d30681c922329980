"""Onceward itself as a system of the lab: a real SQLite store, questioned in words through `ask`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onceward.internal import recall_of
from onceward.lab.protocol import Event, Reply
from onceward.lab.questions import Question
from onceward.lab.truth import RECEIPT, SENT
from onceward.store import open
from onceward.views.recall import Recalled

TOKENS = 256
_ACTION = {"name": "lab"}


class Onceward:
    """Onceward as a system of the lab.

    Only an exact answer counts as an answer. Proposals and operations are read by their typed calls.
    """

    def __init__(self, folder: Path, tokens: int = TOKENS) -> None:
        self._store = open(folder / "lab.db", embedder=None)
        self._memory = self._store.memory("lab")
        self._tokens = tokens

    def add(self, events: Sequence[Event]) -> None:
        self._memory.extend(events)
        for event in events:
            if event["kind"] in (SENT, RECEIPT):
                self._operate(event)

    def _operate(self, event: Event) -> None:
        actions = self._memory.actions
        operation = self._memory.request(event["subject"]).prepare(_ACTION)
        if operation.status == "not-sent":
            actions.claim(operation.key)
        if event["kind"] == RECEIPT:
            actions.deliver(operation.key, {"event": event["id"]})

    def answer(self, question: Question) -> Reply:
        if question.family == "proposal":
            pending = self._memory.state.proposals(*question.about)
            return Reply(pending[-1].value, str(pending[-1])) if pending else Reply(None)
        if question.family == "operation":
            found = self._memory.actions.list(request=question.about[0])
            return Reply(found[0].status, str(found[0])) if found else Reply("not-sent")
        answer = self._memory.ask(question.text, tokens=self._tokens)
        return Reply(answer.value, answer.text, abstained=not answer.exact)

    def lose_chunk(self) -> None:
        recall: Any = recall_of(self._memory)
        search = recall.search

        def lossy(*arguments: Any, **options: Any) -> Recalled:
            found: Recalled = search(*arguments, **options)
            return replace(found, hits=found.hits[1:])

        recall.search = lossy

    def close(self) -> None:
        self._store.close()
