"""Actions that reach no service: the real ledger of operations runs, and each send is served its outcome."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from onceward.actions import Action, NotSent, Observe, Outcome, Refused, Undecided
from onceward.actions.operations import engine_of
from onceward.core.values import digest
from onceward.memory import Memory
from onceward.runs.paths import equal
from onceward.tracing.turn import Dispatch

NO_OUTCOME: Final = "no-recorded-outcome"


class StubActions:
    """Serves one turn's actions from what was `recorded`, or else from the outcomes that its script gives."""

    def __init__(
        self, memory: Memory, recorded: Sequence[Dispatch], scripted: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self._memory = memory
        self._waiting = list(recorded)
        self._scripted = scripted

    def act(self, request: str, action: Action, arguments: Mapping[str, Any], **options: Any) -> Outcome:
        served = self._served(action, action.complete(arguments))
        taken = {operation.key for operation in self._memory.actions.list(action=action.name)}
        pinned = str(uuid.UUID(digest([request, action.name, len(taken)])[:32], version=4))
        # The key shows in later prompts, so it must be the recorded one. No function of the user's sees it.
        engine_of(self._memory.actions).new_key = lambda: (
            served.key if served.key and served.key not in taken else pinned
        )
        return self._memory.request(request).act(_stand_in(action, served), arguments, attempts=1, **options)

    def enact(self, request: str, actions: Mapping[str, Action]) -> None:
        """Has the memory go through all that was recorded."""
        for dispatch in tuple(self._waiting):
            action = actions[dispatch.action]
            decided = action.observe.fills if action.observe else ()
            given = {**dispatch.arguments, **dispatch.ignored}
            asked = {name: value for name, value in given.items() if name not in decided}
            self.act(request, action, asked, requires=dispatch.basis)

    def _served(self, action: Action, arguments: Mapping[str, Any]) -> Dispatch:
        binding = {name: value for name, value in arguments.items() if name not in action.declaration.ignore}
        for dispatch in self._waiting:
            recorded = {name: value for name, value in dispatch.arguments.items() if name in binding}
            if dispatch.action == action.name and equal(recorded, binding):
                self._waiting.remove(dispatch)
                return dispatch
        return Dispatch(
            action.name, {}, **self._scripted.get(action.name, {"status": "not-sent", "cause": NO_OUTCOME})
        )


def _stand_in(action: Action, served: Dispatch) -> Action:
    def send(op: Any, /, **arguments: Any) -> Any:
        if served.status == "completed":
            return served.receipt
        raise {"refused": Refused, "unknown": Undecided}.get(served.status, NotSent)(cause=served.cause)

    def look_up(op: Any) -> Any:
        return served.receipt if served.status == "completed" else None

    observe = action.observe and _observing(action.observe, served)
    return replace(action, send=send, lookup=action.lookup and look_up, verify=None, observe=observe)


def _observing(observe: Observe, served: Dispatch) -> Observe:
    def read(arguments: Mapping[str, Any]) -> tuple[None, str]:
        if served.cause == "observation-failed":
            raise NotSent("the recorded observation failed")
        return None, "recorded"

    def decide(state: Any, arguments: Mapping[str, Any]) -> Mapping[str, Any] | None:
        return (
            None
            if served.cause == "abstained"
            else {name: served.arguments.get(name) for name in observe.fills}
        )

    return replace(observe, read=read, decide=decide, rounds=1)
