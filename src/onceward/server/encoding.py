"""Results as JSON, and the JSON Schema of a result's type."""

import dataclasses
import enum
import inspect
import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import orjson

from onceward.core.results import to_plain

Schema = dict[str, Any]
_OPTIONS = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
_SIMPLE: dict[Any, Schema] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    NoneType: {"type": "null"},
    datetime: {"type": "string", "format": "date-time"},
    timedelta: {"type": "number", "description": "seconds"},
}


def encode(result: Any) -> bytes:
    """The JSON of `to_plain(result)`. orjson walks the value itself, which is several times faster."""
    try:
        return orjson.dumps(result, _one_level, _OPTIONS)
    except orjson.JSONEncodeError:
        return json.dumps(to_plain(result)).encode()  # a sum past 64 bits, or a key that is not text


def _one_level(value: Any) -> Any:
    names = _shown_fields(value.__class__)
    return {name: getattr(value, name) for name in names} if names else to_plain(value)


@cache
def _shown_fields(kind: Any) -> tuple[str, ...]:
    if not dataclasses.is_dataclass(kind) or hasattr(kind, "to_dict"):
        return ()
    return tuple(field.name for field in dataclasses.fields(kind) if not field.name.startswith("_"))


class Schemas:
    """Describes what `to_plain` makes of a type. Each dataclass is described once, in `named`."""

    def __init__(self, prefix: str) -> None:
        self.named: dict[str, Schema] = {}
        self._prefix = prefix
        self._names: dict[Any, str] = {}

    def of(self, kind: Any, item: Any = Any) -> Schema:
        """Returns a type's JSON Schema.

        `item` is what the type variable of a generic dataclass stands for.
        """
        origin, arguments = get_origin(kind) or kind, get_args(kind)
        if isinstance(kind, TypeVar):
            return self.of(item)
        if kind in _SIMPLE:
            return dict(_SIMPLE[kind])
        if origin in (Union, UnionType):
            return {"anyOf": [self.of(option, item) for option in arguments]}
        if origin is Literal:
            return {"enum": list(arguments)}
        if not isinstance(origin, type) or hasattr(origin, "to_dict"):
            return {}
        if issubclass(origin, enum.Enum):
            return {"enum": [member.value for member in origin]}
        if dataclasses.is_dataclass(origin):
            return {"$ref": self._prefix + self._described(kind)}
        if issubclass(origin, Mapping):
            return {
                "type": "object",
                "additionalProperties": self.of(arguments[1], item) if arguments else {},
            }
        if issubclass(origin, Sequence | frozenset):
            uniform = len(set(arguments) - {...}) == 1
            return {"type": "array", "items": self.of(arguments[0], item) if uniform else {}}
        return {}

    def _described(self, kind: Any) -> str:
        if kind in self._names:
            return self._names[kind]
        origin, arguments = get_origin(kind) or kind, get_args(kind)
        name = "".join(each.__name__[0].upper() + each.__name__[1:] for each in (*arguments, origin))
        if name in self._names.values():
            name = origin.__module__.split(".")[-2].title() + name
        self._names[kind] = name
        hints = get_type_hints(origin)
        fields = list(_shown_fields(origin))
        properties = {field: self.of(hints[field], *arguments) for field in fields}
        self.named[name] = {"type": "object", "properties": properties, "required": fields}
        # A dataclass without a docstring is given its signature as one.
        if not (description := inspect.getdoc(origin) or "").startswith(f"{origin.__name__}("):
            self.named[name]["description"] = description
        return name
