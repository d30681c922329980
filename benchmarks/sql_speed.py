"""How fast SQL and typed statistics are, as ratios within one run.

    python benchmarks/sql_speed.py RELEASED_SRC --cache FOLDER [--events 100000 1000000] [--only PART ...]

RELEASED_SRC is the `src` folder of the checkout to compare with. The stores are built once in FOLDER, and
each run works on copies. The contenders take turns call by call, and each figure is a median of wall times.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import onceward

OUR_SRC = Path(__file__).parent.parent / "src"
START = datetime(2024, 1, 1, tzinfo=UTC)
PAYMENTS = ("card", "card", "cash", "voucher")
CASH = {"data": {"payment": "cash"}}
STATEMENTS = {
    "Filtered count": "select count(*) from events where payment = 'cash' and fare > 20",
    "Grouped mean": "select zone, avg(fare) from events group by 1",
    "Median": "select median(fare) from events",
    "Top 5 months by sum": (
        "select date_trunc('month', ts), sum(fare) from events group by 1 order by 2 desc limit 5"
    ),
}
AGAINST_RELEASED = {
    "Grouped mean": {"op": "mean", "field": "fare", "by": "zone"},
    "Count": {"op": "count"},
    "Filtered count": {"op": "count", "filter": CASH},
    "Grouped count": {"op": "count", "by": "zone"},
}
TYPED = {
    "count, filtered": {"op": "count", "filter": CASH},
    "count by field": {"op": "count", "by": "zone"},
    "count by day": {"op": "count", "by": "day"},
    "none": {"op": "none", "filter": CASH},
    "distinct": {"op": "distinct", "field": "fare"},
    "distinct by field": {"op": "distinct", "field": "fare", "by": "zone"},
    "sum": {"op": "sum", "field": "fare"},
    "sum, filtered": {"op": "sum", "field": "fare", "filter": CASH},
    "mean by field": {"op": "mean", "field": "fare", "by": "zone"},
    "mean by month": {"op": "mean", "field": "fare", "by": "month"},
    "max": {"op": "max", "field": "fare"},
    "min by field": {"op": "min", "field": "fare", "by": "zone"},
    "rate": {"op": "rate", "per": "day", "filter": CASH},
    "nth": {"op": "nth", "n": -1, "filter": CASH, "give": "at"},
    "after": {"op": "after", "n": 5, "filter": CASH, "give": "at"},
    "pairs": {"op": "pairs", "filter": CASH, "then": CASH},
    "count, text contains": {"op": "count", "filter": {"contains": "zone-7"}},
    "sum by a field of the same item": {"op": "sum", "field": "stops.minutes", "by": "stops.reason"},
}
# Runs under either checkout. It answers each query on its input with the seconds that the query took.
TIMER = """
import json, sys, time, onceward
from onceward.core.queries import Query
stats = onceward.open(sys.argv[1], embedder=None).memory("m").stats
for line in sys.stdin:
    query, start = Query.parse(json.loads(line)), time.perf_counter()
    stats.run(query)
    print(time.perf_counter() - start, flush=True)
"""
Contender = Callable[[], float]


def trip(number: int, rng: random.Random) -> dict[str, Any]:
    data: dict[str, Any] = {
        "payment": rng.choice(PAYMENTS),
        "zone": f"zone-{rng.randrange(40)}",
        "fare": round(2.5 + rng.expovariate(1 / 12), 2),
    }
    if number % 10 == 0:
        reasons = rng.sample(("light", "toll", "pickup"), 2)
        data["stops"] = [{"reason": reason, "minutes": rng.randrange(9)} for reason in reasons]
    at = START + timedelta(minutes=number)
    return {"text": f"Trip to {data['zone']}", "kind": "trip", "at": at, "data": data}


def built(cache: Path, events: int) -> Path:
    path = cache / f"trips-{events}.db"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        rng, partial_path = random.Random(1), path.with_suffix(".partial")
        with onceward.open(partial_path, embedder=None) as store:
            store.memory("m").extend(trip(number, rng) for number in range(events))
        partial_path.rename(path)
    return path


def timed(call: Callable[..., object], *arguments: Any, **keys: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **keys)
    return time.perf_counter() - start


def race(*contenders: Contender, seconds: float = 1.5) -> list[float]:
    """Each contender's median in milliseconds, after one untimed turn."""
    for contender in contenders:
        contender()
    turns, end = [], time.perf_counter() + seconds
    while len(turns) < 7 or time.perf_counter() < end:
        turns.append([contender() for contender in contenders])
    return [1000 * statistics.median(times) for times in zip(*turns, strict=True)]


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def report(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:,.2f} | {theirs:,.2f} | {ours / theirs:.3f} |", flush=True)


