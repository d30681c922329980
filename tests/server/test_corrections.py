"""A token or a model that replaces an event is named, and a memory can forbid it."""

import json

import pytest

from onceward import InvalidInput
from onceward.agent.tools import Toolbox
from onceward.server.mcp_server import _described
from onceward.server.tools import EXPOSED_TOOLS
from tests.support.server import ok, refused


@pytest.fixture
def alerts(memory):
    memory.extend({"id": f"a{n}", "kind": "alert", "actor": "sensor", "text": "hot"} for n in range(3))
    memory.append("a typo", id="note", kind="note")


def correction(old):
    return {"id": f"not-{old}", "text": "nothing", "actor": "sensor", "replaces": old}


def test_both_events_say_who_made_the_correction(server, api, memory, alerts):
    writer = server.client("append", "writer")
    ok(writer.post("/events", json=correction("a0")))
    ok(writer.post("/batches", json={"events": [{"text": "other"}, correction("a1")]}))
    ok(server.client("append", "latecomer").post("/events", json=correction("a0")))
    Toolbox(memory, by="assistant").call("remember", correction("a2"))

    for old, by in (("a0", "writer"), ("a1", "writer"), ("a2", "assistant")):
        notes = [note for id in (old, f"not-{old}") for note in ok(api.get(f"/events/{id}"))["notes"]]
        assert [note["cause"] for note in notes if f'"{by}"' in note["message"]] == [
            "replaced",
            "corrected-by",
        ]
    assert memory.forget(ids=["not-a0"], scrub=False).reached["records"] == 1
    assert _described(EXPOSED_TOOLS["remember"]).annotations.destructive_hint


@pytest.mark.parametrize("kind", ["alert", "*"])
def test_only_the_application_replaces_an_event_of_a_protected_kind(server, api, memory, alerts, kind):
    writer = server.client("append", "writer")
    assert refused(writer.put("/protected", json={"kinds": []}))[0] == 403
    assert api.put("/protected", json={"kinds": [kind]}).is_success

    assert refused(writer.post("/events", json=correction("a0"))) == (403, "denied")
    assert refused(writer.post("/batches", json={"events": [{"text": "x"}, correction("a1")]}))[0] == 403
    assert Toolbox(memory).call("remember", correction("a2")).error == "denied"
    assert (memory.count(kind="alert").value, memory.count().value) == (3, 4)
    assert writer.post("/events", json=correction("note")).is_success == (kind == "alert")
    memory.append(**correction("a0"))
    assert memory.count(kind="alert").value == 2


def test_the_command_sets_prints_and_clears_the_list(cli, sqlite_memory):
    sqlite_memory.append("hot", kind="alert")
    assert json.loads(cli("protect", "reading", "alert", "--memory", "test").stdout) == ["alert", "reading"]
    assert sqlite_memory.protected == ("alert", "reading")
    assert json.loads(cli("protect", "--remove", "--memory", "test").stdout) == []
    with pytest.raises(InvalidInput, match="list of kinds"):
        sqlite_memory.protect("alert")
