from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from onceward.ledger import stored_responses
from tests.support.server import ok, refused

KEY = {"Idempotency-Key": "k-1"}


def test_twenty_copies_of_a_request_store_one_event_and_get_one_reply(api, memory):
    with ThreadPoolExecutor(20) as pool:
        copies = list(pool.map(lambda _: api.post("/events", json={"text": "hi"}, headers=KEY), range(20)))
    assert len({(copy.status_code, copy.content) for copy in copies}) == 1
    assert sum("idempotent-replayed" in copy.headers for copy in copies) == 19
    assert memory.count().value == 1


def test_a_retried_commit_gets_its_first_reply_and_not_a_conflict(api, memory):
    headers = KEY | {"If-None-Match": "*"}
    first = api.put("/facts/pump/status", json={"value": "shut"}, headers=headers)
    memory.state.commit("pump", "status", "open")
    retry = api.put(
        "/facts/pump/status", json={"value": "shut"}, headers=headers | {"Idempotency-Key": '"k-1"'}
    )
    assert (ok(retry), retry.headers["etag"]) == (ok(first), '"1"')
    assert memory.state.get("pump", "status").value == "open"


def test_a_key_is_for_one_request_of_one_identity_on_one_memory(server, api, memory):
    ok(api.post("/events", json={"text": "a"}, headers=KEY))
    assert refused(api.post("/events", json={"text": "b"}, headers=KEY)) == (422, "idempotency-key-reused")
    assert refused(api.post("/forget", json={"kind": "message"}, headers=KEY))[0] == 422
    ok(server.client(name="another").post("/events", json={"text": "b"}, headers=KEY))
    ok(server.client(memory="other").post("/events", json={"text": "c"}, headers=KEY))
    # A new token of the same name carries on where the old one stopped.
    assert "idempotent-replayed" in server.client().post("/events", json={"text": "a"}, headers=KEY).headers
    assert [event.text for event in memory.events()] == ["a", "b"]


def test_a_write_and_its_key_commit_together_or_not_at_all(api, memory, monkeypatch):
    assert refused(api.post("/events", json={"text": "a", "replaces": "none"}, headers=KEY))[0] == 400
    with monkeypatch.context() as broken:
        broken.setattr(stored_responses, "keep", lambda *arguments: 1 / 0)
        assert refused(api.post("/events", json={"text": "a"}, headers=KEY)) == (500, "internal")
    assert memory.count().value == 0
    assert ok(api.post("/events", json={"text": "a"}, headers=KEY))["seq"] == 1


def test_a_late_retry_does_not_bring_back_what_was_forgotten(api, memory):
    other = {"Idempotency-Key": "k-2"}
    event = ok(api.post("/events", json={"text": "secret"}, headers=KEY))
    kept = ok(api.post("/events", json={"text": "harmless"}, headers=other))
    memory.forget(ids=[event["id"]], scrub=False)
    assert refused(api.post("/events", json={"text": "secret"}, headers=KEY)) == (410, "reply-forgotten")
    assert ok(api.post("/events", json={"text": "harmless"}, headers=other)) == kept
    assert [event.text for event in memory.events()] == ["harmless"]


def test_retention_reaches_the_reply_to_a_repeated_event(api, memory, clock):
    memory.extend([{"id": "a", "text": "fleeting", "kind": "note"}, {"text": "lasting"}])
    memory.retention.set("note", timedelta(hours=1))
    assert ok(api.post("/events", json={"id": "a", "kind": "note"}, headers=KEY))["text"] == "fleeting"
    clock.advance(hours=2)
    memory.retention.apply(scrub=False)
    assert refused(api.post("/events", json={"id": "a", "kind": "note"}, headers=KEY))[0] == 410


def test_a_retried_forget_spares_what_came_after_it(api, memory):
    memory.append("old", kind="note")
    first = ok(api.post("/forget", json={"kind": "note"}, headers=KEY))
    memory.append("new", kind="note")
    assert ok(api.post("/forget", json={"kind": "note"}, headers=KEY)) == first
    assert [event.text for event in memory.events()] == ["new"]


def test_a_key_is_kept_for_a_day(server, api, clock):
    def seq_after(**waited):
        clock.advance(**waited)
        server.service.upkeep.sweep()
        return ok(api.post("/events", json={"text": "a"}, headers=KEY))["seq"]

    assert [seq_after(hours=0), seq_after(hours=23), seq_after(hours=2)] == [1, 1, 2]
