"""The knowledge graph of the reference MCP memory server. It has no ids and no times."""

from collections.abc import Iterator
from typing import Any

from onceward.formats.exports.fields import Fields
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.reading.text import Record


def is_mcp(value: Any) -> bool:
    return isinstance(value, dict) and (
        (value.get("type") == "entity" and "entityType" in value)
        or (value.get("type") == "relation" and "relationType" in value)
    )


def read_mcp(reading: Reading) -> Iterator[Item]:
    for record in reading.json_values():
        for event in _events(record):
            reading.remarks.note("undated", record.line)
            event["id"] = content_hash([event["kind"], event["subject"], event["text"]])
            yield Item(record.line, repaired(event, record.line, reading.remarks))


def _events(record: Record) -> Iterator[dict[str, Any]]:
    node = Fields(record, record.value, "an entity or relation")
    if node.text("type") == "entity":
        name, sort = node.name("name"), node.text("entityType")
        about = {"subject": name, "data": {"entity_type": sort}}
        yield {"kind": "entity", "text": f"{name} ({sort})"} | about
        # One event each, so that a newer file adds only what is new. The name makes each stand alone.
        for observation in node.items("observations"):
            yield {"kind": "observation", "text": f"{name}: {observation}"} | about
    elif node.text("type") == "relation":
        node.require("to")
        origin, relation, target = node.name("from"), node.text("relationType"), node.name("to")
        text = f"{origin} {relation.replace('_', ' ')} {target}"
        yield {
            "kind": "relation",
            "subject": origin,
            "text": text,
            "data": {"relation": relation, "to": target},
        }
    else:
        raise record.error(f"type must be 'entity' or 'relation', not {node.text('type')[:40]!r}")
