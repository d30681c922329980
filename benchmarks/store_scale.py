"""What it costs to list what waits, and to make an idle pass of the worker, in a small store and a large one.

python benchmarks/store_scale.py [--memories 1000 100000] [--scratch FOLDER] [--postgres URL]

Each memory has a message, a retention rule, a decided proposal and a completed refund that was approved.
One is made through the library, and its rows are copied. Thirty more memories have something that waits.
"""

import argparse
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np

import onceward
from onceward.internal import transactions_of
from onceward.notifications import Webhook
from onceward.notifications.store_notifications import dispatcher
from onceward.server.logs import WorkLog
from onceward.storage.migrate import memory_tables
from onceward.worker import Worker, WorkerOptions

WAITING = 30


class Lengths:
    name, dimensions = "lengths", 2

    def embed(self, texts, *, purpose):
        return np.array([[len(text), 1.0] for text in texts])


@onceward.action(identity=("order",), approval=True)
def refund(op, order, cents):
    return "paid"


def prepare(store, memories):
    """Returns a worker that has nothing left to do."""
    model = store.memory("model")
    model.append("Please refund my kettle")
    model.retention.set("*", timedelta(days=365))
    model.state.accept(model.state.propose("A-7", "status", "lost", by="model"), by="dana")
    model.actions.approve(model.request("m1").act(refund, {"order": "A-7", "cents": 1}).key, by="dana")
    Worker(store, WorkerOptions(actions=[refund]), WorkLog(), 600).sweep()
    store.notifications.list()
    copy_memory(store, memories - WAITING - 1)
    for number in range(WAITING):
        memory = store.memory(f"customer-waiting-{number}")
        if number % 3:
            memory.request("m1").act(refund, {"order": "A-7", "cents": 1})
        else:
            memory.state.propose("A-7", "status", "lost", by="model")

    hook = Webhook("http://127.0.0.1:9/")  # never called: its queue is emptied here
    transactions = transactions_of(store)
    with transactions.database.transaction(write=True) as sql:
        end = sql.value("SELECT max(position) FROM ow_notifications")
        sql.execute("UPDATE ow_store SET value = ? WHERE name = 'feed-end'", str(end))
        sql.execute("INSERT INTO ow_receivers (name, position) VALUES (?, ?)", hook._name, end)
    assert dispatcher(transactions, lambda each: None, hook._name, None, False).deliver().delivered == WAITING
    worker = Worker(store, WorkerOptions(actions=[refund], webhooks=[hook]), WorkLog(), 600)
    assert worker.sweep() and store.waiting().total == WAITING
    assert store.actions.list(limit=1).total == memories - WAITING // 3
    return worker


def copy_memory(store, copies):
    with transactions_of(store).database.transaction(write=True) as sql:
        key, *head = sql.row("SELECT memory, seq, epoch, timezone, queued FROM ow_memories")
        rows = [(f"customer-{number}", number, *head) for number in range(1, copies + 1)]
        sql.insert("ow_memories", ("name", "memory", "seq", "epoch", "timezone", "queued"), rows)
        own = {"memory": "m.memory", "ow_jobs.name": "m.name", "position": "t.position + 10 * m.memory"}
        for table in memory_tables():
            columns = [each[0] for each in sql._run(f"SELECT * FROM {table} LIMIT 0", ()).description]
            cells = ", ".join(own.get(name) or own.get(f"{table}.{name}") or f"t.{name}" for name in columns)
            source = f"FROM ow_memories m CROSS JOIN {table} t WHERE t.memory = ? AND m.memory <> ?"
            sql.execute(f"INSERT INTO {table} SELECT {cells} {source}", key, key)


def url_for(options, cleanup):
    if not options.postgres:
        return Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=options.scratch)), "store.db")
    import psycopg

    schema = f"scale_{uuid.uuid4().hex}"
    connection = cleanup.enter_context(psycopg.connect(options.postgres, autocommit=True))
    connection.execute(f"CREATE SCHEMA {schema}")
    cleanup.callback(connection.execute, f"DROP SCHEMA {schema} CASCADE")
    options.analyze = partial(connection.execute, "VACUUM ANALYZE")  # as autovacuum would, a minute later
    return f"{options.postgres}?options=-csearch_path%3D{schema}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memories", type=int, nargs=2, default=[1_000, 100_000])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--scratch", help="a folder for the throwaway SQLite stores")
    parser.add_argument("--postgres", metavar="URL", help="use this throwaway database instead")
    options = parser.parse_args()

    with ExitStack() as cleanup:
        contenders = []
        for memories in options.memories:
            store = cleanup.enter_context(onceward.open(url_for(options, cleanup), embedder=Lengths()))
            awaiting = partial(store.actions.list, status="awaiting-approval")
            contenders.append(
                {
                    "an idle pass of the worker": prepare(store, memories).sweep,
                    "store.waiting()": store.waiting,
                    "awaiting approval": awaiting,
                    "awaiting approval, by prefix": partial(awaiting, prefix="customer-"),
                    "unresolved": partial(store.actions.list, status="unresolved"),
                }
            )
        if options.postgres:
            options.analyze()
        worst = 0.0
        for name in contenders[0]:
            rounds = [[milliseconds(each[name]) for each in contenders] for _ in range(options.rounds)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            ratio = statistics.median(large / small for small, large in rounds)
            worst = max(worst, ratio)
            print(f"{name:30} {small:7.2f} ms {large:7.2f} ms {ratio:6.2f}x")
    return 0 if worst <= 2 else 1


def milliseconds(work):
    started = time.perf_counter()
    work()
    return 1_000 * (time.perf_counter() - started)


if __name__ == "__main__":
    sys.exit(main())
