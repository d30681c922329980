"""Three histories that look the same to an agent until a lookup answers, played on the real engine.

A goal allows a candidate's score to drop by some hundredths. The agent saves its decision with a service
(K1) and the call times out. In A the service had saved it; in B the request was lost; in C it is still on
its way. Before anyone knows which, the person tightens the goal and asks for a new record (K2).
"""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from onceward.actions import Keyed, Operation, Outcome, action
from onceward.core.errors import InvalidInput
from onceward.memory import Memory
from onceward.store import Store
from onceward.testing import FaultyService
from onceward.views.state import Fact

SCHEDULES = ("A", "B", "C")
RECOVERIES = ("same key", "new key", "lookup alone")
# Scores are whole hundredths, so that an inclusive limit is not at the mercy of rounding.
_CANDIDATE = {"score": 93, "harness": "v2"}
_BASELINES = {"last-release": {"score": 96, "harness": "v1"}, "rerun": {"score": 94, "harness": "v2"}}
_PATIENCE_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Belief:
    """The agent's whole state after one step, with K1 and K2 for the random keys."""

    step: str
    goal_version: int
    decision: Mapping[str, Any] | None
    operations: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Schedule:
    """How one of the three histories went.

    `answer` is the decision in the saved record that answers the goal, if there is one.
    """

    name: str
    refused_baseline: str | None
    beliefs: tuple[Belief, ...]
    saved: tuple[str, ...]
    k1_status: str
    k1_current: bool
    k1_history: tuple[str, ...]
    answer: Mapping[str, Any] | None
    restored_version: int
    restored_answer: Mapping[str, Any] | None
    restored_decision: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Schedules:
    """The three histories side by side.

    `recoveries` counts the records that each way on from the timeout leaves, had the goal not changed.
    """

    schedules: tuple[Schedule, ...]
    first_difference: str | None
    recoveries: Mapping[str, Mapping[str, int]]


def run_schedules(store: Store) -> Schedules:
    schedules = []
    for name in SCHEDULES:
        with _story(store, name) as story:
            schedules.append(story.with_a_new_goal())
    recoveries: dict[str, dict[str, int]] = {recovery: {} for recovery in RECOVERIES}
    for recovery, left in recoveries.items():
        for name in SCHEDULES:
            with _story(store, name) as story:
                left[name] = story.with_the_same_goal(recovery)
    steps = zip(*(schedule.beliefs for schedule in schedules), strict=True)
    differing = (beliefs[0].step for beliefs in steps if any(belief != beliefs[0] for belief in beliefs))
    return Schedules(tuple(schedules), next(differing, None), recoveries)


@contextmanager
def _story(store: Store, schedule: str) -> Iterator["_Story"]:
    memory = store.memory(f"lab-schedules-{uuid.uuid4().hex}")
    try:
        with FaultyService() as service:
            yield _Story(memory, service, schedule)
    finally:
        store.erase(memory.name, force=True, scrub=False)


