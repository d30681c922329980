import pytest

from onceward import InvalidInput, Query
from onceward.core.filters import Filter

EVENTS = [
    {
        "id": "a",
        "text": "Disk ERROR",
        "kind": "alert",
        "tags": ["red", "hot"],
        "data": {"bar": 9.5, "ok": True},
    },
    {"id": "b", "text": "no errors, 5%", "kind": "alert", "tags": ["red"], "data": {"bar": 9, "ok": 1}},
    {
        "id": "c",
        "text": "fine",
        "actor": "ana",
        "data": {"site": {"rows": [{"n": 1}, {"n": 4}]}, "bar": None},
    },
    {"id": "d", "text": "Straße", "at": "2026-01-01", "data": {"big": 2**53 + 1, "kind": "inner"}},
]


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ({"tags": ["red", "hot"]}, "a"),
        ({"tags": {"in": ["hot", "red"]}}, "ab"),
        ({"tags": {"ne": "hot"}}, "bcd"),
        ({"kind": {"in": []}}, ""),
        ({"actor": {"exists": False}}, "abd"),
        ({"data": {"bar": {"gt": 9}}}, "a"),
        ({"data": {"bar": {"gte": 9, "lt": 9.5}}}, "b"),
        ({"data": {"bar": 9.0}}, "b"),
        ({"data": {"bar": None}}, "cd"),
        ({"data": {"ok": True}}, "a"),
        ({"data": {"ok": 1}}, "b"),
        ({"data": {"site.rows.n": 4}}, "c"),
        ({"data": {"site": {"exists": True}}}, "c"),
        ({"data": {"big": {"gt": 2**53}}}, "d"),
        ({"data": {"kind": "inner"}}, "d"),
        ({"contains": "error"}, "ab"),
        ({"contains": {"word": "error"}}, "a"),
        ({"contains": {"cased": "error"}}, "b"),
        ({"contains": "%"}, "b"),
        ({"contains": "STRASSE"}, "d"),
        ({"since": "2026-01-01", "until": "2026-01-02"}, "d"),
        ({"until": "2026-01-01"}, ""),
        ({"after_seq": 2}, "cd"),
    ],
)
def test_a_filter_selects_alike_on_the_catalog_on_single_events_and_after_json(memory, keys, ids):
    memory.extend(EVENTS)
    where = Filter.parse(keys)

    assert "".join(sorted(event.id for event in memory.events(**keys))) == ids
    assert "".join(sorted(event.id for event in memory.events() if where.matches(event))) == ids
    assert Filter.parse(where.to_dict()) == where


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"tag": "red"}, "did you mean 'tags'"),
        ({"kind": ["a", "b"]}, "for any of several"),
        ({"kind": 3}, "must be text"),
        ({"data": {"a": {"b": 1}}}, "dotted path"),
        ({"data": {"a": {"gt": True}}}, "a number or text"),
        ({"data": {"a": float("nan")}}, "finite"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "later than"),
        ({"contains": ""}, "not empty"),
    ],
)
def test_a_malformed_filter_is_refused(keys, cause):
    with pytest.raises(InvalidInput, match=cause):
        Filter.parse(keys)


def test_a_query_survives_json_and_reads_as_a_rule():
    given = {"op": "before", "filter": {"data": {"Level": "FATAL"}}, "n": 3}
    query = Query.parse(given)

    assert query.to_dict() == given
    assert str(query) == 'the event just before the 3rd event with Level = "FATAL"'


@pytest.mark.parametrize(
    "given", [{}, {"op": "sum"}, {"op": "count", "n": 1}, {"op": "nth", "n": 0}, {"op": []}]
)
def test_a_query_with_missing_or_stray_keys_is_refused(given):
    with pytest.raises(InvalidInput):
        Query.parse(given)
