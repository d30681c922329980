import csv
import json

import pytest

import onceward

TRIPS = """time,payment,fare,message
2019-03-01T10:00:00Z,cash,7.1,=HYPERLINK(1)
2019-03-02T10:00:00Z,credit card,9.5,to the \x1b[2Jairport
2019-03-03T10:00:00Z,cash,12.2,home
"""


@pytest.fixture
def on_trips(cli, tmp_path):
    (tmp_path / "trips.csv").write_text(TRIPS)
    return lambda command, *arguments, **options: cli(command, "--from", "trips.csv", *arguments, **options)


def test_one_cell_is_printed_bare_and_nothing_is_kept(on_trips, tmp_path):
    assert on_trips("sql", "select median(fare) from events").stdout == "9.5\n"
    assert [path.name for path in tmp_path.iterdir()] == ["trips.csv"]


def test_rows_are_a_table_that_cannot_steer_a_terminal(on_trips):
    done = on_trips("sql", "-", "--max-rows", 2, input="-- piped\nselect fare, text from events order by ts")
    assert done.stdout.splitlines() == [
        "fare  text",
        "7.1   =HYPERLINK(1)",
        '9.5   "to the \\u001b[2Jairport"',
    ]
    assert "not exact\nnote (cut)" in done.stderr
    assert "\x1b" not in on_trips("sql", "select text from events where fare = 9.5").stdout


def test_csv_guards_text_and_leaves_numbers_as_numbers(on_trips):
    statement = 'select text as "=a", -fare, -12345678901234567890.5, null, [1] from events where fare < 8'
    header, row = csv.reader(on_trips("sql", statement, "--csv").stdout.removeprefix("\ufeff").splitlines())
    assert (header[0], row) == ("'=a", ["'=HYPERLINK(1)", "-7.1", "-12345678901234567890.5", "", "[1]"])


def test_a_store_is_read_with_parameters_a_filter_and_another_moment(cli, sqlite_url):
    with onceward.open(sqlite_url, embedder=None) as store:
        store.memory("default").extend(
            {"kind": kind, "data": {"bar": bar}} for kind in "ab" for bar in (1, 9)
        )
    statement = "select count(*), year(now()) from events where bar > ?"
    shown = json.loads(
        cli("sql", statement, "--param", 5, "--kind", "a", "--now", "2001-02-03", "--json").stdout
    )
    assert (shown["exact"], shown["rows"], shown["value"]) == (True, [[1, 2001]], [[1, 2001]])
    assert (
        cli("sql", "select $a || $b", "--named-param", "a=x=", "--named-param", "b=007").stdout == "x=007\n"
    )


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["sql", "select fares from events"], "did you mean fare"),
        (["sql", "select 1", "--csv", "--json"], "not both"),
        (["sql", "select ?", "--param", "1", "--named-param", "a=1"], "not both"),
        (["sql", "select $a", "--named-param", "a"], "NAME=VALUE"),
        (["query", "count"], "not JSON"),
    ],
)
def test_a_mistake_is_explained(on_trips, arguments, told):
    done = on_trips(*arguments, status=2)
    assert (done.stdout, told in done.stderr) == ("", True)


def test_the_schema_is_printed_as_text_or_as_values(on_trips):
    assert "'credit card'" in on_trips("schema").stdout
    shown = json.loads(on_trips("schema", "--data", "payment=cash", "--tokens", 50, "--json").stdout)
    assert (shown["events"], shown["tokens"] <= 50) == (2, True)
    assert {column["name"]: column["high"] for column in shown["columns"]}["fare"] == 12.2


def test_a_typed_query_shows_its_value_its_rule_and_sql_that_gives_the_same(on_trips):
    value, rule, sql, _ = on_trips("query", '{"op": "sum", "field": "fare"}').stdout.splitlines()
    assert (value, rule) == ("28.8", "rule: sum of fare in events")
    assert on_trips("sql", sql.removeprefix("sql: ")).stdout == "28.8\n"