class _Story:
    def __init__(self, memory: Memory, service: FaultyService, schedule: str) -> None:
        self._memory = memory
        self._service = service
        self._schedule = schedule
        self._beliefs: list[Belief] = []
        self._refused: str | None = None
        self._save = action(
            name="save-decision",
            identity=("goal_version",),
            contract=Keyed(timedelta(hours=24)),
            lookup=lambda op: service.look_up(op.key),
            attempts=1,
        )(self._send)

    def _send(self, op: Operation, goal_version: int, change: float, met: bool) -> Any:
        if self._service.received:
            return self._service.send(op.key, op.arguments)
        try:
            return self._service.send(op.key, op.arguments, timeout_seconds=_PATIENCE_SECONDS)
        finally:
            # The schedule decides what became of K1, however busy this machine is.
            self._service.wait_for(1)

    def _until_the_timeout(self) -> tuple[Fact, Outcome]:
        self._set_goal(2)
        for name in _BASELINES:
            try:
                self._pick_baseline(name)
            except InvalidInput as refusal:
                self._refused = str(refusal)
        decision = self._decide()
        self._note("the decision is drawn")
        faults = {"A": self._service.lose_reply, "B": self._service.lose_request, "C": self._service.delay}
        faults[self._schedule]()
        k1 = self._record("save-it", decision)
        self._note("K1 times out")
        return decision, k1

    def with_a_new_goal(self) -> Schedule:
        _, k1 = self._until_the_timeout()
        self._memory.append("Saving the decision failed.", role="assistant")
        self._note("the model says that it failed")
        self._set_goal(0)
        decision = self._decide()
        self._note("the goal is tightened, and the decision drawn again")
        self._memory.actions.look_up(k1.key)
        self._note("K1 is looked up")
        self._record("save-the-new-one", decision)
        self._note("K2 completes")
        replies = [self._service.records[0].receipt] if self._schedule == "A" else self._service.release()
        for reply in replies * 2:
            self._memory.actions.deliver(reply["idempotency_key"], reply)
        self._note("late replies arrive")
        return self._ending(self._memory.actions.get(k1.key))

    def _ending(self, k1: Operation) -> Schedule:
        names, answer = self._names(), self._answer()
        restored = self._set_goal(2)
        restored_decision = self._decide().value
        return Schedule(
            name=self._schedule,
            refused_baseline=self._refused,
            beliefs=tuple(self._beliefs),
            saved=tuple(names[saved.key] for saved in self._service.records),
            k1_status=k1.status,
            k1_current=k1.current,
            k1_history=tuple(happening.kind for happening in k1.history),
            answer=answer,
            restored_version=restored.version,
            restored_answer=self._answer(),
            restored_decision=restored_decision,
        )

    def with_the_same_goal(self, recovery: str) -> int:
        decision, k1 = self._until_the_timeout()
        if recovery == "lookup alone":
            self._memory.actions.look_up(k1.key)
        elif recovery == "new key":
            # Straight to the service, since the engine would not give this operation another key.
            self._service.send(str(uuid.uuid4()), k1.arguments)
        else:
            # Without its lookup, so that the key is really sent again, also where K1 was saved.
            self._save = replace(self._save, lookup=None)
            self._record("save-it", decision)
        self._service.release()
        return len(self._service.records)

    def _set_goal(self, allowed_drop: int) -> Fact:
        return self._memory.state.commit("review", "goal", allowed_drop, by="person")

    def _pick_baseline(self, name: str) -> None:
        harness = _BASELINES[name]["harness"]
        if harness != _CANDIDATE["harness"]:
            raise InvalidInput(f"{name} is not comparable: it was scored on harness {harness}")
        self._memory.state.commit("review", "baseline", _BASELINES[name], by="person")

    def _decide(self) -> Fact:
        state = self._memory.state
        goal, baseline = state.get("review", "goal"), state.get("review", "baseline")
        assert goal and baseline
        drop = baseline.value["score"] - _CANDIDATE["score"]
        value = {"goal_version": goal.version, "change": -drop / 100, "met": drop <= goal.value}
        return state.commit("review", "decision", value, by="rule", basis=[goal, baseline])

    def _record(self, request: str, decision: Fact) -> Outcome:
        return self._memory.request(request).act(self._save, decision.value, requires=[decision])

    def _answer(self) -> Mapping[str, Any] | None:
        return next(
            (op.arguments for op in self._memory.actions.list(status="completed") if op.current), None
        )

    def _names(self) -> dict[str | None, str]:
        oldest_first = reversed(self._memory.actions.list())
        return {op.key: f"K{number}" for number, op in enumerate(oldest_first, 1)}

    def _note(self, step: str) -> None:
        names, state = self._names(), self._memory.state
        operations = {
            names[op.key]: {
                "arguments": op.arguments,
                "status": op.status,
                "cause": op.cause,
                "current": op.current,
                "history": [happening.kind for happening in op.history],
            }
            for op in self._memory.actions.list()
        }
        decision = state.get("review", "decision")
        goal_version = state.version("review", "goal")
        self._beliefs.append(Belief(step, goal_version, decision.value if decision else None, operations))
