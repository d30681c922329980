"""Records that lie in lists within other JSON records."""

from collections.abc import Iterator
from typing import Any

from onceward.formats.parsers.text import Record

EVERY_KEY = "*"


def records_at(record: Record, path: str) -> Iterator[Record]:
    """The objects at a path such as `chats.messages`, each with the plain values of the objects around it.

    Those are named after the key that leads to them, as in `chats_name`. A `*` stands for every key of an
    object, which is kept in the same way, as in `chats_key`.
    """
    return (record._replace(value=row) for row in _below(record.value, path.split("."), "top", {}))


def _below(value: Any, keys: list[str], name: str, around: dict[str, Any]) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _below(item, keys, name, around)
    elif not keys:
        yield around | value if isinstance(value, dict) else value
    elif isinstance(value, dict) and keys[0] == EVERY_KEY:
        for key, item in value.items():
            yield from _below(item, keys[1:], name, around | {f"{name}_key": key})
    elif isinstance(value, dict) and value.get(keys[0]) is not None:
        plain = {f"{name}_{key}": item for key, item in value.items() if not isinstance(item, dict | list)}
        yield from _below(value[keys[0]], keys[1:], keys[0], around | plain)


def lists_in(value: Any, path: str = "") -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each list of objects within a value, with its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from lists_in(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and (objects := [item for item in value if isinstance(item, dict)]):
        yield path, objects
        for item in objects:
            yield from lists_in(item, path)
