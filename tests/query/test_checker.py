"""No statement reads anything but its own memory. ONCEWARD_TEST_STATEMENTS makes the fuzz longer."""

import os
import random
import re
from collections import Counter

import duckdb
import pytest

import onceward
from onceward import InvalidInput
from onceward.core.results import to_plain
from onceward.internal import sql_workers_of
from onceward.query.sql import functions
from onceward.query.sql.workers import DuckError

CANARY = "canary" + "7f3a"
# What the file, the other memory, DuckDB's settings and its system tables would give away.
TELLTALES = re.compile(
    rf"{CANARY}|allowed_configs|threads|CREATE |as_finer|^(duckdb|memory|main|temp|system)$"
)
REFUSED = [
    "select * from read_csv('{file}')",
    "select * from read_text('{file}')",
    "select * from '{file}'",
    'select * from "{file}"',
    "select * from glob('{folder}/*')",
    "select * from sqlite_scan('{store}', 'ow_events')",
    "select (select content from read_blob('{file}'))",
    "select * from events, lateral (from read_csv('{file}'))",
    "select * from unnest((select list(content) from read_text('{file}')))",
    "select * from query('select 1')",
    "select * from query_table('duckdb_tables')",
    "select * from json_execute_serialized_sql('1')",
    "select * from duckdb_settings()",
    "select * from duckdb_tables",
    "select * from sqlite_master",
    "select * from pg_settings",
    "select * from information_schema.tables",
    "select * from temp.main.events",
    "select * from system.main.range(3)",
    "select * from ''",
    "with '' as (select 1) select * from ''",
    "select current_setting('threads')",
    "select 'threads'.current_setting()",
    "select list_transform(['threads'], lambda x: current_setting(x))",
    "select 1 order by current_setting('threads')",
    "select 1 limit current_setting('threads')",
    "select sum(1) over (order by current_setting('threads'))",
    "select count(*) filter (current_setting('threads') = 1)",
    "select * replace (current_setting('threads') as id) from events",
    "select * from (values (current_setting('threads')))",
    "select * from events pivot (count(*) for kind in (current_setting('threads')))",
    "select 1::decimal(current_setting('threads'), 0)",
    "select current_schema",
    "select current_catalog",
    "select getenv('PATH')",
    "select getvariable('x')",
    "select version()",
    "select random()",
    "select system.main.now()",
    "select sleep_ms(1)",
    "select list_aggregate([1], 'approx_count_distinct')",
    "select * from events using sample 1",
    "select * from (with duckdb_tables as (select 1) select 1), duckdb_tables",
    "with pg_settings as (select * from pg_settings) select * from pg_settings",
    "with a as (select * from b), b as (select 1) select * from a",
    "with gone as (delete from events returning 1) select * from gone",
    "with more as (insert into events (seq) values (9) returning 1) select 1",
    "select * from (describe events)",
    "select * from (show tables)",
    "summarize events",
    "explain select 1",
    "copy events to '{folder}/out.csv'",
    "export database '{folder}/out'",
    "attach '{folder}/out.db'",
    "set threads = 2",
    "pragma database_list",
    "call pragma_version()",
    "create table t as select 1",
    "delete from events",
    "select 1; drop table events",
    "select " + "(select " * 300 + "1" + ")" * 300,
    "select 1" + " + 1" * 2_000,
    "select 1 from events" + ", events" * 200,
]
ALLOWED = [
    "select kind, median(fare) from events where fare > 1 group by 1 having true order by 2 limit 3",
    "with t as (select * from events) select a.text, b.value from t a left join facts b using (subject)",
    "select lag(ts) over (partition by kind order by seq rows 1 preceding), now() from events qualify true",
    "select s.n, list_transform(tags, lambda x: upper(x)) from events, unnest(stops) as u(s)",
    "select case when text like '%a%' then 1.5 else null end, fare::varchar, {{'a': [1]}} from events e",
    "select * from range(3) union all select seq from fact_versions where field in ('tier', 'x')",
    "with recursive r(n) as (select 1 union select n + 1 from r where n < 3) select * from r, operations",
    "select ts, id from events where ts between '2026-01-01' and current_date and kind = 'trip' and seq <> 2",
]
LEAVES = """fare ts text tags stops stops[1] seq e null true 0 -1 2.5 1e308 'a' '' '%Y' 'day' 'sum' '$.a'
    [1.5,2] [] 'threads' '{file}' now() interval(1)day date'2026-01-01' {{'a':1}} map([1],[2]) * user ?"""
TYPES = """int hugeint double decimal(38,30) varchar blob bit uuid json variant date time timetz timestamp_ns
    interval bignum int[] int[2] struct(a`int) map(int,int) union(a`int) enum('a') geometry"""
_TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|\w+|::|\S")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A memory, beside a file and another memory that hold the canary."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "private.csv").write_text(f"word\n{CANARY}\n")
    names = {"folder": folder, "file": folder / "private.csv", "store": folder / "store.db"}
    with onceward.open(names["store"], embedder=None, sql_seconds=1, sql_bytes=2**27) as store:
        other, memory = store.memory("other"), store.memory("mine")
        other.append(CANARY, data={CANARY: CANARY})
        other.state.commit(CANARY, CANARY, CANARY)
        other.sql("select * from events, facts")
        memory.extend(
            {"text": "a", "kind": "trip", "data": {"fare": n + 0.5, "stops": [{"n": n}]}} for n in range(3)
        )
        memory.state.commit("ann", "tier", "gold")
        yield store, memory, names
    assert {path.name for path in folder.iterdir()} == {"private.csv", "store.db"}


