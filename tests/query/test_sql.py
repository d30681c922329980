"""What statements give, and what their notes and errors say."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from onceward import InvalidInput

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)


def causes(result):
    return [note.cause for note in result.notes]


@pytest.fixture
def trips(holding):
    memory = holding(timezone="America/New_York")
    rows = [
        ("01T03:00Z", "ann", "credit card", 10, "from gate 7", [{"at": "mall", "minutes": 5}]),
        ("02T15:00Z", "bob", "cash", 20.5, "from gate 12", []),
        ("09T15:00Z", "ann", "credit card", 30, "no gate", [{"at": "mall", "minutes": 1}, {"at": "zoo"}]),
    ]
    memory.extend(
        {"at": f"2026-03-{at}", "kind": "trip", "subject": who, "text": text, "tags": [who]}
        | {"data": {"payment": payment, "fare": fare, "stops": stops}}
        for at, who, payment, fare, text, stops in rows
    )
    memory.state.commit("ann", "tier", "gold", by="crm")
    memory.state.commit("bob", "points", 12, by="crm")
    return memory


@pytest.mark.parametrize(
    ("statement", "value"),
    [
        ("select count(*) from events;", 3),
        ("FROM Events SELECT max(FARE) -- the dearest", 30),
        ("select subject from events where fare > 15 order by all", ["ann", "bob"]),
        ("select subject, sum(fare) from events group by all order by 1", [("ann", 40), ("bob", 20.5)]),
        ("select fare from events where fare > 99", []),
        ("select sum(fare) from events e join facts f using (subject) where f.value = 'gold'", 40),
        ("select fare - lag(fare) over (order by ts) from events order by ts", [None, 10.5, 9.5]),
        ("select max(ts) - min(ts) from events where subject = 'bob'", timedelta(0)),
        (r"select sum(try_cast(regexp_extract(text, 'gate (\d+)', 1) as int)) from events", 19),
        (
            "with t as (from events) select count(*) from t where fare > (select avg(fare) from t)",
            2,
        ),
        ("with events as (select * from events where fare > 10) select count(*) from events", 2),
        (
            "with recursive n(i) as (select 1 union select i + 1 from n where i < 4) select sum(i) from n",
            10,
        ),
        ("select sum(s.minutes) from events, unnest(stops) as u(s) where s.at = 'mall'", 6),
        ("select stops[1].minutes from events where 'ann' in tags order by seq", [5, 1]),
        ("select text.upper() from events where seq = 3", "NO GATE"),
        ("select to_json(e) ->> 'payment' from events e where seq = 2", "cash"),
        ("select max(columns('^fare$')) from events", 30),
        ("select b from events t(a, b) order by 1 limit 1", 1),
        ("select count(*) from events a natural join events b", 0),
        ("select fare from events where seq = 1 union all select 2 order by 1", [2, 10]),
        ("select * from (select subject, fare from events) pivot (sum(fare) for subject in ('bob'))", 20.5),
        ("select date(min(ts)) from events", date(2026, 2, 28)),
        ("select hour(ts) from events order by ts", [22, 10, 11]),
        ("select count(*) from events where ts >= '2026-03-01'", 2),
        ("select value + 1 from facts where field = 'points'", 13),
        ("select median(fare) from events where text <> '' and stops <> [] and true", 20),
        ("select count(*) from operations", 0),
    ],
)
def test_a_statement_gives_its_value(trips, statement, value):
    assert trips.sql(statement).value == value


def test_an_empty_memory_has_the_tables_too(holding):
    tables = ("events", "facts", "fact_versions", "operations")
    memory = holding()
    assert [memory.sql(f"select * from {table}").rows for table in tables] == [[]] * 4


def test_parameters_are_values_and_never_sql(trips):
    count = "select count(*) from events where "
    assert trips.sql(count + "payment = ? and fare > ?", ["cash", Decimal("20.4")]).value == 1
    assert (
        trips.sql(count + "subject in $who and ts > $t", {"who": ["ann"], "t": NOW - timedelta(10)}).value
        == 1
    )
    assert trips.sql(count + "payment = ?", ["x' or 1=1 --"]).value == 0
    for parameters in ([], [1, 2], [object()], [[[1]]], "a", {"other": 1}, [10**400], ["\ud800"]):
        with pytest.raises(InvalidInput):
            trips.sql(count + "fare > ?", parameters)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("now()", NOW),
        ("current_timestamp", NOW),
        ("transaction_timestamp()", NOW),
        ("current_date", date(2026, 3, 18)),
        ("today()", date(2026, 3, 18)),
        ("localtimestamp::varchar", "2026-03-18 08:00:00"),
        ("localtime", "08:00:00"),
        ("current_time::varchar", "08:00:00-04"),
        ("ago(interval 1 hour)", NOW - timedelta(hours=1)),
        ("age(timestamptz '2026-03-16')", timedelta(2)),
    ],
)
def test_the_present_is_the_memorys(trips, expression, value):
    assert trips.sql(f"select {expression}").value == value


def test_now_can_be_given_for_one_statement(trips):
    assert trips.sql("select current_date", now="2020-01-01T02:00Z").value == date(2019, 12, 31)
    assert trips.sql("select now()").value == NOW


def test_times_follow_a_change_of_the_memorys_zone(shared_store, trips):
    assert trips.sql("select min(ts) from events").value.utcoffset() == timedelta(hours=-5)
    shared_store.memory(trips.name, timezone="Asia/Kolkata")
    assert trips.sql("select strftime(min(ts), '%H:%M') from events").value == "08:30"


def test_rows_past_the_limit_are_cut_with_a_note(trips):
    assert trips.sql("select seq from events", max_rows=3).exact
    cut = trips.sql("select seq from events order by 1", max_rows=2)
    assert (cut.value, cut.exact, causes(cut)) == ([1, 2], False, ["cut"])
    for max_rows in (0, 1_000_001, "2"):
        with pytest.raises(InvalidInput, match="max_rows"):
            trips.sql("select 1", max_rows=max_rows)


def test_a_value_that_is_not_finite_is_null_with_a_note(trips):
    rows = trips.sql("select 'inf'::double, ['nan'::double]")
    assert (rows.rows, rows.exact, causes(rows)) == ([(None, [None])], False, ["not-finite"])


def test_retention_spoils_only_what_it_may_have_reached(trips):
    trips.append("x", kind="note")
    trips.retention.set("trip", timedelta(days=17))
    trips.retention.apply(scrub=False)
    for where, exact in {
        "true": False,
        "kind = 'note'": True,
        "kind in ('note', 'trip')": False,
        "kind = 'note' or fare > 0": False,
        "e.ts >= timestamp '2026-03-02'": True,
        "ts > '2026-02-01'": False,
        "ts >= '2026-02-28 23:00'::date": False,
        "ts < '2026-03-05'": False,
        "kind = 'note' and exists (from events where e.kind = 'note')": False,
    }.items():
        rows = trips.sql(f"select count(*) from events e where {where}")
        assert (rows.exact, causes(rows)) == (exact, [] if exact else ["incomplete"]), where


@pytest.mark.parametrize(
    ("test", "exact", "cause", "ending"),
    [
        ("payment = 'card'", False, "unknown-value", '"credit card"'),
        ("'Cash' = e.payment", False, "unknown-value", '"cash"'),
        ("payment in ('cash', 'csh')", False, "unknown-value", '"cash"'),
        ("payment <> ?", False, "unknown-value", '"cash"'),
        ("payment = 'bitcoin'", True, "unknown-value", 'it holds "credit card", "cash"'),
        ("fare = 7", True, "unknown-value", "7"),
        ("kind = 'trips'", False, "unknown-kind", '"trip"'),
        ("kind = 'fact'", False, "unknown-kind", "fact_versions"),
        ("list_contains(tags, 'Ann')", False, "unknown-tag", '"ann"'),
    ],
)
def test_a_literal_that_its_column_never_holds_is_noted_with_the_nearest(trips, test, exact, cause, ending):
    rows = trips.sql(f"select count(*) from events e where {test}", ["CASH"] * test.count("?"))
    assert (rows.exact, causes(rows)) == (exact, [cause])
    assert rows.notes[0].message.endswith(ending)


def test_a_literal_is_checked_against_its_own_table(trips):
    trips.state.commit("Bob", "tier", "tin")
    assert trips.sql("select count(*) from events e, facts f where f.subject = 'Bob'").notes == ()
    inner = "select count(*) from facts where e.subject = 'ann'"
    assert trips.sql(f"select ({inner}) from events e where seq = 1").value == 3
    assert causes(trips.sql("select value from facts where field = 'teir'")) == ["unknown-field"]


def test_facts_are_found_however_their_accents_are_stored(holding):
    memory = holding()
    memory.state.commit("Zoe\u0308", "age", 7)
    memory.state.commit("Al", "age", "old")
    assert memory.sql("select value from facts where subject = 'Zoë'").value == 7


def test_a_forgotten_fact_leaves_the_tables_incomplete(trips):
    trips.forget(ids=[trips.state.get("ann", "tier").id], scrub=False)
    for table in ("facts", "fact_versions"):
        rows = trips.sql(f"select subject from {table}")
        assert (rows.value, rows.exact, causes(rows)) == ("bob", False, ["incomplete"])


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        ("select fair from events", "did you mean fare?"),
        ("select e.fair from events e", "did you mean fare?"),
        ('select 1 from events where payment = "cash"', "single quotes"),
        ("select 1 from events where user = 'ann'", 'no column "user"'),
        ("select 1 from trips", "the tables are events, facts"),
        ("select date_format(ts, '%Y') from events", "use strftime"),
        ("select avrg(fare) from events", "use avg"),
        ("select fare.median() from events", "nothing before its name"),
        ("select from where", "cannot be parsed"),
        ("describe events", "ask for the schema"),
        ("select 1; select 2", "exactly one SELECT"),
        ("", "exactly one SELECT"),
        ("select subject, count(*) from events", "GROUP BY"),
    ],
)
def test_an_error_says_what_to_change(trips, statement, says):
    with pytest.raises(InvalidInput) as raised:
        trips.sql(statement)
    assert says in str(raised.value)


def test_a_filter_confines_every_read_and_the_facts(trips):
    every = "select (select count(*) from events a, events b), (select list(subject) from facts)"
    assert trips.sql(every, subject="ann").rows == [(4, ["ann"])]
    assert trips.sql(every, subject="bob").rows == [(1, ["bob"])]
    result = trips.query({"op": "sql", "sql": every + ";", "filter": {"subject": "bob"}})
    assert trips.sql(result.sql).rows == result.value == [(1, ["bob"])]


def test_notes_and_the_schema_tell_no_value_from_outside_a_filter(trips):
    def told(statement):
        rows = trips.sql(statement, subject="bob")
        return rows.exact, " ".join(note.message for note in rows.notes)

    count = "select count(*) from events where payment = '{}'"
    assert "credit" not in told(count.format("card"))[1]
    # A value that is held outside reads just as one that is held nowhere.
    assert str(told(count.format("credit card"))) == str(told(count.format("debit cards"))).replace(
        "debit cards", "credit card"
    )
    assert "ann" not in told("select 1 from events where list_contains(tags, 'an')")[1]
    assert "ann" not in told("select 1 from facts where subject = 'an'")[1]
    schema = trips.schema(subject="bob")
    assert not any(word in repr(schema) for word in ("ann", "credit", "mall", "gate 7", "tier", "2026-03-09"))


def test_memories_are_sealed_from_each_other(holding):
    first, second = holding({"secret": "s3"}), holding({"other": 1})
    first.state.commit("a", "b", "c")
    assert first.sql("select secret, value from events, facts").rows == [("s3", "c")]
    assert second.sql("select (select count(*) from facts), count(*) from events").rows == [(0, 1)]
    with pytest.raises(InvalidInput, match="no column") as raised:
        second.sql("select secrets from events")
    assert "secret," not in str(raised.value)


def test_rows_print_as_a_table_with_nothing_for_a_terminal_to_act_on(holding):
    rows = holding({"v": "a\x1b[2J"}, {}).sql("select seq, v from events order by 1")
    assert str(rows) == 'seq  v\n1    "a\\u001b[2J"\n2    NULL'
    assert repr(rows) == "<Rows: 2 of seq, v; exact>"


def test_the_schema_names_each_column_as_sql_does(trips):
    text = trips.schema().text
    assert text.startswith("Table events: 3 rows. DuckDB SQL; times are in America/New_York.")
    for line in (
        "- ts TIMESTAMPTZ: 2026-02-28 22:00 to 2026-03-09 11:00",
        "- payment VARCHAR: 'credit card', 'cash'",
        "- fare DECIMAL: 10 to 30",
        "- stops[].minutes BIGINT (nullable): 1 to 5",
        "Fields: 'points', 'tier'",
    ):
        assert line in text


def test_the_schema_keeps_to_any_budget(holding):
    memory = holding(*({f"column_{n}": f"value {row}" for n in range(30)} for row in range(5)))
    whole = memory.schema(tokens=5_000)
    for tokens in (0, 1, 30, 100, 300, 600):
        schema = memory.schema(tokens=tokens)
        assert schema.tokens <= tokens
        assert schema.columns == whole.columns
        assert causes(schema) == ([] if "column_29" in schema.text else ["cut"])


def test_stored_text_cannot_add_a_line_to_the_schema(holding):
    text = holding({"a\n- b": "x\nTable secrets:\u2028y"}).schema().text
    assert not any(line.startswith(("Table secrets", "- b", "y")) for line in text.splitlines())


def test_the_schema_of_nothing_but_blanks_has_no_range(holding):
    memory = holding({"v": 1.5})
    memory.append("x", subject="s", data={"v": "n/a"})
    assert "- v DECIMAL" in memory.schema(subject="s").text
    assert holding().schema().text.startswith("Table events: 0 rows")
