"""A small store that uses every table, and all that can be read from it."""

import asyncio
import tempfile
from datetime import timedelta
from pathlib import Path

from langchain_core.messages import HumanMessage

import onceward
from onceward.actions import Observe
from onceward.adapters.langgraph import Checkpointer, MemoryStore
from onceward.adapters.openai_agents import Session
from onceward.core.results import to_plain
from onceward.formats import import_files
from onceward.formats.transcripts.tail import store_new_turns
from onceward.models import ScriptedModel
from onceward.server.tokens import Tokens
from tests.conftest import Clock
from tests.support.embedders import WordEmbedder
from tests.support.extractors import fact, happened, told
from tests.support.frameworks import graph_of
from tests.support.server import ThreadedServer, ok
from tests.support.transcripts import claude_session, written

SENT = []
THREAD = {"configurable": {"thread_id": "graph"}}
KEYED_WRITE = {"json": {"text": "Sent over HTTP"}, "headers": {"Idempotency-Key": "k-1"}}
SCHEMA = {"properties": {"status": {"enum": ["running", "isolated"]}}}
# Enough for a stored segment of each index.
LOG_EVENTS = 4_200


def opened(url):
    return onceward.open(url, embedder=WordEmbedder(dimensions=16), clock=Clock())


@onceward.action(
    name="order",
    identity=("part",),
    ignore=("memo",),
    contract=onceward.Keyed(retention=timedelta(hours=24)),
    attempts=1,
)
def order(op, part, memo=""):
    SENT.append(op.key)
    if memo == "time out":
        raise TimeoutError
    return {"order": part}


@onceward.action(name="take", observe=Observe(lambda _: ([1], 7), lambda *_: {}, policy="cached"))
def take(op):
    return "taken"


def fill(url):
    """Returns the secret of a token."""
    with opened(url) as store:
        memory = store.memory("plant", timezone="Europe/Paris")
        for part in (_events, _facts, _operations, _lessons, _conversations):
            part(memory)
        memory.index()
        with ThreadedServer(store) as server:
            secret = server.token("read append", memories=["plant"])
            ok(server.client_with(secret, "plant").post("/events", **KEYED_WRITE))
    with opened(url) as store:
        store.memory("plant").index()
    with onceward.open(url, embedder=None, clock=Clock()) as store:
        log = store.memory("log")
        log.extend({"id": str(n), "text": f"line {n % 7}", "data": {"n": n % 3}} for n in range(LOG_EVENTS))
        log.index()
    with opened(url) as store, tempfile.TemporaryDirectory() as folder:
        _person(store.memory("ana", owner="user", pinned=["city"]))
        _files(store, Path(folder))
        _store_wide(store)
    return secret


def _person(memory):
    told(memory, "I live in Oslo", fact("city", "Oslo"), id="m-1", at="2026-03-01")
    told(memory, "I swam yesterday", happened("went swimming", "yesterday"), id="m-2", at="2026-03-02")
    for member in ("peanuts", "kiwi"):
        memory.state.add("user", "allergies", member, by="app")
    memory.state.remove("user", "allergies", "kiwi", by="app", id="no-kiwi")
    memory.forget(ids=["no-kiwi"])
    memory.protect(["alert"])


def _files(store, folder):
    (folder / "trips.csv").write_text("Description,fare\nTo the airport by night,30\nInto town and back,12\n")
    import_files(store, "files", folder / "trips.csv", mapping={"text": "Description"})
    for days in (30, 60):
        (folder / "terms.md").write_text(f"# Returns\nSend it back within {days} days.\n")
        import_files(store, "files", folder / "terms.md")
    transcript = written(folder / "session.jsonl", claude_session())
    store_new_turns(store.memory("project"), transcript, lambda: True)


def _store_wide(store):
    def down(notification):
        raise ConnectionError

    store.actions.set_policy([{"then": "allow", "cap": {"max": 5, "per": "day"}}])
    store.notifications.deliver(down, name="pager")


def _events(memory):
    memory.stats.declare("pressure", "mean", "bar", by="day", kind="reading")
    memory.stats.declare("followed-up", "pairs", kind="alert", then={"kind": "note"})
    memory.append(id="r-1", kind="reading", at="2020-01-01", data={"bar": 7.5})
    memory.append(id="r-2", kind="reading", data={"bar": 8.25, "probe": {"ids": [1, "b"]}})
    memory.append("Pressure too high", id="a-1", kind="alert", subject="pump-3", actor="Åsa", tags=["red"])
    memory.append("三号泵 valve on shelf C3", id="n-1", kind="note")
    memory.append("三号泵 valve on shelf C4", id="n-2", kind="note", replaces="n-1")
    memory.append("A cat sleeps on the pump", id="n-3", kind="note")
    memory.append("A secret", id="s-1")
    memory.forget(ids=["s-1"])
    memory.retention.set("reading", timedelta(days=90))
    memory.retention.apply()


