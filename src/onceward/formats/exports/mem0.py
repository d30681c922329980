"""Mem0's memories, as `get_all` or an export gives them."""

from collections.abc import Iterator
from typing import Any

from onceward.formats.exports.fields import Fields
from onceward.formats.items import Item, Reading, repaired


def is_mem0(value: Any) -> bool:
    # A log of measurements may have a `memory` too.
    return (
        isinstance(value, dict)
        and isinstance(value.get("memory"), str)
        and ("id" in value or "user_id" in value)
        and (len(value) == 2 or not value.keys().isdisjoint(("created_at", "metadata", "user_id", "hash")))
    )


def read_mem0(reading: Reading) -> Iterator[Item]:
    for record in reading.json_values():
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
            "actor": memory.name("agent_id") or None,
            "thread": memory.name("run_id") or None,
            "tags": memory.items("categories"),
            "data": {
                **memory.object("metadata").raw,
                **({"updated_at": revised.isoformat()} if revised else {}),
            },
        }
        event = repaired(event, record.line, reading.remarks)
        yield Item(record.line, event, user=memory.name("user_id") or None, revised=revised)
