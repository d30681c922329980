"""Refuses an export in no known format whose records lie too deep to be read as a log's rows."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.formats.items import Item, Reading
from onceward.formats.logs.time_choice import time_rank
from onceward.formats.parsers.nested import EVERY_KEY, lists_in

_ITEMS_LOOKED_AT = 5
# A record with a time and a text of its own may list a few dated things, such as the steps of an order.
_DATED_PARTS = 10


def unless_nested(reading: Reading, items: Iterator[Item]) -> Iterator[Item]:
    """The items of a JSON log, unless each is a whole collection of records."""
    first = list(islice(items, _ITEMS_LOOKED_AT))
    found = [_hidden_records(item, alone=len(first) == 1) for item in first]
    if found and all(found):
        path = sum(found, Counter[str]()).most_common(1)[0][0]
        raise InvalidInput(
            f"{reading.file.name} is in no known format, and its records seem to lie within {path!r}. "
            f"Give --records {path} to read those, or --format jsonl to store the outer ones whole"
        )
    if len(first) == 1:
        _check_is_one_record(reading, first[0])
    if first[1:] and (buried := [item for item in first if _has_buried_text(item)])[len(first) // 2 :]:
        raise InvalidInput(
            f"{reading.file.name}, line {buried[0].line}: the text lies within a list, so the event "
            "would have none. Give --map text=COLUMN to name a field, or --map text= to import without any"
        )
    yield from first
    yield from items


def _check_is_one_record(reading: Reading, item: Item) -> None:
    """Refuses a file's only object if it holds records by their keys, or a table's columns or rows."""
    own = [key for key in ("at", "text") if "." not in reading.mapping.get(key, ".")]
    if len(own) == 2:
        return
    data, where = item.event.get("data", {}), f"{reading.file.name} would be one event, but"
    whole = "or --format jsonl to store it whole"
    for path, value in {"": data, **{f"{key}.": value for key, value in data.items()}}.items():
        parts = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(parts, list) or not parts[1:] or len(set(map(type, parts))) > 1:
            continue
        if isinstance(parts[0], list):
            is_table = len(parts[0]) > 1 and len(set(map(len, parts))) == 1
        else:
            is_table = isinstance(parts[0], dict) and len(parts[0]) > 1 and "".join(parts[0]).isdigit()
        if is_table and not own:
            raise InvalidInput(
                f"{where} seems to hold a table. Save that as CSV or as a list of objects, {whole}"
            )
        if isinstance(value, dict) and isinstance(parts[0], dict) and _are_records(parts, has_own=bool(own)):
            raise InvalidInput(
                f"{where} seems to hold {len(parts):,} records, each under a key. "
                f"Give --records '{path}{EVERY_KEY}' to read those, {whole}"
            )


def _are_records(objects: list[dict[str, Any]], *, has_own: bool) -> bool:
    shared = set(objects[0]).intersection(*objects)
    if any(map(time_rank, shared)):
        return not has_own or len(objects) >= _DATED_PARTS
    return not has_own and len(objects) > 2 and 2 * len(shared) > len(objects[0])


def _has_buried_text(item: Item) -> bool:
    lists = () if item.event.get("text") else lists_in(item.event.get("data"))
    texts = (part.get(name) for _, parts in lists for part in parts for name in ("text", "content", "body"))
    return any(isinstance(text, str) and " " in text for text in texts)


def _hidden_records(item: Item, *, alone: bool) -> Counter[str]:
    """How many objects lie at each path, if they rather than the item are what the file records."""
    listed, dated = Counter[str](), Counter[str]()
    for path, objects in lists_in(item.event.get("data")):
        listed[path] += len(objects)
        dated[path] += len(objects) * any(map(time_rank, objects[0]))
    has_time, has_text = item.event.get("at") is not None, bool(item.event.get("text"))
    most = max(dated.values(), default=0)
    if not alone:
        return +dated if not has_time and not has_text else Counter()
    if most >= (_DATED_PARTS if has_time and has_text else 2):
        return +dated
    return listed if not has_time and max(listed.values(), default=0) > 1 else Counter()
