"""A typed query, its SQL and a brute-force oracle give one answer. ONCEWARD_TEST_SEEDS adds seeds."""

import json
import os
import unicodedata
from datetime import UTC, datetime

import pytest

import onceward
from onceward.core.events import Event
from tests.query.histories import NUMBERS, History
from tests.query.oracle import BUCKETS

SEEDS = range(int(os.environ.get("ONCEWARD_TEST_SEEDS", "2")))


def plain(value):
    """Sets aside the zone of a time, the form of an accent and the last bits of a float."""
    if isinstance(value, dict):
        return [(plain(key), plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, datetime):
        return value.astimezone(UTC)
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    return str(value) if value is None or isinstance(value, bool) else float(f"{value:.11g}")


def as_text(value):
    """How SQL holds the values of a column that has several types."""
    return value if value is None or isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def check_sql(memory, query, result):
    rows, expected = memory.sql(result.sql), result.value
    got, give = rows.value, query.get("give")
    if "by" in query and give != "count":
        if give is None:
            got, expected = rows.rows, list(expected.items())
        else:
            got = [cell for (cell,) in rows if cell is not None]
            expected = expected if isinstance(expected, list) else [] if expected is None else [expected]
            got, expected = [[label] for label in got], [[label] for label in expected]
        if query["by"] == "odd":
            got, expected = (
                sorted([as_text(label), *rest] for label, *rest in side) for side in (got, expected)
            )
    elif isinstance(expected, dict):
        got, expected = list(got), list(expected)
    elif "value" not in query and (give == "odd" or (query.get("field") == "faults" and give is None)):
        is_history = query["op"] == "history"
        got, expected = (list(map(as_text, side if is_history else [side])) for side in (got, expected))
    assert plain(got) == plain(expected), (query, result.sql)


def check(history, query):
    """Returns whether the query has SQL."""
    is_time = query.get("give") == "at" and "value" in query
    expected = history.oracle.answer(
        query | {"value": datetime.fromisoformat(query["value"])} if is_time else query
    )
    result = history.memory.query(query)
    assert plain(result.value) == plain(expected), query
    if query["op"] in ("count", "sum", "mean") and "by" not in query:
        assert (result.value, type(result.value)) == (expected, type(expected)), query
    if query["op"] not in ("get", "fact", "history", "subjects"):
        statistic = history.memory.stats.run(result.query)
        assert isinstance(statistic.value, Event) or plain(statistic.value) == plain(expected), query
    if result.sql is not None:
        check_sql(history.memory, query, result)
    return result.sql is not None


@pytest.mark.parametrize("seed", SEEDS)
def test_a_typed_query_its_sql_and_the_oracle_agree(store, url, clock, seed):
    history = History(store, clock, 2 * seed + url.startswith("postgres"))
    history.append(30)
    for _ in range(12):
        history.change_a_fact()
    without_sql = []
    for _ in range(40):
        history.step()
        without_sql += [query for _ in range(5) if not check(history, query := history.query())]

    # Only a mixed column, or what was known before a version was forgotten, may be beyond SQL.
    assert all("'odd'" in str(query) or "known_at" in query for query in without_sql), without_sql


@pytest.mark.parametrize("seed", SEEDS)
def test_a_filter_confines_a_statement_to_the_events_that_it_matches(store, clock, seed):
    history = History(store, clock, seed)
    history.append(20)
    filters = [history.filter((1, 2)) for _ in range(3)]
    for _ in range(10):
        history.step()
        for where in filters:
            query = {"op": "sql", "sql": "select id, label from events order by seq", "filter": where}
            result = history.memory.query(query)
            assert result.value == [(e["id"], e["data"].get("label")) for e in history.matching(where)], where
        assert "'odd'" in str(where) or history.memory.sql(result.sql).value == result.value


@pytest.mark.parametrize("seed", SEEDS)
def test_declared_statistics_agree_with_the_oracle(store, clock, seed):
    history = History(store, clock, seed)
    history.append(10)
    rng, declared = history.rng, {}
    for number in range(12):
        op, where = ("count", "sum", "mean", "pairs")[number % 4], history.filter()
        if op == "pairs":
            keys = {"then": history.filter((1,)), "within": history.filter((0, 1))}
        else:
            keys = history.maybe(by=rng.choice(BUCKETS)) | (
                {} if op == "count" else {"field": history.name(NUMBERS)}
            )
        history.memory.stats.declare(str(number), op, **keys, **where)
        declared[str(number)] = {"op": op, "filter": where, **keys}
    for _ in range(12):
        rng.choice([history.append, history.append, history.correct, history.forget])()
        for name, query in declared.items():
            assert history.memory.stats.declared(name).value == history.oracle.answer(query), query
    assert history.memory.verify().ok


def test_another_process_reads_the_same_from_stored_indexes(sqlite_url, clock, monkeypatch):
    monkeypatch.setattr("onceward.ledger.catalog.BLOCK_EVENTS", 16)
    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        history = History(store, clock, 0)
        history.append(70)
        history.correct()
        history.memory.count()
    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        history.memory = store.memory(history.memory.name)
        for _ in range(40):
            check(history, history.aggregate())
