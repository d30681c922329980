"""Takes an event's data apart into the items of its lists, so that the fields of one item stay together."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain, product
from typing import Any, NamedTuple


class ItemCell(NamedTuple):
    """A value in an event's data. `number` tells it from the event's other values in that column."""

    column: str
    value: str | int | float | bool
    number: int


def choices(data: Mapping[str, Any], paths: Collection[str]) -> list[list[ItemCell]]:
    """The cells beneath `paths`, once for each way to choose one item from each list at such a path.

    There is always a choice: an empty list counts as one item that has no fields.
    """
    counts = Counter[str]()

    def beneath(path: str, value: Any) -> list[list[ItemCell]]:
        if isinstance(value, Mapping):
            parts = [beneath(f"{path}.{key}", item) for key, item in value.items()]
        elif isinstance(value, list):
            parts = [beneath(path, item) for item in value]
            if parts and path in paths:
                return list(chain.from_iterable(parts))
        elif value is None:
            return [[]]
        else:
            counts[path] += 1
            return [[ItemCell(path, value, counts[path] - 1)]]
        return [list(chain.from_iterable(choice)) for choice in product(*parts)]

    return beneath("data", {key: data[key] for key in data if f"data.{key.partition('.')[0]}" in paths})
