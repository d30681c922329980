"""The timeline's endpoint: the newest events, a histogram and the commonest values, from one snapshot."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Unpack

import orjson

from onceward.core.conditions import DATA_PREFIX, Condition
from onceward.core.errors import InvalidInput
from onceward.core.events import FACT_KIND, Event
from onceward.core.filters import Filter
from onceward.core.keywords import FilterKeys
from onceward.core.messages import without_original
from onceward.core.pages import Page
from onceward.core.values import Scalar, is_number, quoted
from onceward.ledger.coverage import caveats_for
from onceward.ledger.paging import page_of_events
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.sources import sources_of
from onceward.query.distributions import Facet, Span, facet, histogram
from onceward.query.schema import Schema
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import Cursor, Json, Limit

endpoint = Endpoints("inspector")
NAMES = ("kind", "subject", "tags", "actor", "role", "thread")
# An address tests a column under its name, with one of these before it.
TESTS = {"": "is", "not.": "is not", "min.": "is at least", "max.": "is at most"}
_OPERATORS = {"not.": "ne", "min.": "gte", "max.": "lte"}
_TESTED = re.compile(rf"((?:not|min|max)\.)?({'|'.join(NAMES)}|data\..+)", re.DOTALL)
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_CHANGES = Filter((Condition("kind", "eq", FACT_KIND),))
_MOST_FIELDS, _MOST_FIELDS_COUNTED = 500, 8
_SORTING_ROLES = ("category", "status", "unit", "list")


@dataclass(frozen=True, slots=True)
class Timeline:
    """A page of events, with a histogram and the commonest values.

    `skipped` newer matches come before this page. `changes` of state match too, if their kind is named.

    `columns` are all that can be tested. `keys` head the page's data, if its events are a table's rows, and
    `text_header` their text.
    """

    events: Page[Event]
    skipped: int
    filter: Filter
    changes: int
    unit: str
    spans: tuple[Span, ...]
    columns: tuple[str, ...]
    facets: dict[str, Facet]
    keys: tuple[str, ...]
    text_header: str


def column_test(name: str) -> tuple[str, str] | None:
    """The test and the column that a name in an address stands for, if it is such a name."""
    found = _TESTED.fullmatch(name)
    return (found[1] or "", found[2]) if found else None


@endpoint("POST /timeline", "read")
def timeline(
    call: Call,
    tests: dict[str, str] | None = None,
    filter: Json | None = None,
    limit: Limit = 50,
    cursor: Cursor | None = None,
    **where: Unpack[FilterKeys],
) -> Timeline:
    """List the matching events, newest first. The histogram and the counts of values cover all of them."""
    matching = call.ledger.filter(where) & call.ledger.filter(filter or {})
    with call.ledger.snapshot() as snapshot:
        matching &= Filter(tuple(_conditions(snapshot, tests or {})))
        mask = snapshot.select(matching)
        page, skipped = page_of_events(snapshot, mask, limit, cursor, newest_first=True)
        events = tuple(replace(e := entry.event(), data=without_original(e.data)) for entry in page)
        schema = Schema(snapshot)
        fields = list(islice((p for p in schema.value_paths() if p not in snapshot.renamed), _MOST_FIELDS))
        counted = islice((path for path in fields if _sorts(schema, path)), _MOST_FIELDS_COUNTED)
        return Timeline(
            Page(events, page.total, page.cursor, caveats_for(snapshot, matching).notes),
            skipped,
            matching,
            int(snapshot.select(matching & _CHANGES).sum()),
            *histogram(snapshot, mask),
            (*NAMES, *fields),
            {name: facet(snapshot.column(name), mask) for name in (*NAMES, *counted)},
            *_headers(snapshot, events),
        )


@endpoint("GET /undated", "read", Effect.LOOKUP)
def list_undated(call: Call) -> list[range]:
    """List the seqs of the rows that have no time. Their `at` is only the moment of their import."""
    with call.ledger.read() as tx:
        return [range(each.first_seq, each.last_seq + 1) for each in sources_of(tx) if not each.dated]


def _conditions(snapshot: Snapshot, tests: Mapping[str, str]) -> Iterator[Condition]:
    """Reads the tests in an address.

    That is all text, so `7` is the number, the text or both, as the column has it.
    """
    for name, text in tests.items():
        if not (named := column_test(name)):
            raise InvalidInput(f"{quoted(name)} is no column")
        test, column = named
        readings: list[Scalar] = [text]
        if column.startswith(DATA_PREFIX) and _JSON_SCALAR.fullmatch(text):
            readings.insert(0, orjson.loads(text))
        if test in ("min.", "max."):
            if not is_number(readings[0]):
                raise InvalidInput(f"a range takes a column of numbers and a number, not {quoted(text[:40])}")
            yield Condition(column, _OPERATORS[test], readings[0])
            continue
        held = [each for each in readings if snapshot.column(column).code(each) is not None] or readings[:1]
        if test:
            yield from (Condition(column, _OPERATORS[test], each) for each in held)
        else:
            yield Condition(column, "in", tuple(held)) if held[1:] else Condition(column, "eq", held[0])


def _sorts(schema: Schema, path: str) -> bool:
    """Whether the field has a few values that repeat, in the whole memory: a filter does not change that."""
    column = schema.snapshot.column(path)
    return 2 <= len(column.values) <= len(column.rows) / 2 and schema.profile(path).role in _SORTING_ROLES


def _headers(snapshot: Snapshot, events: Sequence[Event]) -> tuple[tuple[str, ...], str]:
    """Returns the headers, if the events are a table's rows: an import says so, or they are only data."""
    sources = [
        next((each for each in snapshot.sources if each.first_seq <= event.seq <= each.last_seq), None)
        for event in events
    ]
    if not all(
        source or (event.data and not event.text) for source, event in zip(sources, events, strict=True)
    ):
        return (), ""
    keys = {key: None for event in sorted(events, key=lambda event: -len(event.data)) for key in event.data}
    headers = {source.text for source in sources if source and source.text}
    return tuple(keys), headers.pop() if len(headers) == 1 else "Text"
