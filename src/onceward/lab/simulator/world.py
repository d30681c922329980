"""One schedule: workers, a person, a network and a clock, moved one random step at a time.

A worker is the production driver's generator, for a caller or for the queue of what is due.
It can be overtaken or killed at each of its yields:
after its claim and before its send, and after its send and before its report.
"""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from onceward.actions import Idempotent, Keyed, NotSent, Operation, Refused, action, schedule, table
from onceward.actions.driver import Invoke, Pause, Steps
from onceward.actions.operations import engine_of
from onceward.actions.results import operation_of, outcome_of
from onceward.actions.update import OperationState, OperationUpdate
from onceward.core.errors import Conflict
from onceward.internal import ledger_of
from onceward.lab.simulator.oracle import (
    APPROVAL,
    CAP_PERIOD,
    LEASE,
    MARGIN,
    MAX_ATTEMPTS,
    RETENTION,
    Oracle,
    Setup,
    require,
)
from onceward.ledger.scope import Scope
from onceward.memory import Memory
from onceward.testing.service_state import ServiceState

_MOST_WORKERS = 3
_LONGEST_BACKOFF = timedelta(hours=1)
_CONTRACTS: dict[str, Keyed | Idempotent | None] = {
    "keyed": Keyed(RETENTION, margin=MARGIN),
    "idempotent": Idempotent(),
    "none": None,
}
_CAPS = (*[None] * 3, {"sum": "cents", "max": 100}, {"sum": "cents", "max": 250}, {"max": 1})
_NOTIFIED = (
    "SELECT o.key, n.type FROM ow_notifications n JOIN ow_operations o "
    "ON o.memory = n.memory AND o.number = n.item WHERE n.memory = ? ORDER BY n.number"
)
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
    steps: Steps[OperationState]
    request: str | None
    resume: Callable[[], Invoke | Pause]
    call: Invoke | None = None  # yielded, and not yet made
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
        once_ever, lookup, approval, repeat = (choices.random() < odds for odds in (0.25, 0.7, 0.15, 0.15))
        setup = Setup(contract, once_ever, lookup, approval, repeat, choices.choice(_CAPS))
        if setup.cap:
            self._actions.set_policy(
                [{"then": "allow", "cap": {**setup.cap, "per": CAP_PERIOD.total_seconds()}}]
            )
        self._ledger, self._scope = ledger_of(memory), Scope(names=(memory.name,))
        self._books = ServiceState("ietf" if contract == "keyed" else None, RETENTION, clock)
        self._oracle = Oracle(setup, self._books)
        self._action = action(
            name="refund",
            identity=("order",),
            ignore=("memo",),
            contract=_CONTRACTS[contract],
            once_per="ever" if setup.once_ever else "request",
            lookup=self._look_up if setup.lookup else None,
            approval=setup.approval,
            on_repeat="approve" if repeat else "allow",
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
            self._reconcile_one: 1,
            self._work: 2,
            self._kill: 2,
            self._pass_time: 3,
            self._deliver_a_request: 1,
            self._deliver_a_reply: 1,
            self._change_goal: 1,
            self._approve: 4 if self._oracle.setup.approval else int(self._oracle.setup.may_ask),
        }
        self._ask()
        for move in self._random.choices(list(moves), list(moves.values()), k=self._random.randint(6, 24)):
            move()
            self._oracle.check_effects()
        self._heal()

    def _ask(self) -> None:
        """A first call, a repeated or reworded one, or a second request."""
        choose = self._random.choices
        request, order = choose("123", (4, 2, 1))[0], choose("AB", (3 if self._oracle.setup.cap else 6, 1))[0]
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

    def _due(self) -> list[str]:
        """The start of a pass of `onceward work`."""
        transactions = self._ledger.transactions
        for _, key in schedule.lapsing(transactions, self._scope):
            schedule.record_lapse(engine_of(self._actions), key)
        return [key for _, key in schedule.due(transactions, self._scope, self._action.name)]

    def _work(self) -> None:
        """Starts one worker, or two that have read the same queue, on what is due."""
        for key in self._due() * self._random.randint(1, 2):
            self._counts["taken from the queue"] += 1
            self._start(self._actions._reconciling(key, if_due=True), None)

    def _start(self, steps: Steps[OperationState], request: str | None) -> None:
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
            self._counts["over the cap"] += done.value.record.standing.cause == "over-cap"
            self._oracle.told(worker.request, outcome_of(done.value.record, done.value.current))
        except Conflict:
            self._workers.remove(worker)
            self._counts["conflict"] += 1
        else:
            worker.resume = partial(worker.steps.send, None)
            worker.call = wanted if isinstance(wanted, Invoke) else None
            if worker.call and worker.call.claimed:
                worker.holds = operation_of(worker.call.claimed.record, True)
                self._oracle.claimed(worker.holds, self._clock.now)

    def _make_call(self, worker: Worker, call: Invoke) -> None:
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
        if not self._oracle.setup.may_ask:
            return
        with self._ledger.read() as tx:
            records = [OperationUpdate(tx, record).record for record in table.unresolved(tx)]
        for op in (record for record in records if not record.standing.stopped):
            self._actions.approve(op.key, by="dana", revision=op.revision, valid_for=APPROVAL)
            self._oracle.approved_until[op.key] = self._clock.now + APPROVAL

    def _heal(self) -> None:
        """The faults stop. All that evidence can settle must settle, and a person settles the rest."""
        self._faulty = False
        self._finish_workers()
        self._drain_network()
        self._clock.now += _LONGEST_BACKOFF + timedelta(seconds=1)
        self._settle()
        operations = self._actions.list()
        self._oracle.check_progress(operations, self._clock.now)
        self._oracle.check_notified(operations, self._notified())
        for op in operations:
            if op.unresolved:
                self._counts["left for a person"] += 1
                saved = self._books.find(op.key)
                self._actions.resolve(op.key, "completed" if saved else "not-sent", by="dana")
                self._oracle.sent[op.key].dismissed = not saved
        self._check_no_request_is_lost(*self._random.choice(list(self._asked)))
        self._counts["operations"] += len(operations)
        self._oracle.check_effects()

    def _notified(self) -> dict[str, list[str]]:
        types: dict[str, list[str]] = {}
        with self._ledger.read() as tx:
            for key, type in tx.rows(_NOTIFIED, tx.memory):
                types.setdefault(key, []).append(type)
        return types

    def _finish_workers(self) -> None:
        while self._workers:
            self._advance_a_worker()

    def _settle(self) -> None:
        """Workers alone must find all that is left. They go twice, since it may need approval first."""
        for _ in range(2 if self._oracle.setup.may_ask else 1):
            self._approve()
            if not (due := self._due()):
                break
            for key in due:
                self._start(self._actions._reconciling(key, if_due=True), None)
                self._finish_workers()

    def _check_no_request_is_lost(self, request: str, order: str) -> None:
        conflicts = self._counts["conflict"]
        self._start_acting(request, order, cents=100)
        self._finish_workers()
        if self._oracle.setup.may_ask:
            self._settle()
        answers = {op.status for op in self._actions.list(request=request) if op.arguments["order"] == order}
        answered = answers & {"completed", "refused"} or self._counts["conflict"] > conflicts
        require(answered, "no-lost-request", "a request that was made again after the faults is not answered")
