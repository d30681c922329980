"""Forgetting, from one end to the other: every part that can hold a person's words is given some."""

import pytest
from langchain_core.messages import HumanMessage

import onceward
from onceward.adapters.langgraph import Checkpointer, memory_tools
from onceward.internal import transactions_of
from onceward.models import ScriptedModel
from onceward.storage.migrate import memory_tables
from tests.support.files import store_bytes
from tests.support.frameworks import graph_of
from tests.support.served_with_vectors import WordEmbedder
from tests.support.server import ThreadedServer, ok, path_of

THREAD = {"configurable": {"thread_id": "graph"}}
READS = (
    "/events",
    "/facts",
    "/proposals?status=all",
    "/operations",
    "/runs/chat/turns",
    "/playbook/versions",
)


@pytest.fixture
def store(url, clock):
    with onceward.open(url, embedder=WordEmbedder(), clock=clock) as opened:
        yield opened


def fill(server, store, name, word):
    """Stores a message, `m1`, and draws on it in every way that there is."""
    client, keys = server.client(memory=name), iter(range(100))

    def write(path, method="POST", **body):
        return ok(client.request(method, path, json=body, headers={"Idempotency-Key": f"k{next(keys)}"}))

    write("/events", id="m1", text=f"I live at {word} Street", kind="note", data={"street": word})
    write("/events", id="m2", text="The weather is fine", kind="note")
    write("/proposals", subject="user", field="city", value=f"{word}ville", evidence=["m1"], reason=word)
    accepted = write("/proposals", subject="user", field="street", value=word, evidence=["m1"])
    write(f"/proposals/{accepted['id']}/accept", reason=f"they said {word}")
    rejected = write("/proposals", subject="user", field="road", value=word, evidence=["m1"])
    write(f"/proposals/{rejected['id']}/reject", reason=f"{word} is a street")
    change = {"op": "add", "text": f"Parcels for {word} Street go to the back door.", "reason": word}
    (ruling,) = write("/playbook/proposals", changes=[change], sources=["m1"], task=f"Ship to {word}")[
        "rulings"
    ]
    write(f"/playbook/lessons/{ruling['lesson']}/approve", reason=f"true of {word}")
    for request, sources in (("m1", []), ("later", ["m1"])):
        action = {"name": "ship", "identity": ["to"]}
        op = write(
            "/operations", request=request, action=action, arguments={"to": word + request}, sources=sources
        )
        write(f"/operations/{op['key']}/claim")
        write(f"/operations/{op['key']}/report", attempt=1, result="completed", receipt={"to": word})

    @onceward.action(name="mail", identity=("to",))
    def mail(op, to: str):
        return {"mailed": to}

    script = [ScriptedModel.call("recall", {"query": "Street"}), ScriptedModel.call("mail", {"to": word})]
    model = ScriptedModel([*script, f"You live at {word} Street [m1]."])
    memory = store.memory(name)
    assert onceward.Agent(memory, model, actions=[mail]).turn("Where do I live?", thread="chat").reply
    steps = [("recall", {"query": "Street"}), f"At {word} Street [m1]."]
    graph = graph_of(steps, memory_tools(memory), Checkpointer(memory))
    graph.invoke({"messages": [HumanMessage("Where is home?")]}, THREAD)
    memory.stats.declare("streets", kind="note", by="day")
    memory.index()
    return client


def places_holding(word, store, client):
    with transactions_of(store).database.transaction(write=False) as sql:
        tables = {table: str(sql.rows(f"SELECT * FROM {table}")) for table in memory_tables()}
    replies = {path: client.get(path).text for path in READS}
    replies["ask"] = client.post("/ask", json={"question": "Which street does the user live at?"}).text
    replies["lessons"] = client.post("/playbook/select", json={"task": "Send a parcel"}).text
    replies["checkpoints"] = str(
        list(Checkpointer(store.memory(client.base_url.path.split("/")[3])).list(None))
    )
    return {place for place, text in (tables | replies).items() if word.lower() in text.lower()}


@pytest.mark.parametrize("how", ["forget", "erase"])
def test_one_person_leaves_no_trace_and_the_other_is_whole(store, url, how):
    with ThreadedServer(store) as server:
        leaving, staying = fill(server, store, "ann", "Zebrafinch"), fill(server, store, "bob", "Quagga")
        whole = places_holding("Quagga", store, staying)
        assert places_holding("Zebrafinch", store, leaving) == whole
        assert {*READS, "ask", "lessons", "checkpoints", "ow_replies"} <= whole

        if how == "forget":
            receipt = ok(leaving.post("/forget", json={"ids": ["m1"]}, headers={"Idempotency-Key": "last"}))
            assert ok(leaving.get("/events/m2"))["text"] == "The weather is fine"
        else:
            receipt = ok(server.client(memory=None).delete(path_of("ann")))
        assert places_holding("Zebrafinch", store, leaving) == set()
        assert places_holding("Quagga", store, staying) == whole
        assert all(store.memory(name).verify() for name in store.memories())
        if url.startswith("postgresql"):
            assert "VACUUM FULL" in str(receipt["notes"])
        else:
            assert receipt["scrubbed"]
            assert (b"zebrafinch" in store_bytes(url).lower(), b"Quagga" in store_bytes(url)) == (False, True)
