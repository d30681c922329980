"""One schedule: workers, a person, a network and a clock, moved one random step at a time.

A worker is the production driver's generator. It can be overtaken or killed at each of its yields:
after its claim and before its send, and after its send and before its report.
"""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from onceward.actions import Idempotent, Keyed, NotSent, Operation, Refused, action
from onceward.actions.driver import Call, Pause, Steps
from onceward.actions.engine import Position
from onceward.actions.operations import engine_of
from onceward.actions.results import operation_of, outcome_of
from onceward.core.errors import Conflict
from onceward.lab.simulator.oracle import (
    APPROVAL,
    LEASE,
    MARGIN,
    MAX_ATTEMPTS,
    RETENTION,
    Oracle,
    Setup,
    require,
)
from onceward.memory import Memory
from onceward.testing.books import Books

_MOST_WORKERS = 3
_CONTRACTS: dict[str, Keyed | Idempotent | None] = {
    "keyed": Keyed(RETENTION, margin=MARGIN),
    "idempotent": Idempotent(),
    "none": None,
}
_FAULTS = {
    "none": 4,
    "reply-lost": 4,
    "request-lost": 3,
    "request-delayed": 3,
    "request-duplicated": 1,
    "rate-limited": 3,
    "refused": 1,
    "wrong-receipt": 1,
}


class SimulatedClock:
    def __init__(self) -> None:
        self.now = datetime(2030, 1, 1, tzinfo=UTC)

    def __call__(self) -> datetime:
        return self.now


@dataclass(eq=False)
class Worker:
    steps: Steps[Position]
    request: str | None
    resume: Callable[[], Call | Pause]
    call: Call | None = None  # yielded, and not yet made
    holds: Operation | None = None
    reply: BaseException | None = None