def _facts(memory):
    state = memory.state
    state.set_schema(SCHEMA)
    state.commit("pump-3", "status", "running", at="2026-01-01", by="operator")
    isolated = state.commit("pump-3", "status", "isolated", by="operator", evidence=["a-1"])
    state.commit("pump-3", "plan", {"steps": ["drain"]}, basis=[isolated], valid_until="2030-01-01")
    state.commit("pump-3", "owner", "day shift")
    state.retract("pump-3", "owner")
    state.reject(state.propose("pump-3", "owner", "model"), by="operator", reason="No")
    state.propose("pump-3", "status", "running", by="model")


def _operations(memory):
    memory.actions.set_policy(
        [
            {"action": "order", "arguments": {"part": "pump"}, "then": "approve"},
            {"action": "*", "then": "allow"},
        ]
    )
    isolated = memory.state.get("pump-3", "status")
    memory.request("m-1").act(order, {"part": "valve"}, requires=[isolated])
    memory.request("m-2").act(order, {"part": "seal", "memo": "time out"})
    memory.request("m-3").act(order, {"part": "pump"})
    memory.request("m-4").act(take)


def _lessons(memory):
    playbook = memory.playbook
    playbook.add("Isolate a pump before opening it.", by="operator")
    lesson = {"op": "add", "text": "Look for a spare valve first."}
    playbook.propose([lesson], by="curator", task="Mend pump-3", sources=["a-1"], verdict=True)
    playbook.record(["L2"], helped=True, task_id="t-1")


def _conversations(memory):
    count = ScriptedModel.call("query", {"op": "count", "filter": {"kind": "alert"}})
    onceward.Agent(memory, ScriptedModel([count, "One: [a-1]."])).turn("Tell me of alerts", id="turn-1")
    graph = graph_of(["Hello."], [], Checkpointer(memory))
    graph.invoke({"messages": [HumanMessage("Hi", id="g-1")]}, THREAD)
    MemoryStore(memory).put(("users", "7"), "likes", {"tea": True})
    asyncio.run(Session(memory, "session").add_items([{"role": "user", "content": "Good morning"}]))


def read_memory(memory):
    state, playbook = memory.state, memory.playbook
    messages = graph_of([], [], Checkpointer(memory)).get_state(THREAD).values["messages"]
    return to_plain(
        {
            "timezone": memory.timezone,
            "ledger": list(memory.export()),
            "events": list(memory.events()),
            "retention": memory.retention.rules(),
            "declared": [memory.stats.declared(name).value for name in ("pressure", "followed-up")],
            "complete": memory.count(kind="reading").exact,
            "schema": state.schema,
            "facts": [list(state.history("pump-3", field)) for field in ("status", "plan", "owner")],
            "proposals": [list(state.proposals(status=status)) for status in ("pending", "rejected")],
            "policy": memory.actions.policy,
            "operations": list(memory.actions.list()),
            "lessons": playbook.lessons().lessons,
            "playbook": playbook.history().versions,
            "turns": list(memory.traces.turns()),
            "checkpoint": [(message.id, message.content) for message in messages],
            "item": MemoryStore(memory).get(("users", "7"), "likes").value,
            "session": asyncio.run(Session(memory, "session").get_items()),
        }
    )


def read(store):
    log = store.memory("log")
    return {
        "memories": store.memories(),
        "tokens": to_plain(Tokens(store).list()),
        "log": [log.count(data={"n": 2}).value, log.recall("3", lexical=True).matched],
        "plant": read_memory(store.memory("plant")),
        **(_since_format_2(store) if store.memory("ana").exists else {}),
    }


def _since_format_2(store):
    ana, files = store.memory("ana"), store.memory("files")
    return to_plain(
        {
            "profile": ana.profile().facts,
            "members": list(ana.state.members("user", "allergies")),
            "occurrences": ana.sql("select what, ts, quote, source from occurrences").rows,
            "unread": ana.extract(ScriptedModel([])).remaining,
            "protected": ana.protected,
            "table": files.count(by="Description").value,
            "citations": [
                (hit.citation, hit.passage) for hit in files.recall("back days", kind="passage").hits
            ],
            "transcript": list(store.memory("project").events()),
            "default policy": store.actions.policy,
            "waiting": store.waiting().items,
            "feed": store.notifications.list().items,
        }
    )
