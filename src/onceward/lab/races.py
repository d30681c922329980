"""What each way of observing does when the outside state changes before the action, on the real engine.

Two bins start with one item each. The agent takes from the first that has stock, as far as it knows, and
the service does as it is told. Taking from an empty bin is invalid.
"""

import itertools
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onceward.actions import Observe, Operation, action
from onceward.actions.definition import Freshness
from onceward.memory import Memory
from onceward.store import Store
from onceward.testing import FaultyService

START = [1, 1]
STOCKS = ([1, 1], [0, 1], [1, 0], [0, 0], [2, 0], [0, 2])
# Name, policy, rounds, and how many times the stock changes.
_WAYS: tuple[tuple[str, Freshness, int, int], ...] = (
    ("cached", "cached", 1, 1),
    ("refreshed", "refresh", 1, 1),
    ("refresh alone", "refresh", 1, 2),
    ("revision-checked", "checked", 1, 2),
    ("deciding again", "checked", 2, 2),
)


@dataclass(frozen=True, slots=True)
class Race:
    """One way, over every case. A second change comes after the refresh and before the send."""

    way: str
    changes: int
    cases: int
    completed: int
    invalid: int
    cancelled: int
    abstained: int
    observations: int


def run_races(store: Store) -> tuple[Race, ...]:
    memory = store.memory(f"lab-races-{uuid.uuid4().hex}")
    try:
        with FaultyService(effect=_take) as service:
            return tuple(_race(memory, service, *way) for way in _WAYS)
    finally:
        store.erase(memory.name, force=True, scrub=False)


def _take(stock: list[int], payload: Mapping[str, int]) -> list[int]:
    return [count - (bin == payload["bin"]) for bin, count in enumerate(stock)]


def _first_with_stock(stock: list[int], arguments: Mapping[str, Any]) -> dict[str, int] | None:
    return next(({"bin": bin} for bin, count in enumerate(stock) if count > 0), None)


def _race(
    memory: Memory, service: FaultyService, way: str, policy: Freshness, rounds: int, changes: int
) -> Race:
    tally: Counter[str] = Counter()
    cases = list(itertools.product(STOCKS, repeat=changes))
    for number, stocks in enumerate(cases):
        case = _Case(service, stocks)
        tally[case.play(memory, f"{way} {number}", policy, rounds)] += 1
        tally["observations"] += case.observations
    counted = ("completed", "invalid", "cancelled", "abstained", "observations")
    return Race(way, changes, len(cases), *(tally[name] for name in counted))


class _Case:
    def __init__(self, service: FaultyService, stocks: Sequence[list[int]]) -> None:
        self._service = service
        self._coming = list(stocks)
        self.observations = 0

    def play(self, memory: Memory, request: str, policy: Freshness, rounds: int) -> str:
        observe = Observe(self._read, _first_with_stock, policy=policy, fills=("bin",), rounds=rounds)
        take = action(name="take", observe=observe)(self._send)
        self._service.set_state(START)
        memory.actions.observe(take)
        outcome = memory.request(request).act(take)
        if outcome.status == "completed":
            saved = self._service.records[outcome.receipt["id"] - 1]
            return "completed" if saved.state[saved.payload["bin"]] > 0 else "invalid"
        return {"abstained": "abstained", "revision-conflict": "cancelled"}[outcome.cause or outcome.status]

    def _read(self, arguments: Mapping[str, Any]) -> tuple[Any, str | None]:
        """The stock changes just after it was looked at, while there are changes left."""
        self.observations += 1
        reading = self._service.observe()
        if self._coming:
            self._service.set_state(self._coming.pop(0))
        return reading

    def _send(self, op: Operation, bin: int) -> Any:
        return self._service.send(op.key, {"bin": bin}, if_match=op.if_match)
