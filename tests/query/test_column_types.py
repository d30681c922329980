"""The type and name that SQL gives each column."""

from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pytest

from onceward import InvalidInput
from onceward.query.quoting import KEYWORDS

PARIS = ZoneInfo("Europe/Paris")


def causes(result):
    return [note.cause for note in result.notes]


CASES = [
    ([1, 2.0, None], "BIGINT", [1, 2, None]),
    ([2**64 - 1, -1], "HUGEINT", [2**64 - 1, -1]),
    ([1e20, 1], "HUGEINT", [10**20, 1]),
    ([0.1, 2], "DECIMAL(18,1)", [0.1, 2]),
    ([1e-7, 123_456_789.5], "DECIMAL(38,7)", [1e-7, 123_456_789.5]),
    ([1 / 3, 1e300], "DOUBLE", [1 / 3, 1e300]),
    ([True, False], "BOOLEAN", [True, False]),
    (["12", "-7", 3], "BIGINT", [12, -7, 3]),
    (["1.50", "2.25"], "DECIMAL(18,2)", [1.5, 2.25]),
    (["123456789012345678.5"], "DECIMAL(38,1)", [Decimal("123456789012345678.5")]),
    ([5, "n/a", "", "NULL"], "BIGINT", [5, None, None, None]),
    (["007", "012"], "VARCHAR", ["007", "012"]),
    (["3.9", "3.10"], "VARCHAR", ["3.9", "3.10"]),
    (["1.2.10", "1.2.11"], "VARCHAR", ["1.2.10", "1.2.11"]),
    (["none", "-"], "VARCHAR", ["none", "-"]),
    ([1, "high", True, 2.0], "VARCHAR", ["1", "high", "true", "2"]),
    (["2026-03-01", "-"], "DATE", [date(2026, 3, 1), None]),
    (["13/02/2026", "01/03/2026"], "DATE", [date(2026, 2, 13), date(2026, 3, 1)]),
    (["01/02/2026", "03/04/2026"], "VARCHAR", ["01/02/2026", "03/04/2026"]),
    (
        ["2026-07-01 09:30", "2026-07-01T09:30:00Z"],
        "TIMESTAMP WITH TIME ZONE",
        [datetime(2026, 7, 1, 9, 30, tzinfo=PARIS), datetime(2026, 7, 1, 9, 30, tzinfo=UTC)],
    ),
    (["2026-03-01", "soon"], "VARCHAR", ["2026-03-01", "soon"]),
    (["Zoe\u0308", "a\x00b", "it's"], "VARCHAR", ["Zoë", "a\x00b", "it's"]),
    ([[1, None], 2, [], None], "BIGINT[]", [[1, None], [2], [], None]),
    (
        [{"a": 1}, {"b": ["x"]}],
        "STRUCT(a BIGINT, b VARCHAR[])",
        [{"a": 1, "b": None}, {"a": None, "b": ["x"]}],
    ),
    ([[{"a": 0.5}], {"a": 1}], "STRUCT(a DECIMAL(18,1))[]", [[{"a": 0.5}], [{"a": 1}]]),
    ([{"a": 1}, 2, None], "JSON", ['{"a":1}', "2", None]),
    ([[[1], [2]]], "JSON", ["[[1],[2]]"]),
    ([{}], "JSON", ["{}"]),
]


@pytest.mark.parametrize(("values", "type", "cells"), CASES)
def test_a_column_takes_the_type_that_loses_nothing(holding, values, type, cells):
    statement = "select typeof(v), v from events order by seq"
    # A few rows and many take different ways into the worker.
    for times in (1, 5):
        memory = holding(*[{"v": value} for value in values] * times, timezone="Europe/Paris")
        assert memory.sql(statement).rows == [(type, cell) for cell in cells] * times


def test_a_column_is_typed_again_as_values_come_and_go(holding):
    memory = holding({"v": 1, "w": 1})

    def column():
        memory.sql("select w from events")
        return memory.sql("select list(v order by seq) from events").value

    assert column() == [1]
    memory.append(data={"v": 0.25})
    assert column() == [1, 0.25]
    odd = memory.append(data={"v": "high"})
    assert column() == ["1", "0.25", "high"]
    memory.append(data={"v": 3}, replaces=odd.id)
    assert column() == [1, 0.25, 3]
    memory.append(data={"v": [4]})
    assert column() == [[1], [0.25], [3], [4]]


def test_decimals_add_up_and_interpolate_without_loss(holding):
    memory = holding({"a": 0.1, "b": 1.25}, {"a": 0.2, "b": 1.26})
    for expression, value in {
        "sum(a)": 0.3,
        "avg(a)": 0.15,
        "median(a)": 0.15,
        "median(b)": 1.255,
        "mad(b)": 0.005,
        "quantile_cont(b, 0.25)": pytest.approx(1.2525),
        "percentile_cont(0.5) within group (order by b)": 1.255,
        "list_median(list(b))": 1.255,
        "list_aggregate(list(b), 'median')": 1.255,
        "median(seq)": 1.5,
        "median(ts) = min(ts)": True,
        "sum(a * b)": 0.377,
    }.items():
        assert memory.sql(f"select {expression} from events").value == value, expression
    rows = memory.sql("select median(b) over () from events where a > ? limit 1", [0])
    assert (rows.columns, rows.value) == (("median(b) OVER ()",), 1.255)


