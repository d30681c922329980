"""The `fact` key of an event, and the basis that a decision rests on."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.times import iso, parse_time
from onceward.core.values import canonical_json, check_keys, check_name, check_text, check_whole

FACT_KEYS = (
    "field",
    "value",
    "committed",
    "by",
    "expect",
    "valid_until",
    "evidence",
    "basis",
    "reason",
    "retracted",
    "proposal",
    "restored",
    "change",
)
CHANGES = ("set", "add", "remove", "retract")
_PLAIN_KEYS = frozenset(("field", "value", "committed"))
_CLOSED = ("accepted", "rejected", "replaced")


@dataclass(frozen=True, slots=True)
class Basis:
    """One fact version that something rests on. Version 0 means that none was in force."""

    subject: str
    field: str
    version: int

    def to_dict(self) -> dict[str, Any]:
        """Returns its three fields as a mapping."""
        return {"subject": self.subject, "field": self.field, "version": self.version}

    def __str__(self) -> str:
        return f"{self.field!r} of {self.subject!r} at version {self.version}"


def parse_basis(given: object, what: str = "basis") -> tuple[Basis, ...]:
    """Takes facts, (subject, field, version) triples, or mappings with those three keys."""
    return tuple(dict.fromkeys(_basis_entry(item, what) for item in _items(given, what, "facts")))


def _basis_entry(item: Any, what: str) -> Basis:
    names = ("subject", "field", "version")
    if isinstance(item, Mapping):
        parts = [item.get(name) for name in names]
    elif isinstance(item, list | tuple) and len(item) == len(names):
        parts = list(item)
    elif all(hasattr(item, name) for name in names):
        parts = [getattr(item, name) for name in names]
    else:
        raise InvalidInput(
            f"{what} holds {'None' if item is None else f'a {type(item).__name__}'}, not a fact; "
            "give a Fact, or (subject, field, version) with version 0 for a fact that is not in force"
        )
    return Basis(
        check_name(parts[0], f"a subject in {what}"),
        check_name(parts[1], f"a field in {what}"),
        check_whole(parts[2], f"a version in {what}"),
    )


def fact_key(subject: str, field: str) -> str:
    """Names a fact without holding its subject or field, so that it may outlive forgetting."""
    return hashlib.blake2b(f"{subject}\0{field}".encode(), digest_size=16).hexdigest()


def decides(fact: object) -> bool:
    """Whether an event's `fact` changes or decides anything. Only no fact, or a plain proposal, does not."""
    if fact is None:
        return False
    if not isinstance(fact, Mapping) or fact.get("committed") is not False:
        return True
    return any(fact.get(key) is not None for key in ("proposal", "restored"))


def change_of(fact: Mapping[str, Any]) -> str:
    """Which of `CHANGES` a stored `fact` makes or proposes."""
    return "retract" if "retracted" in fact else str(fact.get("change", "set"))


def change_keys(change: object, value: Any) -> dict[str, Any]:
    """The keys of a `fact` that make one of `CHANGES`."""
    if change not in CHANGES:
        raise InvalidInput(f"change must be one of {', '.join(CHANGES)}, not {change!r}")
    kind = {"retracted": True} if change == "retract" else {"change": None if change == "set" else change}
    return {"value": value, **kind}


