"""Backups that are restored under running processes, and such processes."""

import multiprocessing
import sqlite3
import uuid
from contextlib import closing
from importlib import import_module

import onceward
from tests.support.embedders import WordEmbedder

# Blocks so small that a few dozen events fill several.
SMALL_BLOCKS = {
    **{f"onceward.ledger.{module}": 16 for module in ("catalog", "derived_columns", "item_rows")},
    **{f"onceward.views.recall.{module}": 8 for module in ("blocks", "text_index", "mentioned_date_index")},
}


def use_small_blocks(set_attribute=setattr):
    for module, events in SMALL_BLOCKS.items():
        set_attribute(import_module(module), "BLOCK_EVENTS", events)


def back_up(url):
    """Returns a function that puts every row back as it is now."""
    return _back_up_postgres(url) if url.startswith("postgres") else _back_up_sqlite(url)


def _back_up_sqlite(path):
    def copy(source, target):
        with closing(sqlite3.connect(source)) as read, closing(sqlite3.connect(target)) as written:
            read.backup(written)

    backup = f"{path}.{uuid.uuid4().hex}"
    copy(path, backup)
    return lambda: copy(backup, path)


def _back_up_postgres(url):
    import psycopg

    rows = {}
    with psycopg.connect(url) as connection:
        for (table,) in connection.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        ):
            with connection.cursor().copy(f"COPY {table} TO STDOUT") as copy:
                rows[table] = b"".join(copy)

    def restore():
        with psycopg.connect(url) as connection:
            for table, held in rows.items():
                connection.execute(f"DELETE FROM {table}")
                with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    copy.write(held)

    return restore


class Process:
    """Another process with the memory "m" open. `call(function, ...)` runs `function(memory, ...)` there."""

    def __init__(self, url):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(url, theirs))
        self._process.start()
        theirs.close()

    def call(self, function, *arguments):
        self._pipe.send((function, arguments))
        return self._pipe.recv()

    def close(self):
        self._pipe.close()
        self._process.join()


def _serve(url, pipe):
    use_small_blocks()
    with onceward.open(url, embedder=WordEmbedder(dimensions=32)) as store:
        while True:
            try:
                function, arguments = pipe.recv()
            except EOFError:
                return
            pipe.send(function(store.memory("m"), *arguments))


def write(memory, events):
    return memory.extend(events).added


def forget(memory, where):
    return memory.forget(scrub=False, **where).events


def read(memory, word):
    recalled = memory.recall(word, k=1000)
    fact = memory.state.get("pump", "status")
    return {
        "kinds": memory.count(by="kind").value,
        "total": memory.stats.sum("n").value or 0,
        "ids": [event.id for event in memory.events(subject=word)],
        "holders": sorted(hit.event.id for hit in recalled.hits if "words" in hit.why),
        "lacks vectors": "vectors-missing" in [note.cause for note in recalled.notes],
        "status": fact and fact.value,
    }


def differences(memory):
    return list(map(str, memory.verify().differences))
