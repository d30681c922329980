"""The typed query: what a question is read as, what the Python API runs and what a model's tools send."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime, tzinfo
from typing import Any

from onceward.core.conditions import column_named
from onceward.core.errors import InvalidInput
from onceward.core.filters import EVERYTHING, Filter
from onceward.core.times import iso, parse_time
from onceward.core.values import check_keys, check_name, check_text, dump_json, quoted

BUCKETS = ("hour", "day", "week", "month", "year")
RATE_UNITS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}

# Each operation's required keys, then its optional ones.
OPERATIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "get": (("id",), ("give", "value")),
    "count": ((), ("filter", "by", "give")),
    "distinct": (("field",), ("filter", "by", "give")),
    "sum": (("field",), ("filter", "by", "give")),
    "min": (("field",), ("filter", "by", "give")),
    "max": (("field",), ("filter", "by", "give")),
    "mean": (("field",), ("filter", "by", "give")),
    "rate": (("per",), ("filter", "by")),
    "none": ((), ("filter",)),
    "only": ((), ("filter", "give", "value")),
    "nth": (("n",), ("filter", "give", "value")),
    "before": ((), ("filter", "n", "id", "within", "give")),
    "after": ((), ("filter", "n", "id", "within", "give")),
    "pairs": (("then",), ("filter", "within")),
    "fact": (("subject", "field"), ("as_of", "known_at", "value", "give")),
    "history": (("subject", "field"), ("value", "give", "n")),
    "subjects": (("field", "value"), ("as_of", "like", "give")),
    "sql": (("sql",), ("filter",)),
}
STATE_OPERATIONS = ("fact", "history", "subjects")
_FILTERS = ("filter", "then", "within")
_TIMES = ("as_of", "known_at")
_GIVEN = {
    "any": "whether there is any",
    "most": "the group with the most",
    "least": "the group with the least",
    "groups": "the groups",
    "count": "their number",
    "at": "its time",
    "since": "when it took effect",
    "by": "who committed it",
}


@dataclass(frozen=True, slots=True, repr=False)
class Query:
    """One question that a mechanism can settle exactly.

    `nth` counts matches in time order from 1, or from the end when `n` is negative; `only` is the one
    match, if there is just one. `before` and `after` give the neighbour of an `id`, of the `n`-th match
    or of the only match. `pairs` counts a `filter` match directly followed by a `then` match. Neighbours
    are taken among the events that match `within`.

    `give` picks a part of the result. Of an event: `at`, `id` or a field, instead of its text. Of groups:
    the one with the `most` or the `least`, all `groups` or their `count`. Of a count: whether there is `any`.
    Of a minimum or maximum: a part of the one event that has it. Of a fact: `since`, `by` or `version`. Of
    subjects: their `count`, or whether there is `any`. `like` keeps the subjects that have that word in
    their name. A `value` asks whether a fact or an event's part has it, or whether a `history` ever had.
    A history can give `since` when it had that value or, with none named, its latest; `n` picks one of
    several spells. `sql` is a statement for `Memory.sql`, which the filter confines.
    """

    op: str
    filter: Filter = EVERYTHING
    field: str | None = None
    by: str | None = None
    per: str | None = None
    n: int | None = None
    id: str | None = None
    then: Filter | None = None
    within: Filter = EVERYTHING
    subject: str | None = None
    value: Any = None
    as_of: datetime | None = None
    known_at: datetime | None = None
    like: str | None = None
    give: str | None = None
    sql: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.op, str) or self.op not in OPERATIONS:
            raise InvalidInput(f"a query's op must be one of {', '.join(OPERATIONS)}, not {self.op!r}")
        required, optional = OPERATIONS[self.op]
        given = self._given()
        check_keys(given, (*required, *optional), f"a {self.op} query")
        if missing := [key for key in required if key not in given]:
            raise InvalidInput(f"a {self.op} query needs {' and '.join(missing)}")
        for key in given.keys() & {"field", "by", "per", "id", "subject", "like", "give"}:
            check_name(given[key], key)
        if self.per is not None and self.per not in RATE_UNITS:
            raise InvalidInput(f"per must be one of {', '.join(RATE_UNITS)}, not {self.per!r}")
        if self.n is not None and (type(self.n) is not int or self.n == 0):
            raise InvalidInput(f"n counts from 1, or from -1 for the last; it cannot be {self.n!r}")
        if self.id is not None and (self.filter or self.n):
            raise InvalidInput("give an id, or a filter and n, but not both")
        if self.value is not None:
            dump_json(self.value, "value")
        if self.sql is not None:
            check_text(self.sql, "sql")

    @classmethod
    def parse(cls, given: Mapping[str, Any], zone: tzinfo = UTC) -> "Query":
        """A query from its JSON form."""
        if not isinstance(given, Mapping):
            raise InvalidInput(f"a query must be a mapping, not {type(given).__name__}")
        check_keys(given, ("op", *_DEFAULTS), "a query")
        keys = {key: value for key, value in given.items() if value is not None}
        keys |= {key: Filter.parse(keys[key], zone) for key in _FILTERS if key in keys}
        keys |= {key: parse_time(keys[key], zone, key) for key in _TIMES if key in keys}
        return cls(keys.pop("op", None), **keys)

    def _given(self) -> dict[str, Any]:
        values = ((name, getattr(self, name), default) for name, default in _DEFAULTS.items())
        return {name: value for name, value, default in values if value is not default and value != default}

    def to_dict(self) -> dict[str, Any]:
        """Returns the mapping that `Memory.query` takes for this query."""
        keys = self._given()
        keys |= {key: keys[key].to_dict() for key in _FILTERS if key in keys}
        keys |= {key: iso(keys[key]) for key in _TIMES if key in keys}
        return {"op": self.op, **keys}

    def __repr__(self) -> str:
        return f"Query({', '.join(f'{key}={value!r}' for key, value in self.to_dict().items())})"

    def __str__(self) -> str:
        """The rule in words, on one line."""
        qualifiers = (
            self.within and f"among {_events('events', self.within)}",
            self.like and f"named like {quoted(self.like)}",
            self.op == "fact" and self.value is not None and f"whether it is {quoted(self.value)}",
            self.op == "history" and self.value is not None and f"looking for {quoted(self.value)}",
            self.op == "history" and self.n and f"the {_ordinal(self.n)} time",
            self.by and f"by {self.by}",
            self.as_of and f"as of {iso(self.as_of)}",
            self.known_at and f"as known at {iso(self.known_at)}",
            self.give and f"giving {_GIVEN.get(self.give, f'its {self.give}')}",
            self.op in ("get", "only", "nth")
            and self.value is not None
            and f"whether that is {quoted(self.value)}",
        )
        return ", ".join([self._wording(), *(str(part) for part in qualifiers if part)])

    def _wording(self) -> str:
        events = _events("events", self.filter)
        match self.op:
            case "get" | "only" | "nth":
                return self._anchor()
            case "before" | "after":
                return f"the event just {self.op} {self._anchor()}"
            case "count":
                return f"count of {events}"
            case "none":
                return f"whether there are no {events}"
            case "distinct":
                return f"number of distinct {self.field} in {events}"
            case "rate":
                return f"rate per {self.per} of {events}"
            case "sql":
                return " ".join((self.sql or "").split()) + (f", over {events}" if self.filter else "")
            case "pairs":
                return f"times that ({self.filter}) came immediately before ({self.then})"
            case "fact":
                return f"committed {self.field} of {quoted(self.subject)}"
            case "history":
                return f"history of {self.field} of {quoted(self.subject)}"
            case "subjects":
                return f"subjects whose committed {self.field} is {quoted(self.value)}"
        return f"{self.op} of {self.field} in {events}"

    def _anchor(self) -> str:
        if self.id is not None:
            return f"the event with id {quoted(self.id)}"
        return _events(f"the {_ordinal(self.n)} event", self.filter)


_DEFAULTS = {field.name: field.default for field in fields(Query)[1:]}


def needs_times(query: Query) -> bool:
    """Whether an event with no time can have no part in the result."""
    return bool(query.filter.since or query.filter.until or query.by in BUCKETS or query.per)


def needs_order(query: Query) -> bool:
    """Whether the result depends on when the events happened."""
    return needs_times(query) or query.op in ("nth", "before", "after", "pairs")


def filters_of(query: Query) -> list[Filter]:
    return [where for where in (query.filter, query.then, query.within) if where]


def columns_of(query: Query) -> tuple[str | None, str | None]:
    """The columns that a statistic's `field` and `by` name. A time bucket is no column."""
    by = None if query.by in BUCKETS else query.by
    return query.field and column_named(query.field), by and column_named(by)


def _events(noun: str, where: Filter) -> str:
    if where.conditions or where.contains:
        return f"{noun} with {where}".replace("with tagged", "tagged", 1)
    return f"{noun} {where}" if where else noun


def _ordinal(n: int | None) -> str:
    if n is None:
        return "only"
    if abs(n) == 1:
        return "first" if n > 0 else "last"
    suffix = "th" if abs(n) % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(abs(n) % 10, "th")
    return f"{abs(n)}{suffix}{' last' if n < 0 else ''}"