def same_fact(stored: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """Whether a redelivered `fact` is the stored one. What an export adds is no part of its content."""
    return canonical_json({**stored, "restored": None}) == canonical_json({**given, "restored": None})


def parse_fact(given: object, zone: tzinfo) -> dict[str, Any]:
    """Checks a `fact` and returns it as it is stored. Except for `value`, None counts as left out."""
    if type(given) is not dict and not isinstance(given, Mapping):
        raise InvalidInput(f"fact must be a mapping, not {type(given).__name__}")
    plain = given.keys() == _PLAIN_KEYS
    if not plain:
        check_keys(given, FACT_KEYS, "a fact")
    if given.get("field") is None:
        raise InvalidInput("a fact needs a field")
    if not isinstance(given.get("committed"), bool):
        raise InvalidInput("a fact needs `committed`: true to commit it, or false to propose it")
    fact = {
        "field": check_name(given["field"], "a fact's field"),
        "value": given.get("value"),
        "committed": given["committed"],
    }
    if plain:
        return fact
    fact |= _options(given, zone)
    if _takes_value(fact):
        if "value" not in given:
            raise InvalidInput("a fact needs a value")
    elif fact.pop("value") is not None or "valid_until" in fact:
        raise InvalidInput("a retraction or a rejection takes no value and no valid_until")
    if "change" in fact:
        _check_member(fact)
    return fact


def _check_member(fact: Mapping[str, Any]) -> None:
    if fact.get("value") is None or isinstance(fact["value"], list | tuple | set):
        raise InvalidInput("a member of a set is one value, not null or a list; add or remove each by itself")
    if "valid_until" in fact or "basis" in fact:
        raise InvalidInput(
            "a member of a set takes no valid_until and no basis; it holds until it is removed"
        )


def _takes_value(fact: Mapping[str, Any]) -> bool:
    retracts, forgotten = "retracted" in fact, "key" in fact.get("restored", ())
    if forgotten and (not fact["committed"] or "proposal" in fact):
        raise InvalidInput("a forgotten version must be committed, and cannot decide a proposal")
    rejects = "proposal" in fact and not fact["committed"]
    if rejects and not fact.get("reason", "").strip():
        raise InvalidInput("a rejection needs a reason")
    return not (retracts or rejects or forgotten)


def _options(given: Mapping[str, Any], zone: tzinfo) -> dict[str, Any]:
    parsers: dict[str, Callable[[Any, str], Any]] = {
        "by": check_name,
        "expect": check_whole,
        "valid_until": lambda value, what: _instant(value, zone, what),
        "evidence": _evidence,
        "basis": lambda value, what: [entry.to_dict() for entry in parse_basis(value, what)],
        "reason": check_text,
        "retracted": _flag,
        "proposal": check_name,
        "restored": _restored,
        "change": _member_change,
    }
    options = {key: parse(given[key], key) for key, parse in parsers.items() if given.get(key) is not None}
    return {key: value for key, value in options.items() if value != [] and value is not False}


def _instant(value: object, zone: tzinfo, what: str) -> str:
    return iso(parse_time(value, zone, what).astimezone(UTC))


def _member_change(value: object, what: str) -> object:
    if value not in ("add", "remove"):
        raise InvalidInput(f"a fact's {what} must be 'add' or 'remove', not {value!r}")
    return value


def _flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{what} must be true or false, not {value!r}")
    return value


def _items(given: object, what: str, noun: str) -> Iterable[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput(f"{what} must be a list of {noun}, not {type(given).__name__}")
    return given


def _evidence(given: object, what: str) -> list[str]:
    ids = (getattr(item, "id", item) for item in _items(given, what, "events or their ids"))
    return list(dict.fromkeys(check_name(event_id, f"an id in {what}") for event_id in ids))


def _restored(given: object, what: str) -> dict[str, Any]:
    """What an export adds where a line's effect depended on the time, or on something since forgotten."""
    if not isinstance(given, Mapping):
        raise InvalidInput(f"{what} must be a mapping, not {type(given).__name__}")
    check_keys(given, ("effective", "against", "status", "key", "version", "moved", "ended"), what)
    restored = dict(given)
    if "effective" in given:
        restored["effective"] = _instant(given["effective"], UTC, f"{what}.effective")
    if "against" in given:
        check_whole(given["against"], f"{what}.against")
    if "status" in given and given["status"] not in _CLOSED:
        raise InvalidInput(f"{what}.status must be one of {', '.join(_CLOSED)}")
    if "key" in given:
        if not isinstance(given["key"], str) or not re.fullmatch("[0-9a-f]{32}", given["key"]):
            raise InvalidInput(f"{what}.key must be 32 hexadecimal digits")
        check_whole(given.get("version"), f"{what}.version", least=1)
    for pair in _items(given.get("ended", ()), f"{what}.ended", "pairs of numbers"):
        for number in _items(pair, f"an item of {what}.ended", "numbers"):
            check_whole(number, f"a number in {what}.ended")
    _flag(given.get("moved", False), f"{what}.moved")
    return restored
