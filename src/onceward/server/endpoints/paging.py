"""Long lists come in pages. Each says how many there are in all, and where the next one starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.server.endpoints.arguments import says

Item = TypeVar("Item")
PAGE = 100
_FOREIGN = "this is not a cursor that this list gave"
Limit = Annotated[int, says("the most items on a page", ge=1, le=1_000)]
Cursor = Annotated[str, says("the `cursor` of the page before")]


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    """Some of `total` items. `cursor` asks for the next page, and is null on the last."""

    items: tuple[Item, ...]
    total: int
    cursor: str | None
    notes: tuple[Note, ...] = ()


def cursor_at(*place: int) -> str:
    return "_".join(map(str, place))


def place_of(cursor: str, numbers: int = 1) -> list[int]:
    parts = cursor.split("_")
    if len(parts) != numbers or not all(re.fullmatch("-?[0-9]{1,18}", part) for part in parts):
        raise InvalidInput(_FOREIGN)
    return [int(part) for part in parts]


def cursor_after(*names: str) -> str:
    return "_".join(name.encode().hex() for name in names)


def names_of(cursor: str, count: int = 1) -> list[str]:
    try:
        names = [bytes.fromhex(part).decode() for part in cursor.split("_")]
    except ValueError:
        raise InvalidInput(_FOREIGN) from None
    if len(names) != count:
        raise InvalidInput(_FOREIGN)
    return names


def offset_of(cursor: str | None) -> int:
    return 0 if cursor is None else max(0, place_of(cursor)[0])


def page_at(offset: int, items: Sequence[Item], total: int, notes: Sequence[Note] = ()) -> Page[Item]:
    end = offset + len(items)
    return Page(tuple(items), total, cursor_at(end) if end < total else None, without_cut(notes))


def page_of(every: Sequence[Item], limit: int, cursor: str | None, notes: Sequence[Note] = ()) -> Page[Item]:
    offset = offset_of(cursor)
    return page_at(offset, every[offset : offset + limit], len(every), notes)


def without_cut(notes: Sequence[Note]) -> tuple[Note, ...]:
    """A page's total and cursor already say that it is not the whole."""
    return tuple(note for note in notes if note.cause != "cut")
