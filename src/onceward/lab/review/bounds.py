"""The least that any memory must keep for some questions, and what keeping everything in a model takes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import check_whole

MOST_HISTORIES = 2**18
_MOST_EVENTS = 18
_QUESTIONS: dict[str, Callable[[tuple[int, ...]], Hashable]] = {
    "count": lambda history: tuple(sorted(history)),
    "sequence": lambda history: history,
    "ends-match": lambda history: history[0] == history[-1],
    "first": lambda history: history[0],
    "last": lambda history: history[-1],
    "absence": frozenset,
    "relation": lambda history: tuple(sorted(pairwise(history))),
}


@dataclass(frozen=True, slots=True)
class Classes:
    """Counts the classes of histories. Two are in one class if no question tells them apart."""

    events: int
    symbols: int
    questions: tuple[str, ...]
    classes: int
    bits: int

    @classmethod
    def count(cls, events: Any, symbols: Any, questions: tuple[str, ...]) -> "Classes":
        """Goes through every history of `events` events, each one of `symbols` kinds."""
        check_whole(events, "events", 1)
        check_whole(symbols, "symbols", 2)
        if events > _MOST_EVENTS or symbols**events > MOST_HISTORIES:
            raise InvalidInput(
                f"{symbols}^{events} histories are too many to list; the limit is {MOST_HISTORIES:,}"
            )
        if not questions or not _QUESTIONS.keys() >= set(questions):
            raise InvalidInput(f"questions must be some of {', '.join(_QUESTIONS)}, not {list(questions)}")
        asked = [_QUESTIONS[name] for name in dict.fromkeys(questions)]
        histories = product(range(symbols), repeat=events)
        classes = len({tuple(answer(history) for answer in asked) for history in histories})
        return cls(events, symbols, questions, classes, (classes - 1).bit_length())


def attention_cache_bytes(layers: int, kv_heads: int, head_size: int, tokens: int, bytes: float) -> int:
    """A key and a value for each token, in each head of each layer."""
    return round(2 * layers * kv_heads * head_size * tokens * bytes)