def test_a_product_is_right_or_says_how_to_make_room(holding):
    memory = holding({"small": 999_999.99, "large": 123_456_789_012.34, "n": 2**40})
    assert memory.sql("select small * small from events").value == 999_999_980_000.0001
    assert memory.sql("select large * large from events").value == Decimal("123456789012.34") ** 2
    assert memory.sql("select small * n from events").value == Decimal("999999.99") * 2**40
    with pytest.raises(InvalidInput, match="::double"):
        memory.sql("select small * small * small from events")
    with pytest.raises(InvalidInput, match="Overflow"):
        memory.sql("select n * n from events")


def test_a_mixed_column_is_noted_and_spoils_what_depends_on_order(holding):
    memory = holding({"v": 9}, {"v": 10}, {"v": "high"})
    counted = memory.sql("select count(v) from events")
    assert (counted.value, counted.exact, causes(counted)) == (3, True, ["mixed-types"])
    for statement in ("select max(v) from events", "select sum(try_cast(v as double)) from events"):
        assert not memory.sql(statement).exact
    with pytest.raises(InvalidInput, match="try_cast"):
        memory.sql("select sum(v) from events")


def test_blanks_are_null_with_a_note(holding):
    rows = holding({"v": 4}, {"v": "N/A"}).sql("select avg(v), count(v) from events")
    assert (rows.rows, rows.exact, causes(rows)) == ([(4, 1)], True, ["blank-values"])


def test_every_key_has_a_name_of_its_own(holding):
    keys = ["id", "TS", "data_id", "Fare", "fare", "a.b", 'say "hi"', "it's", "order", "", "é", "É", "x; --"]
    memory = holding({key: number for number, key in enumerate(keys)})
    rows = memory.sql(
        "select * exclude (id, seq, ts, kind, text, actor, role, thread, subject, tags) from events"
    )

    names = (
        "data_id",
        "data_TS",
        "data_id_2",
        "Fare",
        "fare_2",
        "a.b",
        'say "hi"',
        "it's",
        "order",
        "unnamed",
    )
    assert rows.columns == (*names, "é", "É", "x; --")
    assert rows.rows == [tuple(range(len(keys)))]
    for number, key in enumerate(keys):
        result = memory.query({"op": "sum", "field": f"data.{key}"})
        assert result.value == memory.sql(result.sql).value == number


def test_fields_of_a_struct_have_names_of_their_own(holding):
    memory = holding({"o": {"k": 1, "K": 2, "a b": 3, "from": 4, "x.y": 5, "": 6}})
    for number, key in enumerate(("k", "K", "a b", "from", "x.y", ""), 1):
        result = memory.query({"op": "max", "field": f"o.{key}"})
        assert result.value == memory.sql(result.sql).value == number


@pytest.mark.parametrize("step", [1, -1])
def test_a_key_with_a_dot_and_the_object_that_it_spells_are_one_column(holding, step):
    first, second = [{"service.name": "a"}, {"service": {"name": "b", "port": 1}}][::step]
    memory = holding(first)
    memory.sql("select * from events")
    memory.append(data=second)

    assert memory.sql("select service.name from events order by 1").value == ["a", "b"]
    assert memory.count(by="service.name").value == {"a": 1, "b": 1}


def test_a_key_with_a_dot_lies_beneath_a_plain_value_of_its_first_part(holding):
    memory = holding({"service": "a"}, {"service.name": "b"}, {})
    result = memory.query({"op": "count", "filter": {"data": {"service": {"exists": True}}}})
    assert result.value == memory.sql(result.sql).value == 2


def test_an_object_with_very_many_keys_is_json_and_still_answers(holding):
    memory = holding(*({"stock": {f"item/{n}": n}} for n in range(250)))
    result = memory.query({"op": "sum", "field": "stock.item/7"})
    assert result.value == memory.sql(result.sql).value == 7


def test_the_keywords_are_duckdbs_own():
    listed = "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'"
    assert {name for (name,) in duckdb.connect().execute(listed).fetchall()} == KEYWORDS


@pytest.mark.parametrize(
    ("values", "query"),
    [
        (["12", "3"], {"op": "sum", "field": "v"}),
        (["12", "3"], {"op": "count", "filter": {"data": {"v": {"gt": "2"}}}}),
        ([1, "1", "x"], {"op": "distinct", "field": "v"}),
        ([1, "1", "x"], {"op": "count", "filter": {"data": {"v": 1}}}),
        ([1, "n/a"], {"op": "count", "by": "v"}),
        ([1, "n/a"], {"op": "count", "filter": {"data": {"v": {"exists": True}}}}),
        ([[[1]]], {"op": "sum", "field": "v"}),
    ],
)
def test_a_query_has_no_sql_rather_than_sql_with_another_value(holding, values, query):
    assert holding(*({"v": value} for value in values)).query(query).sql is None


@pytest.mark.parametrize(
    ("values", "query"),
    [
        (["12", "3"], {"op": "count", "filter": {"data": {"v": "12"}}}),
        (["12", "3"], {"op": "distinct", "field": "v"}),
        ([1, 2, "n/a"], {"op": "mean", "field": "v"}),
        ([1, 2, "high"], {"op": "sum", "field": "v"}),
        (
            ["2026-03-01 10:00", "2026-03-02 00:00"],
            {"op": "count", "filter": {"data": {"v": {"gte": "2026-03-02"}}}},
        ),
    ],
)
def test_most_queries_on_a_retyped_column_have_sql(holding, values, query):
    memory = holding(*({"v": value} for value in values))
    result = memory.query(query)
    assert memory.sql(result.sql).value == result.value