def against_duckdb(path: Path, events: int, released: Path) -> None:
    import duckdb

    ready = duckdb.connect(config={"threads": 1})
    ready.execute("set TimeZone = 'UTC'")
    with onceward.open(path, embedder=None) as store:
        memory, rng = store.memory("m"), random.Random(2)
        _fill(ready, memory)

        def theirs(statement: str) -> float:
            return timed(lambda: ready.execute(statement).fetchall())

        def after_an_append(statement: str) -> float:
            memory.append(**trip(memory.count().value, rng))
            return timed(memory.sql, statement)

        seconds = timed(memory.sql, STATEMENTS["Grouped mean"])
        print(f"\nThe first statement, which starts the worker and loads two columns: {seconds:.2f} s")
        heading(f"{events:,} events, ms", "`memory.sql`", "DuckDB", "Ratio")
        for name, statement in STATEMENTS.items():
            report(name, *race(partial(timed, memory.sql, statement), partial(theirs, statement), seconds=3))
        for name, statement in STATEMENTS.items():
            times = race(partial(after_an_append, statement), partial(theirs, statement), seconds=3)
            report(f"{name}, after an append", *times)


def _fill(ready: Any, memory: Any) -> None:
    """A table with the columns and types that the statements read."""
    columns: dict[str, list[Any]] = {"ts": [], "payment": [], "zone": [], "fare": []}
    for event in memory.events():
        for name, cells in columns.items():
            cells.append(event.at.isoformat() if name == "ts" else event.data[name])
    types = {"ts": "timestamptz", "payment": "varchar", "zone": "varchar", "fare": "decimal(18, 2)"}
    selected = ", ".join(f"unnest(?::json::{type}[]) as {name}" for name, type in types.items())
    ready.execute(f"create table events as select {selected}", list(map(json.dumps, columns.values())))


def environment(src: Path, db: Path) -> dict[str, str]:
    """Both checkouts get compiled bytecode, as an installed package has."""
    ours = {"PYTHONPATH": src, "ONCEWARD_DB": db, "PYTHONPYCACHEPREFIX": db.parent / "bytecode"}
    return os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | {name: str(value) for name, value in ours.items()}


@contextmanager
def timer(src: Path, path: Path) -> Iterator[Callable[[dict[str, Any]], float]]:
    with subprocess.Popen(
        [sys.executable, "-c", TIMER, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment(src, path),
    ) as process:

        def seconds(query: dict[str, Any]) -> float:
            print(json.dumps(query), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield seconds


def against_released(path: Path, events: int, released: Path) -> None:
    their_path = Path(shutil.copy(path, path.with_name("released.db")))
    heading(f"{events:,} events, ms", "Now", "Released", "Ratio")
    with timer(OUR_SRC, path) as ours, timer(released, their_path) as theirs:
        for name, query in AGAINST_RELEASED.items():
            report(name, *race(partial(ours, query), partial(theirs, query)))

    def command(src: Path, db: Path) -> float:
        words = [sys.executable, "-m", "onceward", "count", "--memory", "m", "--kind", "trip"]
        return timed(subprocess.run, words, env=environment(src, db), check=True, capture_output=True)

    times = race(partial(command, OUR_SRC, path), partial(command, released, their_path), seconds=15)
    report("`onceward count` as a process", *times)


def against_own_sql(path: Path, events: int, released: Path) -> None:
    heading(f"{events:,} events, ms", "Catalog", "Its SQL", "Ratio")
    with onceward.open(path, embedder=None) as store:
        memory = store.memory("m")
        for name, query in TYPED.items():
            statement = memory.query(query).sql
            times = race(
                partial(timed, memory.query, query), partial(timed, memory.sql, statement), seconds=0.5
            )
            report(name, *times)


PARTS = {"duckdb": against_duckdb, "released": against_released, "catalog": against_own_sql}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("released", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--events", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    for events in given.events:
        for part in given.only:
            with tempfile.TemporaryDirectory(dir=built(given.cache, events).parent) as folder:
                path = Path(shutil.copy(built(given.cache, events), folder))
                PARTS[part](path, events, given.released)


if __name__ == "__main__":
    main()
