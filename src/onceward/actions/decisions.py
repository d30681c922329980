"""What only a person may record about an operation."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from onceward.actions import authorization, hold
from onceward.actions.declaration import check_period, micros
from onceward.actions.engine import Engine
from onceward.actions.intents import AGENT
from onceward.actions.machine import DOUBTED, STATUS, UNRESOLVED, UNSENT, Kind, Phase
from onceward.actions.update import OperationUpdate
from onceward.core.errors import Conflict, Denied, InvalidInput
from onceward.core.times import from_micros, iso
from onceward.core.values import check_name, check_text, check_whole, dump_json, load_json

RESOLUTIONS = {
    "completed": Kind.RESOLVED_COMPLETED,
    "refused": Kind.RESOLVED_REFUSED,
    "not-sent": Kind.RESOLVED_NOT_SENT,
}
# The real guard is that none of this is ever a model's tool. These names catch a caller that forwards one.
_NOT_PEOPLE = frozenset({AGENT, "model", "assistant"})
_REASON_BYTES = 10_000


class PersonsDecision:
    """One person's decision on one operation, refused if it has changed since `revision`."""

    def __init__(self, engine: Engine, key: str, by: str, reason: str, revision: int | None) -> None:
        if check_name(by, "by").casefold() in _NOT_PEOPLE:
            raise Denied(f"only a person may decide about an operation, and {by!r} is not one")
        self._engine = engine
        self._key = key
        self._signed: dict[str, Any] = {
            "by": by,
            "detail": check_text(reason, "reason", _REASON_BYTES) or None,
        }
        self._revision = None if revision is None else check_whole(revision, "revision")

    @contextmanager
    def _on(self, phases: frozenset[Phase], verb: str) -> Iterator[OperationUpdate]:
        with self._engine.changing(self._key) as change:
            standing = change.record.standing
            status = STATUS[standing.phase] + (f" ({standing.cause})" if standing.cause else "")
            if self._revision not in (None, change.record.revision):
                raise Conflict(
                    f"operation {self._key} has changed since you saw it, and is {status}; look again"
                )
            if standing.phase not in phases:
                raise Conflict(f"operation {self._key} is {status}, so it cannot be {verb}")
            yield change

    def approve(self, valid_for: timedelta) -> OperationUpdate:
        period = micros(check_period(valid_for, "valid_for"))
        with self._on(UNRESOLVED, "approved") as change:
            if stopped := change.record.standing.stopped:
                raise Conflict(
                    f"operation {self._key} is never sent again ({stopped}), so it cannot be approved"
                )
            change.observe(Kind.APPROVED, "approved", until=change.now + period, **self._signed)
        return change

    def deny(self) -> OperationUpdate:
        with self._on(UNRESOLVED, "denied") as change:
            change.observe(Kind.DENIED, "denied", **self._signed)
        return change

    def supersede(self) -> OperationUpdate:
        with self._on(DOUBTED | UNSENT, "superseded") as change:
            self._check_idle(change)
            if not change.record.standing.superseded:
                change.observe(Kind.SUPERSEDED, "superseded", **self._signed)
        return change

    def allow_repeat(self) -> OperationUpdate:
        with self._on(frozenset({Phase.COMPLETED}), "repeated: only a completed one can") as change:
            if not change.record.has(Kind.REPEAT_ALLOWED):
                change.observe(Kind.REPEAT_ALLOWED, **self._signed)
        return change

    def resolve(self, status: str, receipt: Any) -> OperationUpdate:
        if not isinstance(status, str) or status not in RESOLUTIONS:
            raise InvalidInput(f"an operation is resolved as one of {', '.join(RESOLUTIONS)}, not {status!r}")
        if receipt is not None and status != "completed":
            raise InvalidInput("only an operation resolved as completed takes a receipt")
        receipt = load_json(dump_json(receipt, "receipt"))
        with self._on(UNRESOLVED, "resolved: only an unknown one can") as change:
            if change.phase in UNSENT:
                self._add_lost_attempt(change, status)
            elif status != "completed":
                self._check_idle(change)
            change.observe(RESOLUTIONS[status], "resolved", receipt=receipt, **self._signed)
        return change

    def _add_lost_attempt(self, change: OperationUpdate, status: str) -> None:
        """Records an attempt that a restore has lost, since caps count an operation by its attempts."""
        if status != "completed" or not change.tx.value(hold.SELECT_SINCE):
            raise Conflict(
                f"operation {self._key} is {STATUS[change.phase]}, so it cannot be resolved: only an unknown "
                "one can, or as completed while the store's sends are held"
            )
        attempt = change.record.standing.attempts + 1
        change.observe(
            Kind.CLAIMED, "in-flight", attempt=attempt, until=change.now + change.record.terms.lease
        )

    def _check_idle(self, change: OperationUpdate) -> None:
        if why := _in_flight(change):
            raise Conflict(why)


def _in_flight(change: OperationUpdate) -> str | None:
    if change.phase is not Phase.SENDING:
        return None
    until = iso(from_micros(change.record.standing.leased_until))
    return f"a worker is sending operation {change.record.key}; its lease runs until {until}"


def open_decisions(change: OperationUpdate) -> dict[str, str | None]:
    """The decisions that would change something, each with what stands in its way now, if anything does."""
    record, standing = change.record, change.record.standing
    if change.phase is Phase.COMPLETED:
        return {} if record.has(Kind.REPEAT_ALLOWED) else {"repeat": None}
    found: dict[str, str | None] = {}
    if change.phase in DOUBTED:
        found = {"completed": None, "refused": _in_flight(change), "not-sent": _in_flight(change)}
    if change.phase in UNRESOLVED and not standing.stopped:
        steps = [
            seen.kind for seen in record.history if seen.kind in (Kind.HELD, Kind.APPROVED, Kind.CLAIMED)
        ]
        if change.phase is Phase.AWAITING or steps[-1:] == [Kind.HELD]:
            is_denied = authorization.rule_for(change.tx, record, record.by or "").then == "deny"
            found["approve"] = "the policy now denies it, so it would not be sent" if is_denied else None
        found["deny"] = None
    if change.phase in DOUBTED and not standing.superseded:
        found["supersede"] = _in_flight(change)
    return found
