"""What must hold, judged from the service's records and the simulator's own notes, not the engine's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from onceward.actions import Operation, Outcome
from onceward.testing.service_state import ServiceState

RETENTION = timedelta(hours=24)
MARGIN = timedelta(hours=1)
LEASE = timedelta(seconds=30)
APPROVAL = timedelta(hours=2)
MAX_ATTEMPTS = 5
CAP_PERIOD = timedelta(hours=10)


class Broken(BaseException):
    """A promise was broken. Not an `Exception`, which the engine would take for a failed send."""

    def __init__(self, promise: str, detail: str) -> None:
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


def require(holds: object, promise: str, detail: str) -> None:
    if not holds:
        raise Broken(promise, detail)


@dataclass(frozen=True)
class Setup:
    """How one schedule's action is declared."""

    contract: str
    once_ever: bool
    lookup: bool
    approval: bool
    repeat_needs_approval: bool
    cap: Mapping[str, Any] | None

    @property
    def may_ask(self) -> bool:
        return self.approval or self.repeat_needs_approval or bool(self.cap)


@dataclass
class Sent:
    """What the simulator saw of one key."""

    payload: Mapping[str, Any]
    goal: int
    first_at: datetime
    attempts: int = 0
    unanswered: int = 0
    refused: bool = False
    leased_until: datetime | None = None
    last_at: datetime | None = None
    dismissed: bool = False


class Oracle:
    def __init__(self, setup: Setup, books: ServiceState) -> None:
        self.setup = setup
        self.books = books
        self.goal = 1
        self.sent: dict[str, Sent] = {}
        self.approved_until: dict[str, datetime] = {}
        self._keys_of: defaultdict[tuple[str | None, str], set[str]] = defaultdict(set)
        self._called_undone: set[str] = set()
        self._called_done: set[str] = set()
        self.asked: set[str] = set()

    def claimed(self, op: Operation, now: datetime) -> None:
        sent = self.sent.setdefault(op.key, Sent(op.arguments, op.basis[0].version, now))
        self._keys_of[op.request, op.arguments["order"]].add(op.key)
        require(sent.payload == op.arguments, "one-payload", "a key was sent with two payloads")
        require(sent.goal == self.goal, "basis", "an attempt was made after its goal had changed")
        require(not sent.leased_until or sent.leased_until <= now, "one-sender", "two workers held one key")
        require(sent.attempts < MAX_ATTEMPTS, "bounded", "an operation was sent too often")
        approved = self.approved_until.get(op.key) or self.approved_until.get(op.predecessor or "")
        if approved and now < approved:
            self.approved_until[op.key] = approved
        else:
            require(not self.setup.approval, "approval", "an attempt was made without an approval in force")
            self._check_cap(sent, now)
            if self.setup.repeat_needs_approval and not sent.attempts:
                done = (self.sent[key].payload["order"] for key in self._called_done)
                require(op.arguments["order"] not in done, "repeat", "a repeat was sent without approval")
        if self.setup.contract == "none":
            require(not sent.unanswered, "at-most-once", "an attempt followed one that may have arrived")
        if self.setup.contract == "keyed":
            require(now < sent.first_at + RETENTION - MARGIN, "retention", "a key was sent near its expiry")
        sent.attempts += 1
        sent.unanswered += 1
        sent.leased_until, sent.last_at = now + LEASE, now

    def _check_cap(self, sent: Sent, now: datetime) -> None:
        """All that may have had an effect in the period counts. A resend within it has been counted."""
        counted = [
            other
            for other in self.sent.values()
            if other.unanswered and not other.dismissed and other.last_at and other.last_at > now - CAP_PERIOD
        ]
        if (cap := self.setup.cap) and not any(other is sent for other in counted):
            total = sum(each.payload["cents"] if "sum" in cap else 1 for each in (*counted, sent))
            require(total <= cap["max"], "cap", "an attempt passed the cap without approval")

    def check_notified(self, operations: Iterable[Operation], types: Mapping[str, list[str]]) -> None:
        """Checks that a person was told of all that needs one.

        `types` are those of each operation's notifications, in order.
        """
        for op in operations:
            told = types.get(op.key, [])
            require(
                op.status != "unknown" or "operation.unknown" in told, "notified", "an unknown one is not"
            )
            require(told.count("operation.unknown") <= 1, "notified", "an operation was called unknown twice")
            if op.key in self.asked:
                require(any(each.startswith("approval.") for each in told), "notified", "an approval is not")
            if told:
                is_settled = told[-1] == "operation.settled"
                require(is_settled != op.unresolved, "notified", "the last word on an operation is wrong")

    def told(self, request: str | None, outcome: Outcome) -> None:
        if request is not None:
            self._keys_of[request, outcome.arguments["order"]].add(outcome.key)
        saved = self.books.find(outcome.key)
        if outcome.status == "awaiting-approval":
            self.asked.add(outcome.key)
        if outcome.status == "completed":
            self._called_done.add(outcome.key)
            require(saved, "no-false-done", "an operation is completed, and the service has no record")
            receipt = outcome.receipt
            require(receipt is None or receipt["idempotency_key"] == outcome.key, "receipt", "another key's")
        elif outcome.status != "unknown":
            require(not saved, "no-false-failure", f"an operation with an effect is {outcome.status}")
            if outcome.status == "refused":
                self._called_undone.add(outcome.key)

    def check_effects(self) -> None:
        keys = [saved.key for saved in self.books.records]
        done = set(keys)
        if self.setup.contract != "idempotent":
            require(len(done) == len(keys), "no-duplicate", "one key had two effects")
        for shared in self._keys_of.values():
            require(len(shared & done) <= 1, "no-duplicate", "one request had two effects")
        if self.setup.once_ever:
            orders = [self.sent[key].payload["order"] for key in done if key]
            require(len(set(orders)) == len(orders), "no-duplicate", "a once-ever action was done twice")
        require(not done & self._called_undone, "no-false-failure", "a refused operation took effect later")

    def check_progress(self, operations: Iterable[Operation], now: datetime) -> None:
        """Checks, once the faults have stopped, that only what no evidence can settle is left."""
        for op in operations:
            self.told(None, op)
            if op.unresolved:
                require(op.status == "unknown", "progress", f"an operation is left {op.status}")
                require(
                    not self._resolvable(op.key, now), "progress", "a resolvable operation is left unknown"
                )

    def _resolvable(self, key: str, now: datetime) -> bool:
        if self.setup.lookup and self.books.find(key):
            return True
        sent = self.sent[key]
        in_time = self.setup.contract == "idempotent" or (
            self.setup.contract == "keyed" and now < sent.first_at + RETENTION - MARGIN
        )
        return in_time and sent.goal == self.goal and sent.attempts < MAX_ATTEMPTS and not sent.refused