class World:
    def __init__(self, memory: Memory, clock: SimulatedClock, seed: int, counts: Counter[str]) -> None:
        self._random = choices = random.Random(seed)
        self._memory = memory
        self._actions = memory.actions
        engine_of(self._actions).new_key = lambda: f"{choices.getrandbits(64):016x}"
        self._clock = clock
        self._counts = counts
        contract = choices.choice(("keyed", "keyed", "none", "idempotent"))
        setup = Setup(contract, choices.random() < 0.25, choices.random() < 0.7, choices.random() < 0.15)
        self._books = Books("ietf" if contract == "keyed" else None, RETENTION, clock)
        self._oracle = Oracle(setup, self._books)
        self._action = action(
            name="refund",
            identity=("order",),
            ignore=("memo",),
            contract=_CONTRACTS[contract],
            once_per="ever" if setup.once_ever else "request",
            lookup=self._look_up if setup.lookup else None,
            approval=setup.approval,
            attempts=choices.choice((1, 2)),
            max_attempts=MAX_ATTEMPTS,
            lease=LEASE,
        )(self._send)
        self._actions._learn(self._action)
        self._goal = memory.state.commit("goal", "limit", 1)
        self._faulty = True
        self._workers: list[Worker] = []
        self._asked: dict[tuple[str, str], None] = {}
        self._on_the_way: list[Operation] = []
        self._late_replies: list[tuple[str, Any]] = []

    def run(self) -> None:
        moves = {
            self._advance_a_worker: 12,
            self._ask: 5,
            self._reconcile_one: 2,
            self._kill: 2,
            self._pass_time: 3,
            self._deliver_a_request: 1,
            self._deliver_a_reply: 1,
            self._change_goal: 1,
            self._approve: 4 * self._oracle.setup.approval,
        }
        self._ask()
        for move in self._random.choices(list(moves), list(moves.values()), k=self._random.randint(6, 24)):
            move()
            self._oracle.check_effects()
        self._heal()

    def _ask(self) -> None:
        """A first call, a repeated or reworded one, or a second request."""
        choose = self._random.choices
        request, order = choose("123", (4, 2, 1))[0], choose("AB", (6, 1))[0]
        self._start_acting(request, order, cents=choose((100, 200), (12, 1))[0])

    def _start_acting(self, request: str, order: str, cents: int) -> None:
        self._asked[request, order] = None
        arguments = {"order": order, "cents": cents, "memo": self._random.choice("xyz")}
        self._start(
            self._memory.request(request)._acting(self._action, arguments, requires=[self._goal]), request
        )

    def _reconcile_one(self) -> None:
        if self._oracle.sent:
            self._start(self._actions._reconciling(self._random.choice(list(self._oracle.sent))), None)

    def _start(self, steps: Steps[Position], request: str | None) -> None:
        if len(self._workers) == _MOST_WORKERS:
            self._kill()
        self._workers.append(Worker(steps, request, partial(next, steps)))
        self._advance(self._workers[-1])

    def _advance_a_worker(self) -> None:
        if self._workers:
            self._advance(self._random.choice(self._workers))

    def _advance(self, worker: Worker) -> None:
        if worker.call:
            self._make_call(worker, worker.call)
            return
        self._hand_over_reply(worker)
        try:
            wanted = worker.resume()
        except StopIteration as done:
            self._workers.remove(worker)
            self._oracle.told(worker.request, outcome_of(done.value.record, done.value.current))
        except Conflict:
            self._workers.remove(worker)
            self._counts["conflict"] += 1
        else:
            worker.resume = partial(worker.steps.send, None)
            worker.call = wanted if isinstance(wanted, Call) else None
            if worker.call and worker.call.claimed:
                worker.holds = operation_of(worker.call.claimed.record, True)
                self._oracle.claimed(worker.holds, self._clock.now)

    def _make_call(self, worker: Worker, call: Call) -> None:
        worker.call = worker.reply = None
        try:
            worker.resume = partial(worker.steps.send, call.function())
        except (OSError, NotSent, Refused) as error:
            worker.resume, worker.reply = partial(worker.steps.throw, error), error

    def _hand_over_reply(self, worker: Worker) -> None:
        if worker.holds:
            sent = self._oracle.sent[worker.holds.key]
            sent.unanswered -= isinstance(worker.reply, NotSent | Refused)
            sent.refused |= isinstance(worker.reply, Refused)
            if worker.holds.attempts == sent.attempts:
                sent.leased_until = None
            worker.holds = None

    def _send(self, op: Operation, order: str, cents: int, memo: str) -> Any:
        fault = self._random.choices(list(_FAULTS), list(_FAULTS.values()))[0] if self._faulty else "none"
        self._counts[f"send: {fault}"] += 1
        if fault == "rate-limited":
            raise NotSent(cause=fault)
        if fault == "refused":
            raise Refused
        if fault == "wrong-receipt":
            return {"idempotency_key": "another"}
        if fault == "request-delayed" or (
            fault == "request-duplicated" and self._action.declaration.contract
        ):
            self._on_the_way.append(op)
        if fault in ("request-lost", "request-delayed"):
            raise TimeoutError
        receipt = self._books.receive(op.key, op.arguments).body
        if fault == "reply-lost":
            self._late_replies += [(op.key, receipt)] * self._random.randint(0, 2)
            raise TimeoutError
        return receipt

    def _look_up(self, op: Operation) -> Any:
        if self._faulty and self._random.random() < 0.3:
            raise ConnectionError
        saved = self._books.find(op.key)
        return saved and saved.receipt

    def _kill(self) -> None:
        if self._workers:
            self._end(self._random.choice(self._workers))

    def _end(self, worker: Worker) -> None:
        self._counts["kill"] += 1
        self._workers.remove(worker)
        worker.steps.close()

    def _pass_time(self) -> None:
        period = self._random.choice((LEASE / 2, LEASE * 2, LEASE * 2, RETENTION / 2, RETENTION))
        if period > MARGIN:
            # The contract's one assumption: no request is on its way for longer than the margin.
            for worker in [worker for worker in self._workers if worker.holds and worker.call]:
                self._end(worker)
            self._drain_network()
        self._clock.now += period
        for worker in self._workers:
            if worker.holds and self._actions.renew(worker.holds.key, worker.holds.attempts).granted:
                self._oracle.sent[worker.holds.key].leased_until = self._clock.now + LEASE

    def _drain_network(self) -> None:
        while self._on_the_way:
            self._deliver_a_request()

    def _deliver_a_request(self) -> None:
        if self._on_the_way:
            op = self._on_the_way.pop(self._random.randrange(len(self._on_the_way)))
            receipt = self._books.receive(op.key, op.arguments).body
            self._late_replies += [(op.key, receipt)] * self._random.randint(0, 2)

    def _deliver_a_reply(self) -> None:
        if self._late_replies:
            self._counts["late receipt"] += 1
            op = self._actions.deliver(
                *self._late_replies.pop(self._random.randrange(len(self._late_replies)))
            )
            require(op.status == "completed", "late-receipt", "a late receipt did not complete its operation")
            self._oracle.told(None, op)

    def _change_goal(self) -> None:
        self._counts["goal changed"] += 1
        self._goal = self._memory.state.commit("goal", "limit", self._random.randint(1, 2))
        self._oracle.goal += 1

    def _approve(self) -> None:
        for op in self._actions.list(status="unresolved") if self._oracle.setup.approval else ():
            try:
                self._actions.approve(op.key, by="dana", revision=op.revision, valid_for=APPROVAL)
            except Conflict:
                continue  # it is never sent again
            self._oracle.approved_until[op.key] = self._clock.now + APPROVAL

    def _heal(self) -> None:
        """The faults stop. All that evidence can settle must settle, and a person settles the rest."""
        self._faulty = False
        self._finish_workers()
        self._drain_network()
        self._clock.now += LEASE + timedelta(seconds=1)
        self._settle()
        operations = self._actions.list()
        self._oracle.check_progress(operations, self._clock.now)
        for op in operations:
            if op.unresolved:
                self._counts["left for a person"] += 1
                self._actions.resolve(
                    op.key, "completed" if self._books.find(op.key) else "not-sent", by="dana"
                )
        self._check_no_request_is_lost(*self._random.choice(list(self._asked)))
        self._counts["operations"] += len(operations)
        self._oracle.check_effects()

    def _finish_workers(self) -> None:
        while self._workers:
            self._advance_a_worker()

    def _settle(self) -> None:
        self._approve()
        for op in self._actions.list(status="unresolved"):
            self._start(self._actions._reconciling(op.key), None)
            self._finish_workers()

    def _check_no_request_is_lost(self, request: str, order: str) -> None:
        conflicts = self._counts["conflict"]
        self._start_acting(request, order, cents=100)
        self._finish_workers()
        if self._oracle.setup.approval:
            self._settle()
        answers = {op.status for op in self._actions.list(request=request) if op.arguments["order"] == order}
        answered = answers & {"completed", "refused"} or self._counts["conflict"] > conflicts
        require(answered, "no-lost-request", "a request that was made again after the faults is not answered")
