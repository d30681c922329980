"""Mem0's memories, as `get_all` or an export gives them."""

from collections.abc import Iterator
from typing import Any

from onceward.core.results import Note
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.parsers.text import Record
from onceward.formats.products.fields import Fields

# These have a place in the event, or are drawn from the others. Any other key goes in `data`.
_PLACED = ("id", "memory", "user_id", "agent_id", "run_id", "role", "categories", "metadata", "created_at")
_DERIVED = ("hash", "score", "structured_attributes")


def is_mem0(value: Any) -> bool:
    if _is_page(value):
        return any(map(_is_memory, value["results"][:1]))
    return _is_memory(value)


def _is_page(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("results"), list) and "memory" not in value


def _is_memory(value: Any) -> bool:
    # A log of measurements may have a `memory` too.
    return (
        isinstance(value, dict)
        and isinstance(value.get("memory"), str)
        and ("id" in value or "user_id" in value)
        and (len(value) == 2 or not value.keys().isdisjoint(("created_at", "metadata", "user_id", "hash")))
    )


def read_mem0(reading: Reading) -> Iterator[Item]:
    for record in _memories(reading):
        memory = Fields(record, record.value, "a Mem0 memory")
        memory.require("memory")
        if not memory.text("memory").strip():
            reading.remarks.skip("empty", record.line)
            continue
        at, revised = memory.time("created_at", reading), memory.time("updated_at", reading)
        if at is None:
            reading.remarks.note("undated", record.line)
        event = {
            "id": memory.name("id") or reading.ids.of(record.value),
            "at": at,
            "kind": "memory",
            "text": memory.text("memory"),
            "actor": memory.name("agent_id") or memory.name("actor_id") or None,
            "role": memory.text("role") or None,
            "thread": memory.name("run_id") or None,
            "tags": memory.items("categories"),
            "data": _data(memory) | ({"updated_at": revised.isoformat()} if revised else {}),
        }
        reading.remarks.note("expiring", record.line, bool(memory.raw.get("expiration_date")))
        event = repaired(event, record.line, reading.remarks)
        yield Item(record.line, event, user=memory.name("user_id") or None, revised=revised)


def _data(memory: Fields) -> dict[str, Any]:
    metadata = memory.object("metadata").raw
    rest = {
        f"mem0_{key}" if key in metadata else key: value
        for key, value in memory.raw.items()
        if value is not None and key not in (*_PLACED, *_DERIVED, "updated_at")
    }
    return {**metadata, **rest}


def _memories(reading: Reading) -> Iterator[Record]:
    """Yields the memories of one or more pages, with a note if Mem0 said that it has more."""
    count, page = 0, reading.beside_records
    for record in reading.json_values():
        values = [record.value]
        if _is_page(record.value):
            page, values = record.value, record.value["results"]
            reading.remarks.skip("other-key", record.line, sum(map(bool, page.values())) - bool(values))
        count += len(values)
        yield from (record._replace(value=value) for value in values)
    total = page.get("count")
    if total > count if type(total) is int else page.get("next"):
        share = f"{count:,} of {total:,}" if type(total) is int else f"only the first {count:,}"
        partial = f"{reading.file.name} holds {share} memories: `get_all` gives a page at a time; import each"
        reading.notes.append(Note("partial-export", partial))
