"""Paging: every long list is sorted by a key, and a cursor is the key of a page's last item.

The next page starts just beyond that key, so items that come or go meanwhile make it skip or repeat no other.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, TypeVar

from onceward.core.errors import InvalidInput
from onceward.core.results import Note

Item = TypeVar("Item")
_NUMBER = re.compile("-?[0-9]{1,19}")
_LARGEST_NUMBER = 2**62


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    """Some of `total` items. `cursor` asks for those that follow."""

    items: tuple[Item, ...]
    total: int
    cursor: str | None
    notes: tuple[Note, ...] = ()

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    def __getitem__(self, index: int) -> Item:
        return self.items[index]

    def __len__(self) -> int:
        return len(self.items)


def page_of(
    found: Sequence[Item],
    limit: int,
    total: int,
    key: Callable[[Item], Sequence[int | str]],
    notes: Sequence[Note] = (),
) -> Page[Item]:
    """The first `limit` of `found`, which holds at least one item more if another page follows."""
    cursor = cursor_at(*key(found[limit - 1])) if len(found) > limit else None
    return Page(tuple(found[:limit]), total, cursor, tuple(notes))


def slice_of(
    every: Sequence[Item],
    limit: int,
    cursor: str | None,
    notes: Sequence[Note] = (),
    *,
    rank: Callable[[Item], int] = lambda _: 0,
) -> Page[Item]:
    """A page of a list that is at hand whole, in the order of `rank`.

    An item's key is its rank and its place among those of the same rank. With no `rank` that is its position
    in the list, which does shift when earlier items come or go.
    """
    keyed = [
        ((value, place), item)
        for value, alike in groupby(sorted(every, key=rank), rank)
        for place, item in enumerate(alike)
    ]
    start = 0 if cursor is None else bisect_right(keyed, key_in(cursor, int, int), key=itemgetter(0))
    page = page_of(keyed[start : start + limit + 1], limit, len(every), itemgetter(0))
    return Page(tuple(item for _, item in page), page.total, page.cursor, tuple(notes))


def cursor_at(*key: int | str) -> str:
    return "_".join(part.encode().hex() if isinstance(part, str) else str(part) for part in key)


def key_in(cursor: object, *types: type[int | str]) -> tuple[Any, ...]:
    """The key that a cursor holds. Raises `InvalidInput` unless its parts have these types."""
    parts = cursor.split("_") if isinstance(cursor, str) else []
    try:
        return tuple(_parsed(part, kind) for part, kind in zip(parts, types, strict=True))
    except ValueError:
        raise InvalidInput("this is not a cursor that this list gave") from None


def _parsed(part: str, kind: type[int | str]) -> int | str:
    if kind is str:
        return bytes.fromhex(part).decode()
    if not _NUMBER.fullmatch(part) or abs(int(part)) > _LARGEST_NUMBER:
        raise ValueError(part)
    return int(part)


def without_cut(notes: Sequence[Note]) -> tuple[Note, ...]:
    """Leaves out the note that a list was cut, which a page's total and cursor already say."""
    return tuple(note for note in notes if note.cause != "cut")
