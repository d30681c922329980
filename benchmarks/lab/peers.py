"""Mem0 and LangGraph's store as systems of the lab. It needs the `bench` extra.

    onceward lab canyon --system benchmarks/lab/peers.py:Mem0 --system benchmarks/lab/peers.py:LangGraph

Both can list the records that match a filter. So each event is stored whole with flat keys to filter by,
and the adapter does the counting, the ordering and the telling of commits from proposals. It reads each
question in parts, and no model or embedder runs. `shown` is the records that it had to fetch.
"""

import json
import logging
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onceward.lab import Question, Reply
from onceward.lab.mechanisms.base import lines
from onceward.lab.truth import Truth, in_order

ALL = 10**9
USER = "lab"
Record = dict[str, Any]


def flag(prefix: str, name: str) -> dict[str, str]:
    """A key of its own for each tag, in hex since the stores restrict the characters of a key."""
    return {f"{prefix}_{name.encode().hex()}": "yes"}


class Listed(ABC):
    """All that the two adapters have in common, which is all of the reasoning."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._newest: Record = {}
        self._arrived_in_order = True
        for event in self._events({}):
            self._note(event)

    @abstractmethod
    def put(self, records: list[Record]) -> None: ...

    @abstractmethod
    def find(self, equal: Record) -> list[Record]: ...

    def add(self, events: Sequence[Record]) -> None:
        records = []
        for event in events:
            if event["id"] not in self._ids:
                record = {"event": json.dumps(event), "arrival": len(self._ids)}
                record |= {"subject": event["subject"]} if "subject" in event else {}
                for prefix, tagged in (("tag", event), ("after", self._newest)):
                    for tag in tagged.get("tags", ()):
                        record |= flag(prefix, tag)
                records.append(record)
                self._note(event)
        self.put(records)

    def _note(self, event: Record) -> None:
        self._ids.add(event["id"])
        if event["at"] >= self._newest.get("at", ""):
            self._newest = event
        else:
            self._arrived_in_order = False

    def answer(self, question: Question) -> Reply:
        about = question.about
        match question.family:
            case "relation" if self._arrived_in_order:
                events = self._events(flag("after", about[0]) | flag("tag", about[1]))
                return Reply(len(events), lines(events))
            case "relation":
                events = self._events({})
            case "last":
                events = [self._newest] if self._newest else []
            case "count":
                events = self._events(flag("tag", about[0]))
            case "absence":
                events = self._events(flag("tag", about[0]) | {"subject": about[1]})
            case _:
                events = self._events({"subject": about[0]})
        return Reply(Truth(in_order(events)).answer(question), lines(events))

    def _events(self, equal: Record) -> list[Record]:
        records = sorted(self.find(equal), key=lambda record: record["arrival"])
        return [json.loads(record["event"]) for record in records]


class LangGraph(Listed):
    """`SqliteStore`, without a vector index."""

    def __init__(self, folder: Path) -> None:
        os.environ["LANGSMITH_TRACING"] = "false"
        from langgraph.store.sqlite import SqliteStore

        self._connection = sqlite3.connect(folder / "store.db", isolation_level=None, check_same_thread=False)
        self._store = SqliteStore(self._connection)
        self._store.setup()
        super().__init__()

    def put(self, records: list[Record]) -> None:
        from langgraph.store.base import PutOp

        for start in range(0, len(records), 1000):
            batch = records[start : start + 1000]
            self._store.batch([PutOp((USER,), str(record["arrival"]), record) for record in batch])

    def find(self, equal: Record) -> list[Record]:
        return [item.value for item in self._store.search((USER,), filter=equal, limit=ALL)]

    def close(self) -> None:
        self._connection.close()


class Mem0(Listed):
    """Its default store, Qdrant in local mode, with `infer=False` and a vector of one dimension."""

    def __init__(self, folder: Path) -> None:
        os.environ["MEM0_TELEMETRY"] = "false"
        os.environ.setdefault("MEM0_DIR", str(folder))
        logging.getLogger("mem0").setLevel(logging.ERROR)
        from mem0 import Memory

        never_called = {"provider": "openai", "config": {"api_key": "unused"}}
        store = {"path": str(folder / "qdrant"), "embedding_model_dims": 1, "on_disk": True}
        self._memory = Memory.from_config(
            {
                "llm": never_called,
                "embedder": never_called,
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model = self
        super().__init__()

    def embed(self, text: str, memory_action: str) -> list[float]:
        return [1.0]

    def put(self, records: list[Record]) -> None:
        for record in records:
            text = json.loads(record["event"]).get("text") or "(no text)"
            self._memory.add(text, user_id=USER, metadata=record, infer=False)

    def find(self, equal: Record) -> list[Record]:
        found = self._memory.get_all(filters={"user_id": USER, **equal}, top_k=ALL)
        return [result["metadata"] for result in found["results"]]

    def close(self) -> None:
        self._memory.vector_store.client.close()
        self._memory.close()
