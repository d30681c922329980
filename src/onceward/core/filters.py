"""A filter: which events a read, a statistic or a forgetting applies to."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from onceward.core.conditions import (
    DATA_PREFIX,
    NAME_COLUMNS,
    RANGES,
    Condition,
    Contains,
    admits,
    paths_above,
)
from onceward.core.errors import InvalidInput
from onceward.core.events import FACT_KIND, Event
from onceward.core.items import ItemCell, choices
from onceward.core.keywords import FILTER_KEYS
from onceward.core.times import iso, parse_time
from onceward.core.values import Scalar, check_keys, check_text, check_whole

_OPERATORS = ("eq", "ne", "in", "exists", *RANGES)


class ItemJoin(NamedTuple):
    """Keeps the fields of one item together, where a query names a list of objects more than once.

    With `items.sku` and `items.quantity`, both must be of the same item. `paths` are the paths that are
    named more than once, and `conditions` those beneath them. Several `eq` or `ne` on one field ask about
    different items, so they stay conditions on the whole event.
    """

    paths: frozenset[str]
    conditions: tuple[Condition, ...]

    @classmethod
    def of(cls, conditions: Iterable[Condition], *columns: str) -> "ItemJoin":
        nested = [condition for condition in conditions if condition.column.count(".") > 1]
        if not nested and len(columns) < 2:
            return NO_JOIN
        spelt = Counter(condition.column for condition in nested if condition.op in ("eq", "ne"))
        nested = [condition for condition in nested if spelt[condition.column] < 2]
        named = (*(condition.column for condition in nested), *columns)
        uses = Counter(path for column in named for path in paths_above(column))
        paths = frozenset(path for path, count in uses.items() if count > 1)
        return cls(paths, tuple(c for c in nested if not paths.isdisjoint(paths_above(c.column))))

    def rest_of(self, where: "Filter") -> "Filter":
        """The part of the filter that is about the whole event."""
        if not self.conditions:
            return where
        joined = set(map(id, self.conditions))  # 1 and True are equal in Python, and not in JSON
        return replace(where, conditions=tuple(c for c in where.conditions if id(c) not in joined))

    def passing(self, data: Mapping[str, Any]) -> Iterator[list[ItemCell]]:
        """The cells of each choice of items that meets the conditions."""
        for chosen in choices(data, self.paths):
            if all(condition.holds_among(cell[:2] for cell in chosen) for condition in self.conditions):
                yield chosen

    def holds(self, data: Mapping[str, Any]) -> bool:
        return not self.conditions or next(self.passing(data), None) is not None


NO_JOIN = ItemJoin(frozenset(), ())


@dataclass(frozen=True, slots=True)
class Filter:
    """Checked filter keywords. Every part must hold."""

    conditions: tuple[Condition, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    after_seq: int | None = None
    contains: tuple[Contains, ...] = ()

    @classmethod
    def parse(cls, keys: Mapping[str, Any], zone: tzinfo = UTC) -> "Filter":
        """Checks filter keywords. Times without an offset are in `zone`; None leaves a key out."""
        if not isinstance(keys, Mapping):
            raise InvalidInput(f"a filter must be a mapping, not {type(keys).__name__}")
        check_keys(keys, FILTER_KEYS, "a filter")
        given = {key: value for key, value in keys.items() if value is not None}
        since, until = (parse_time(given[k], zone, k) if k in given else None for k in ("since", "until"))
        if since and until and since > until:
            raise InvalidInput(f"since ({iso(since)}) is later than until ({iso(until)})")
        return cls(
            tuple(_conditions(given)),
            since,
            until,
            check_whole(given["after_seq"], "after_seq") if "after_seq" in given else None,
            tuple(_texts(given["contains"])) if "contains" in given else (),
        )

    def __bool__(self) -> bool:
        return self is not EVERYTHING and self != EVERYTHING

    def __and__(self, other: "Filter") -> "Filter":
        def tightest(pick: Callable[..., Any], *bounds: Any) -> Any:
            return pick((bound for bound in bounds if bound is not None), default=None)

        until = tightest(min, self.until, other.until)
        since = tightest(max, self.since, other.since)
        return Filter(
            # By repr, since 1 and True are equal in Python and not in JSON.
            tuple({repr(c): c for c in self.conditions + other.conditions}.values()),
            tightest(min, since, until) if since else None,
            until,
            tightest(max, self.after_seq, other.after_seq),
            tuple(dict.fromkeys(self.contains + other.contains)),
        )

    @property
    def asks_for_facts(self) -> bool:
        """Changes made through `state` are seen only by a filter that names their kind."""
        return any(c.column == "kind" and c.op != "ne" and FACT_KIND in c.named for c in self.conditions)

    def admits_subject(self, subject: str) -> bool:
        """Whether its conditions on the subject, which alone bound the facts, let this one through."""
        return all(admits(test, subject) for test in self.conditions if test.column == "subject")

    def matches(self, event: Event) -> bool:
        """Tells whether an `event` passes."""
        return (event.kind != FACT_KIND or self.asks_for_facts) and meets_every_part(event, self)

    def to_dict(self) -> dict[str, Any]:
        """The keywords that `parse` turns back into this filter."""
        keys: dict[str, Any] = {}
        for column in dict.fromkeys(condition.column for condition in self.conditions):
            tests = [condition for condition in self.conditions if condition.column == column]
            holder = keys.setdefault("data", {}) if column.startswith(DATA_PREFIX) else keys
            holder[column.removeprefix(DATA_PREFIX)] = _keyword_for(tests)
        if self.contains:
            texts = [part.text if part.mode == "any" else {part.mode: part.text} for part in self.contains]
            keys["contains"] = texts[0] if len(texts) == 1 else {"all": texts}
        bounds = {"since": self.since and iso(self.since), "until": self.until and iso(self.until)}
        bounds_and_seq = {**bounds, "after_seq": self.after_seq}
        return keys | {key: value for key, value in bounds_and_seq.items() if value is not None}

    def __str__(self) -> str:
        parts = [str(part) for part in (*self.conditions, *self.contains)]
        if self.since:
            parts.append(f"from {iso(self.since)}")
        if self.until:
            parts.append(f"before {iso(self.until)}")
        if self.after_seq is not None:
            parts.append(f"seq > {self.after_seq}")
        return ", ".join(parts) or "any event"


EVERYTHING = Filter()


def _conditions(given: Mapping[str, Any]) -> Iterator[Condition]:
    for column in NAME_COLUMNS:
        if column in given:
            yield from _tests(column, given[column])
    if "tags" in given:
        tags = given["tags"]
        all_of = isinstance(tags, list | tuple | set | frozenset)
        yield from _tests("tags", {"all": list(tags)} if all_of else tags)
    data = given.get("data", {})
    if not isinstance(data, Mapping):
        raise InvalidInput(f"a filter's data must map dotted paths to values, not be a {type(data).__name__}")
    for path, test in data.items():
        column = DATA_PREFIX + check_text(path, "a data path")
        yield from _tests(column, {"exists": False} if test is None else test)


def _tests(column: str, test: Any) -> Iterator[Condition]:
    if not isinstance(test, Mapping):
        yield Condition(column, "eq", _scalar(column, test))
        return
    if not test:
        raise InvalidInput(f"the test on {column} is empty")
    check_keys(test, (*_OPERATORS, "all"), f"the test on {column} (write a nested field as a dotted path)")
    for op, value in test.items():
        if op in ("all", "in") and not isinstance(value, list | tuple | set | frozenset):
            raise InvalidInput(f"{op!r} on {column} takes a list")
        if op == "all":
            for inner in value:
                yield from _tests(column, inner)
        elif op == "in":
            yield Condition(column, op, tuple(_scalar(column, item) for item in value))
        elif isinstance(value, bool) != (op == "exists") and op not in ("eq", "ne"):
            wanted = "true or false" if op == "exists" else "a number or text"
            raise InvalidInput(f"{op!r} on {column} takes {wanted}")
        else:
            yield Condition(column, op, value if op == "exists" else _scalar(column, value))


def _scalar(column: str, value: Any) -> Scalar:
    if isinstance(value, list | tuple | set):
        raise InvalidInput(f"{column} takes one value; for any of several, write {{'in': [...]}}")
    if isinstance(value, str) or not column.startswith(DATA_PREFIX):
        return check_text(value, column)
    if isinstance(value, int | float) and abs(value) < 2**1023 and math.isfinite(value):
        return value
    raise InvalidInput(f"{column} must be compared with text, a finite number or a boolean, not {value!r}")


def _texts(test: Any) -> Iterator[Contains]:
    if isinstance(test, Mapping):
        check_keys(test, ("word", "cased", "all"), "contains")
    for mode, value in test.items() if isinstance(test, Mapping) else [("any", test)]:
        if mode == "all" and isinstance(value, list | tuple):
            for inner in value:
                yield from _texts(inner)
        elif check_text(value, "contains") and mode != "all":
            yield Contains(value, mode)
        else:
            raise InvalidInput("contains takes text that is not empty, or {'all': [...]} of such")


def _keyword_for(tests: list[Condition]) -> Any:
    if tests[0].column == "tags" and all(test.op == "eq" for test in tests):
        return [test.value for test in tests]
    if len(tests) == 1 and tests[0].op == "eq":
        return tests[0].value
    written = [{test.op: list(test.value) if test.op == "in" else test.value} for test in tests]
    merged = {op: value for test in written for op, value in test.items()}
    return merged if len(merged) == len(written) else {"all": written}


def meets_every_part(event: Event, where: Filter) -> bool:
    """As `Filter.matches`, but an event of kind `fact` can pass a filter that does not name that kind."""
    join = ItemJoin.of(where.conditions)
    return (
        (where.since is None or event.at >= where.since)
        and (where.until is None or event.at < where.until)
        and (where.after_seq is None or event.seq > where.after_seq)
        and all(condition.holds(event) for condition in join.rest_of(where).conditions)
        and join.holds(event.data)
        and all(part.finder()(event.text) for part in where.contains)
    )
