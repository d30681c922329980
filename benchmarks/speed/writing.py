"""Appends, one at a time and in batches, each into a new store; and the embedding of a backlog."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import onceward
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.measuring import Report, figure, medians, ms
from benchmarks.speed.peers import Chroma, Lance, LangGraph, Mem0, durable_sqlite

BARE, OURS, INDEXED = "Bare `sqlite3`, one table, no index", "Onceward", "Onceward, then `index()`"
_PEERS = {"LanceDB": Lance, "Chroma": Chroma, "LangGraph SqliteStore": LangGraph, "Mem0": Mem0}
_SINGLES = 200
_BATCH, _BATCHES = 2_000, 5
_BACKLOG = 1_000


def appends(corpus: Corpus, cache: Path, report: Report) -> None:
    events = list(corpus.events(_BATCH * _BATCHES))
    with _writers(corpus, cache, events[:_SINGLES]) as writers:
        single = medians(writers, [slice(n, n + 1) for n in range(_SINGLES)])
    with _writers(corpus, cache, events) as writers:
        del writers["Mem0"]  # it has no batches
        batch = medians(writers, [slice(n, n + _BATCH) for n in range(0, len(events), _BATCH)], turn=1)
    fastest_peer = min(single[name] for name in _PEERS)
    report.target(
        "One durable append, rate against the fastest peer", fastest_peer / single[OURS], "over", 1, "×"
    )
    report.target(
        "One durable append, rate against a bare insert",
        100 * single[BARE] / single[OURS],
        "at least",
        30,
        "%",
    )
    report.target(
        "Batch append, rate against a bare `executemany`", 100 * batch[BARE] / batch[OURS], "at least", 6, "%"
    )
    report.target("Batch append, rate against Chroma", batch["Chroma"] / batch[OURS], "at least", 10, "×")
    report.add(
        ("Appending", "One event, median ms", f"Events a second, in batches of {_BATCH:,}"),
        ((name, ms(single[name]), figure(_BATCH / batch[name]) if name in batch else "") for name in single),
    )


@contextmanager
def _writers(
    corpus: Corpus, cache: Path, events: Sequence[dict]
) -> Iterator[dict[str, Callable[[slice], None]]]:
    """Each stores a slice of the events. The peers' vectors and the bare table's rows are made beforehand."""
    vectors = corpus.embed([event["text"] for event in events], purpose="document")
    rows = [(event["id"], event["at"], event["text"]) for event in events]
    with TemporaryDirectory(dir=cache) as scratch, ExitStack() as stack:
        bare = stack.enter_context(closing(durable_sqlite(Path(scratch, "bare.db"))))
        bare.execute("CREATE TABLE events (id, at, text)")
        ours, indexed = (
            stack.enter_context(onceward.open(Path(scratch, name), embedder=corpus)).memory("m")
            for name in ("ours.db", "indexed.db")
        )

        def insert(part: slice) -> None:
            bare.execute("BEGIN")
            bare.executemany("INSERT INTO events VALUES (?, ?, ?)", rows[part])
            bare.execute("COMMIT")

        def store(memory: onceward.Memory, given: Sequence[dict]) -> object:
            return memory.extend(given) if len(given) > 1 else memory.append(**given[0])

        writers = {
            BARE: insert,
            OURS: lambda part: store(ours, events[part]),
            INDEXED: lambda part: (store(indexed, events[part]), indexed.index()),
        }
        for name, peer_type in _PEERS.items():
            (folder := Path(scratch, peer_type.__name__)).mkdir()
            peer = stack.enter_context(closing(peer_type(folder, corpus)))
            writers[name] = lambda part, peer=peer: peer.add(events[part], vectors[part])
        yield writers


def embedding(corpus: Corpus, cache: Path, report: Report) -> None:
    """With the real model."""
    model, events = corpus.model, list(corpus.events(_BACKLOG))
    query = medians({"query": lambda text: model.embed([text], purpose="query")}, corpus.questions[:200])[
        "query"
    ]
    began = time.perf_counter()
    for event in events:
        model.embed([event["text"]], purpose="document")
    alone = time.perf_counter() - began
    with onceward.open(":memory:", embedder=model) as store:
        memory = store.memory("m")
        memory.extend(events)
        began, began_cpu = time.perf_counter(), time.process_time()
        memory.index()
        backlog, cpu = time.perf_counter() - began, time.process_time() - began_cpu
    report.add(
        ("Embedding with the default model", "Measured"),
        [
            ("A query, median", f"{ms(query)} ms"),
            ("Events one by one, on one core", f"{figure(_BACKLOG / alone)} a second"),
            (
                "A backlog, by `index()`",
                f"{figure(_BACKLOG / backlog)} a second, with {cpu / backlog:.1f} cores busy",
            ),
        ],
    )
