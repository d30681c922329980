"""What the faulty service does with a request that reaches it. No network, and no faults."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from onceward.core.times import Clock, system_clock
from onceward.core.values import canonical_json

Profile = Literal["ietf", "stripe"]
Effect = Callable[[Any, Any], Any]


@dataclass(frozen=True, slots=True)
class Saved:
    """One effect. `state` is the service's state just before it."""

    id: int
    key: str | None
    payload: Any = field(hash=False)
    state: Any = field(hash=False)

    @property
    def receipt(self) -> dict[str, Any]:
        return {"id": self.id, "idempotency_key": self.key, "payload": self.payload}


class Answer(NamedTuple):
    status: int
    body: Any
    replayed: bool = False


class _Remembered(NamedTuple):
    payload: str
    at: datetime
    answer: Answer


def problem(status: int, kind: str) -> Answer:
    return Answer(status, {"error": {"type": kind}})


class ServiceState:
    def __init__(
        self,
        profile: Profile | None,
        retention: timedelta,
        clock: Clock = system_clock,
        state: Any = None,
        effect: Effect | None = None,
    ) -> None:
        self.profile = profile
        self.records: list[Saved] = []
        self.state = state
        self.revision = 1
        self._retention = retention
        self._clock = clock
        self._effect = effect
        self._keys: dict[str, _Remembered] = {}

    def receive(
        self, key: str | None, payload: Any, if_match: str | None = None, *, then_fail: int | None = None
    ) -> Answer:
        if key is not None and (known := self._remembered(key)):
            if known.payload == canonical_json(payload):
                return known.answer._replace(replayed=True)
            return problem(400 if self.profile == "stripe" else 422, "idempotency_error")
        if if_match is not None and if_match != str(self.revision):
            return problem(412, "revision_conflict")
        answer = Answer(201, self._save(key, payload).receipt)
        failure = problem(then_fail, "api_error") if then_fail else None
        if key is not None and self.profile:
            # Stripe stores a failure as the key's answer, although the work may have been done.
            stored = failure if failure and self.profile == "stripe" else answer
            self._keys[key] = _Remembered(canonical_json(payload), self._clock(), stored)
        return failure or answer

    def _remembered(self, key: str) -> _Remembered | None:
        known = self._keys.get(key)
        return known if known and self._clock() < known.at + self._retention else None

    def _save(self, key: str | None, payload: Any) -> Saved:
        self.records.append(Saved(len(self.records) + 1, key, payload, self.state))
        if self._effect:
            self.set_state(self._effect(self.state, payload))
        return self.records[-1]

    def find(self, key: str) -> Saved | None:
        return next((saved for saved in self.records if saved.key == key), None)

    def set_state(self, state: Any) -> None:
        if state != self.state:
            self.state = state
            self.revision += 1

    def forget_keys(self) -> None:
        self._keys.clear()
