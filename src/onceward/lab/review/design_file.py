"""Reads a review file: the objects, what is promised of each, and how each is kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onceward.core.errors import InvalidInput, located_at
from onceward.core.values import check_keys, check_name, check_whole, is_number
from onceward.formats.parsers.documents import read_document
from onceward.formats.parsers.sources import PathLike
from onceward.lab.mechanisms import MECHANISMS, NAMES, Design
from onceward.lab.questions import FAMILIES
from onceward.lab.review.bounds import Classes, attention_cache_bytes
from onceward.lab.review.promises import INVARIANTS, KINDS, NEVER, UPDATES, Read
from onceward.lab.tolerance import Tolerance

GIVEN_SYSTEM = "system"
_OBJECT_KEYS = ("name", "kind", "mechanism", "retention", "invariants", "reads", "updates", "never")
_OWN_SETTINGS = {"slots": "summary", "counter": "state", "buckets": "sketch"}
_CACHE_KEYS = ("layers", "kv_heads", "head_size", "tokens", "bytes")


@dataclass(frozen=True, slots=True)
class TemporalObject:
    name: str
    kind: str
    mechanism: str
    design: Design
    reads: tuple[Read, ...]
    updates: tuple[str, ...]
    never: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class DesignFile:
    objects: tuple[TemporalObject, ...]
    classes: tuple[Classes, ...]
    attention_cache_bytes: int | None

    @classmethod
    def read(cls, path: PathLike) -> "DesignFile":
        document = read_document(path, default="yaml")
        with located_at(str(path)):
            given = _mapping(
                document, ("name", "description", "objects", "classes", "attention_cache"), "a review"
            )
            objects, classes = [], []
            for number, item in enumerate(_list(given, "objects"), 1):
                with located_at(f"object {number}"):
                    objects.append(_object(item))
            for number, item in enumerate(_list(given, "classes"), 1):
                with located_at(f"classes {number}"):
                    case = _mapping(item, ("events", "symbols", "questions"), "a case")
                    classes.append(
                        Classes.count(case.get("events"), case.get("symbols", 2), _names(case, "questions"))
                    )
            cache = _cache(given["attention_cache"]) if "attention_cache" in given else None
            if not objects and not classes and cache is None:
                raise InvalidInput("there is nothing to review; give objects, classes or attention_cache")
            if len({each.name for each in objects}) < len(objects):
                raise InvalidInput("two objects have one name; an object without a name takes its kind's")
        return cls(tuple(objects), tuple(classes), cache)


def _object(item: Any) -> TemporalObject:
    given = _mapping(item, (*_OBJECT_KEYS, *_OWN_SETTINGS, "description"), "an object")
    kind = _one_of(given.get("kind"), KINDS, "kind")
    mechanism = _one_of(given.get("mechanism"), (*NAMES, GIVEN_SYSTEM), "mechanism")
    reads = tuple(map(_read, _list(given, "reads")))
    updates = tuple(_one_of(name, UPDATES, "an update") for name in _names(given, "updates"))
    never = tuple(_one_of(name, NEVER, "never") for name in _names(given, "never"))
    if not reads and (updates or not never):
        raise InvalidInput(f"it promises no reads; list some of {', '.join(FAMILIES)}")
    name = check_name(given.get("name", kind), "name")
    return TemporalObject(name, kind, mechanism, _design(mechanism, given), reads, updates, never)


def _design(mechanism: str, given: Mapping[str, Any]) -> Design:
    settings = {key: given[key] for key in _OWN_SETTINGS if key in given}
    for key in settings:
        if mechanism != _OWN_SETTINGS[key]:
            raise InvalidInput(
                f"{key} is a setting of the mechanism {_OWN_SETTINGS[key]}, not of {mechanism}"
            )
    if not isinstance(settings.get("counter", False), bool):
        raise InvalidInput(f"counter must be true or false, not {settings['counter']!r}")
    retention = given.get("retention", "forever")
    if mechanism in ("window", "retrieval"):
        if "retention" in given:
            settings["window" if mechanism == "window" else "k"] = check_whole(
                retention, "retention, in events,", 1
            )
    elif retention != "forever":
        raise InvalidInput(
            f"the retention of {mechanism} is 'forever'; for a log that drops old events, choose window, "
            "with the invariants that the log has"
        )
    invariants = frozenset(_one_of(name, INVARIANTS, "an invariant") for name in _names(given, "invariants"))
    if invariants and mechanism not in MECHANISMS:
        raise InvalidInput(f"{mechanism} is run as it is, so invariants cannot be added to it")
    return Design(**settings, invariants=invariants)


def _read(item: Any) -> Read:
    given = _mapping(
        {"ask": item} if isinstance(item, str) else item, ("ask", "tolerance", "horizon"), "a read"
    )
    family = _one_of(given.get("ask"), FAMILIES, "a read")
    tolerance = Tolerance.parse(given.get("tolerance", 0))
    if tolerance.amount and family not in ("count", "relation"):
        raise InvalidInput(f"only count and relation can have a tolerance, and this read is {family}")
    horizon = check_whole(given["horizon"], "horizon, in events,", 4) if "horizon" in given else None
    return Read(family, tolerance, horizon)


def _cache(item: Any) -> int:
    given = _mapping(item, _CACHE_KEYS, "attention_cache")
    layers, heads, size, tokens = (
        check_whole(given.get(key), f"attention_cache.{key}", 1) for key in _CACHE_KEYS[:4]
    )
    width: Any = given.get("bytes")
    if not (is_number(width) and 0 < width <= 16):
        raise InvalidInput(
            f"attention_cache.bytes is the size of one number, such as 2 or 0.5, not {width!r}"
        )
    return attention_cache_bytes(layers, heads, size, tokens, width)


def _mapping(value: Any, keys: tuple[str, ...], what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{what} must be a mapping, with keys among {', '.join(keys)}")
    check_keys(value, keys, what)
    return value


def _list(given: Mapping[str, Any], key: str) -> list[Any]:
    """Reads a key as a list, for which one item may stand."""
    value = given.get(key)
    return [] if value is None else value if isinstance(value, list) else [value]


def _names(given: Mapping[str, Any], key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check_name(name, f"a name in {key}") for name in _list(given, key)))


def _one_of(value: Any, choices: Mapping[str, Any] | tuple[str, ...], what: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInput(f"{what} must be one of {', '.join(choices)}, not {value!r}")
    return value