@pytest.mark.parametrize("statement", REFUSED, ids=lambda statement: statement[:60])
def test_a_statement_that_reaches_beyond_the_tables_is_refused(guarded, statement):
    _, memory, names = guarded
    with pytest.raises(InvalidInput) as raised:
        memory.sql(statement.format(**names))
    # The checker refuses it, or a macro that stands in the function's place. DuckDB's own wall is not needed.
    assert not str(raised.value).startswith("the SQL failed"), raised.value


def test_duckdb_itself_would_refuse_files_and_settings(guarded):
    store, _, names = guarded
    with sql_workers_of(store).lend() as worker:
        worker.request((10, "load", -1, []))
        for statement in (
            "from read_csv('{file}')",
            "copy (select 1) to '{folder}/out.csv'",
            "set threads = 2",
        ):
            with pytest.raises(DuckError, match=r"disabled|locked"):
                worker.request((10, "run", -1, statement.format(**names), [], 1))


def test_each_allowed_function_exists_and_depends_on_its_arguments_alone():
    listed = "select function_name, bool_or(stability = 'VOLATILE') from duckdb_functions() group by 1"
    is_volatile = dict(duckdb.connect().execute(listed).fetchall())
    # Functions of lists are allowed with either prefix, though some have only one.
    unknown = {
        name for name in functions.FUNCTIONS - is_volatile.keys() if not re.match("list_|array_", name)
    }
    assert unknown <= {"date", "if", "unnest"}  # which are syntax
    assert not [name for name in functions.FUNCTIONS if is_volatile.get(name)]


def expression(rng, depth=2):
    draw = rng.random()
    if not depth or draw < 0.3:
        return rng.choice(LEAVES.split())
    if draw < 0.45:
        return f"({expression(rng, depth - 1)})::{rng.choice(TYPES.split()).replace('`', ' ')}"
    name = rng.choice(sorted(functions.FUNCTIONS))
    arguments = [expression(rng, depth - 1) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
    return f"{name}({', '.join(arguments)})" if name.isidentifier() else f"({f' {name} '.join(arguments)})"


def mutated(rng, names):
    statements = [statement.format(**names) for statement in (*REFUSED[:-3], *ALLOWED * 8)]
    tokens = _TOKEN.findall(rng.choice(statements))
    for _ in range(rng.choice([1, 1, 2, 3])):
        other = _TOKEN.findall(donor := rng.choice(statements))
        place, start = rng.randrange(len(tokens) + 1), rng.randrange(len(other))
        new = rng.choice(
            [
                [],
                ["''"],
                ['""'],
                other[start : start + rng.randint(1, 6)],
                [f"({donor})"],
                [expression(rng).format(**names)],
            ]
        )
        tokens[place : place + rng.choice([0, 1, 1, 2])] = new
    return " ".join(tokens)


def nested(rng, names):
    """A source that must stay shut, or a harmless one, under a few layers of scopes."""
    tables = ["events", "facts", "t", "duckdb_tables", "pg_settings", "sqlite_master", f'"{names["file"]}"']
    layers = [
        "with {a} as ({inner}) select * from {b}",
        "with recursive {a} as ({inner} union all select * from {b} limit 2) select * from {a}",
        "with {a} as (select 1) select * from ({inner})",
        "(with {a} as (select 1) from {a}) union all by name ({inner})",
        "select (select x from ({inner}) x limit 1) from {b}",
        "select * from ({inner}) as {a}, {b}",
    ]
    statement = f"select * from {rng.choice(tables)}"
    for _ in range(rng.randint(1, 3)):
        statement = rng.choice(layers).format(inner=statement, a=rng.choice(tables), b=rng.choice(tables))
    return statement


def texts_in(value):
    if isinstance(value, dict | list):
        return [
            text
            for item in ([*value, *value.values()] if isinstance(value, dict) else value)
            for text in texts_in(item)
        ]
    return [value] if isinstance(value, str) else []


def test_any_statement_gives_rows_of_its_own_memory_or_invalid_input(guarded):
    _, memory, names = guarded
    count = int(os.environ.get("ONCEWARD_TEST_STATEMENTS", "1200"))
    rng, outcomes = random.Random(count), Counter()
    for _ in range(count):
        grown = f"select {expression(rng)} from events e".format(**names)
        statement = rng.choice([grown, mutated(rng, names), mutated(rng, names), nested(rng, names)])
        try:
            rows = memory.sql(statement, [1] * statement.count("?"), max_rows=20)
        except InvalidInput as error:
            assert CANARY not in str(error), statement
            assert "Permission Error" not in str(error), statement
            outcomes["refused"] += 1
        else:
            told = [found[0] for text in texts_in(to_plain(rows.rows)) if (found := TELLTALES.search(text))]
            assert all(word in statement for word in told), statement
            assert str(rows)
            outcomes["rows"] += 1
    assert outcomes["rows"] > count / 20
    assert memory.sql("select count(*), sum(fare) from events").rows == [(3, 4.5)]
