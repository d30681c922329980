"""What one action costs, beside two bare durable commits, a DBOS step and a LangGraph step.

    python benchmarks/actions_cost.py [--folder DIR] [--postgres URL]

The work itself is nothing, so only the bookkeeping is timed. The contenders take turns, a batch each, and
a ratio is the median over the rounds. A peer's batch is one workflow, so its start is spread over its steps.
"""

import argparse
import itertools
import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import TypedDict

import onceward

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OTEL_SDK_DISABLED="true")

BATCH = 50
BARE = "two bare commits"
Batch = Callable[[], object]


def bare_commits(url: str, stack: ExitStack) -> Batch:
    if url.startswith("postgres"):
        import psycopg

        connection, mark = stack.enter_context(psycopg.connect(url, autocommit=True)), "%s"
    else:
        connection, mark = sqlite3.connect(url, isolation_level=None), "?"
        stack.callback(connection.close)
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
    connection.execute("CREATE TABLE IF NOT EXISTS bare (body TEXT)")

    def batch() -> None:
        for _ in range(2 * BATCH):
            connection.execute("BEGIN")
            connection.execute(f"INSERT INTO bare VALUES ({mark})", ('{"order": "A-7", "cents": 4200}',))
            connection.execute("COMMIT")

    return batch


def actions(url: str, stack: ExitStack, *, with_basis: bool) -> Batch:
    @onceward.action(identity=("order",), contract=onceward.Keyed(timedelta(hours=24)))
    def refund(op, order, cents):
        return {"refunded": cents}

    memory = stack.enter_context(onceward.open(url, embedder=None)).memory(f"benchmark-{time.time_ns()}")
    requires = [memory.state.commit("refunds", "enabled", True)] if with_basis else []
    numbers = itertools.count()

    def batch() -> None:
        for number in itertools.islice(numbers, BATCH):
            arguments = {"order": f"A-{number}", "cents": 4200}
            outcome = memory.request(f"msg-{number}").act(refund, arguments, requires=requires)
            assert outcome.status == "completed"

    return batch


def dbos_steps(url: str, stack: ExitStack) -> Batch:
    from dbos import DBOS

    database = url if url.startswith("postgres") else f"sqlite:///{url}"
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": database,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )

    @DBOS.step()
    def refund(order, cents):
        return {"refunded": cents}

    @DBOS.workflow()
    def batch():
        for number in range(BATCH):
            refund(f"A-{number}", 4200)

    DBOS.launch()
    stack.callback(DBOS.destroy)
    return batch


def langgraph_steps(url: str, stack: ExitStack) -> Batch:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    class State(TypedDict):
        done: int

    builder = StateGraph(State)
    builder.add_node("refund", lambda state: {"done": state["done"] + 1})
    builder.add_edge(START, "refund")
    builder.add_conditional_edges("refund", lambda state: "refund" if state["done"] < BATCH else END)
    graph = builder.compile(checkpointer=stack.enter_context(SqliteSaver.from_conn_string(url)))
    threads = itertools.count()

    def batch() -> None:
        config = {"configurable": {"thread_id": str(next(threads))}, "recursion_limit": 2 * BATCH}
        graph.invoke({"done": 0}, config, durability="sync")

    return batch


def take_turns(contenders: dict[str, Batch], rounds: int) -> dict[str, list[float]]:
    """Milliseconds an item, for each round but the first, which warms up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for turn in range(rounds + 1):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            started = time.perf_counter()
            contenders[name]()
            times[name].append((time.perf_counter() - started) * 1000 / BATCH)
    return {name: each[1:] for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", default=".", help="where the SQLite files go; use a real disk")
    parser.add_argument("--postgres", metavar="URL", help="use this throwaway database instead")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder, ExitStack() as stack:

        def url(name: str) -> str:
            return options.postgres or str(Path(folder, f"{name}.db").absolute())

        contenders = {
            BARE: bare_commits(url("bare"), stack),
            "one action": actions(url("action"), stack, with_basis=False),
            "one action that requires a fact": actions(url("basis"), stack, with_basis=True),
        }
        if not options.no_peers:
            contenders[f"DBOS {version('dbos')} step"] = dbos_steps(url("dbos"), stack)
        if not options.no_peers and not options.postgres:
            contenders[f"LangGraph {version('langgraph')} step"] = langgraph_steps(url("langgraph"), stack)
        times = take_turns(contenders, options.rounds)
    for name, each in times.items():
        ratio = statistics.median(own / bare for own, bare in zip(each, times[BARE], strict=True))
        print(f"{name:34} {statistics.median(each):7.3f} ms {ratio:6.2f} x")


if __name__ == "__main__":
    main()
