"""The bytes on disk of one long chat in a plain `add_messages` graph, beside LangGraph's SQLite saver.

    python benchmarks/checkpoint_size.py [--turns N] [--peer]

Every message has 500 characters of random words. The file is measured once it is closed, and is not vacuumed.
`--peer` needs langgraph-checkpoint-sqlite, and over half a gigabyte of disk.
"""

import argparse
import os
import random
import string
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

import onceward
from onceward.adapters.langgraph import Checkpointer

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

CHARACTERS = 500


@contextmanager
def ours(path: Path) -> Iterator[Checkpointer]:
    with onceward.open(path, embedder=None) as store:
        yield Checkpointer(store.memory("user"))


def theirs(path: Path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver.from_conn_string(str(path))


def chat(checkpointer, turns: int) -> None:
    rng, said = random.Random(0), []

    def words() -> str:
        said.append("".join(rng.choices(string.ascii_lowercase + " " * 5, k=CHARACTERS)))
        return said[-1]

    builder = StateGraph(MessagesState).add_node("model", lambda _: {"messages": [AIMessage(words())]})
    graph = builder.add_edge(START, "model").compile(checkpointer)
    thread = {"configurable": {"thread_id": str(uuid.UUID(int=rng.getrandbits(128)))}}
    for _ in range(turns):
        graph.invoke({"messages": [{"role": "user", "content": words()}]}, thread)
    assert [message.content for message in graph.get_state(thread).values["messages"]] == said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--peer", action="store_true")
    given = parser.parse_args()
    text = 2 * given.turns * CHARACTERS
    print(f"langgraph {version('langgraph')}; {given.turns} turns, {text / 1e6:.2f} MB of text")
    for name, opened in [("Onceward", ours), *([("SqliteSaver", theirs)] if given.peer else [])]:
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            with opened(Path(folder, "chat.db")) as checkpointer:
                chat(checkpointer, given.turns)
            milliseconds = 1000 * (time.process_time() - started) / given.turns
            size = sum(file.stat().st_size for file in Path(folder).iterdir())
        print(f"{name:12} {size / 1e6:8.2f} MB {milliseconds:6.0f} ms of CPU a turn")


if __name__ == "__main__":
    main()
