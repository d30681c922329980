"""The knowledge graph of the reference MCP memory server. It has no ids and no times."""

from collections.abc import Iterator
from typing import Any

from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.parsers.text import Record
from onceward.formats.products.fields import Fields

# The server's `read_graph` gives its lines in two lists.
_GRAPH = {"entities": "entity", "relations": "relation"}


def is_mcp(value: Any) -> bool:
    return isinstance(value, dict) and (
        (value.get("type") == "entity" and "entityType" in value)
        or (value.get("type") == "relation" and "relationType" in value)
        or value.keys() == _GRAPH.keys()
    )


def read_mcp(reading: Reading) -> Iterator[Item]:
    for record in reading.json_values():
        for event in _events(record):
            reading.remarks.note("undated", record.line)
            event["id"] = content_hash([event["kind"], event["subject"], event["text"]])
            yield Item(record.line, repaired(event, record.line, reading.remarks))


def _named(node: Fields, key: str) -> str:
    if not (name := node.name(key)):
        raise node.record.error(f"this {node.text('type')} has no {key!r}")
    return name


def _events(record: Record) -> Iterator[dict[str, Any]]:
    node = Fields(record, record.value, "an entity or relation")
    if node.raw.keys() == _GRAPH.keys():
        for key, type in _GRAPH.items():
            for member in node.objects(key):
                yield from _events(record._replace(value={**member.raw, "type": type}))
    elif node.text("type") == "entity":
        name, sort = _named(node, "name"), node.text("entityType")
        about = {"subject": name, "data": {"entity_type": sort}}
        yield {"kind": "entity", "text": f"{name} ({sort})"} | about
        # One event each, so that a newer file adds only what is new. The name makes each stand alone.
        for observation in node.items("observations"):
            yield {"kind": "observation", "text": f"{name}: {observation}"} | about
    elif node.text("type") == "relation":
        origin, relation, target = _named(node, "from"), node.text("relationType"), _named(node, "to")
        text = f"{origin} {relation.replace('_', ' ')} {target}"
        yield {
            "kind": "relation",
            "subject": origin,
            "text": text,
            "data": {"relation": relation, "to": target},
        }
    else:
        raise record.error(f"type must be 'entity' or 'relation', not {node.text('type')[:40]!r}")
