"""A write is no way to read: what a token without `read` is shown of what others stored."""

import pytest

from onceward.server.app import mcp_app
from tests.server.test_mcp import talk_to, use
from tests.support.server import ThreadedServer, ok, refused

SECRET = "s3cret"
REFUND = {"name": "refund", "identity": ["order"], "ignore": ["iban"], "contract": "idempotent"}
SCHEMA = {
    "properties": {
        "status": {"x-transitions": {SECRET: ["shut"], "shut": []}},
        "allergies": {"type": "array", "maxItems": 2},
        "code": {"maxLength": 3},
    }
}


def causes(result):
    return [note["cause"] for note in result.get("operation", result)["notes"]]


@pytest.fixture
def hidden(sqlite_store):
    """A memory in which others have stored the secret in every place that a write can touch."""
    memory = sqlite_store.memory("test")
    memory.state.commit("valve", "status", SECRET, by="dana", reason=SECRET, id="c1")
    memory.state.add("ann", "allergies", SECRET, by="dana")
    for id, subject, field, change in (
        ("fits", "pump", "status", "set"),
        ("other", "fan", "status", "set"),
        ("too-long", "door", "code", "set"),
        ("no-member", "bob", "allergies", "remove"),
    ):
        memory.state.propose(subject, field, SECRET, change=change, by="dana", reason=SECRET, id=id)
    memory.state.set_schema(SCHEMA)
    return memory


def changes_of_state(client):
    yield client.put("/facts/valve/status", json={"value": "open"})
    yield client.put("/facts/valve/status", json={"value": "open"}, headers={"If-Match": '"7"'})
    yield client.post(
        "/commits", json={"commits": [{"subject": "valve", "field": "status", "value": "open"}]}
    )
    opening = {"subject": "valve", "fact": {"field": "status", "value": "open", "committed": True}}
    yield client.post("/events", json=opening)
    yield client.post("/batches", json={"events": [opening]})
    yield client.post("/facts/ann/allergies/add", json={"value": "nuts"}, headers={"Idempotency-Key": "k"})
    yield client.post("/facts/ann/allergies/add", json={"value": "nuts"}, headers={"Idempotency-Key": "k"})
    yield client.post("/facts/ann/allergies/add", json={"value": "one too many"})
    yield client.post(
        "/proposals", json={"subject": "ann", "field": "allergies", "value": "x", "change": "add"}
    )
    yield client.post("/facts/ann/allergies/remove", json={"value": "nuts"})
    for proposal in ("fits", "too-long", "no-member"):
        yield client.post(f"/proposals/{proposal}/accept", json={})
    yield client.post("/proposals/other/reject", json={"reason": "no"})
    yield client.put("/schema", json={"schema": {"properties": {"status": {"maxLength": 1}}}})


@pytest.mark.parametrize("reads", [True, False])
def test_a_change_of_state_shows_stored_values_only_to_a_reader(sqlite_server, hidden, reads):
    client = sqlite_server.client("append propose commit admin" + " read" * reads)
    replies = list(changes_of_state(client))

    assert [SECRET in reply.text for reply in replies] == [reads] * len(replies)
    statuses = [409, 412, 409, 409, 409, 200, 200, 400, 400, 200, 200, 400, 404, 200, 200]
    assert [reply.status_code for reply in replies] == statuses
    assert ("withheld" in replies[5].text, replies[5].json()["version"]) == (not reads, 2)
    assert hidden.state.get("pump", "status").value == SECRET


def test_a_commit_is_shown_its_own_value_and_no_repeat_or_retraction_shows_another(sqlite_server, hidden):
    client = sqlite_server.client("commit")
    assert ok(client.put("/facts/door/code", json={"value": "abc"}))["value"] == "abc"
    assert "'abcd' is too long" in client.put("/facts/door/code", json={"value": "abcd"}).text

    repeat = client.put("/facts/valve/status", json={"value": "shut", "id": "c1"})
    retraction = client.delete("/facts/valve/status")

    assert (refused(repeat)[0], ok(retraction)["status"]) == (409, "retracted")
    assert SECRET not in repeat.text + retraction.text


def test_tools_quote_no_stored_value_in_a_refusal(sqlite_store, hidden):
    hidden.state.add("ann", "allergies", "nuts")

    async def scenario(client):
        fact = {"field": "allergies", "value": "x", "change": "add"}
        return [
            await use(client, "commit", subject="valve", field="status", value="open", expect=1),
            await use(client, "remember", text="Also x", subject="ann", fact=fact),
        ]

    with ThreadedServer(sqlite_store, lambda service: mcp_app(service, "test"), mcp_commits=True) as server:
        results = talk_to(server, scenario, "append propose commit")

    for result in results:
        assert ("schema" in result["message"], SECRET in result["message"]) == (True, False)


@pytest.mark.parametrize("reads", [True, False])
def test_anothers_operation_is_shown_only_to_a_reader(sqlite_server, reads):
    owner, other = sqlite_server.client("act", "owner"), sqlite_server.client("act" + " read" * reads)
    first = {"request": SECRET, "action": REFUND, "arguments": {"order": 1, "iban": SECRET}}
    path = f"/operations/{ok(owner.post('/operations', json=first))['key']}"
    assert ok(owner.post(f"{path}/claim"))["granted"]

    replies = [
        other.post("/operations", json=first | {"request": "r2", "arguments": {"order": 1, "iban": "guess"}}),
        other.post(f"{path}/claim"),
        other.post(f"{path}/renew", json={"attempt": 1}),
    ]
    ok(owner.post(f"{path}/report", json={"attempt": 1, "result": "unknown", "detail": SECRET}))
    replies.append(other.post(f"{path}/lookup", json={}))
    own = ok(owner.post(f"{path}/receipt", json={"receipt": {"to": SECRET}}))
    replies += [
        other.post(f"{path}/report", json={"attempt": 1, "result": "unknown"}),
        other.post(f"{path}/receipt", json={"receipt": 1}),
    ]

    for reply in replies:
        assert (SECRET in reply.text, "withheld" in causes(ok(reply))) == (reads, not reads)
    assert ok(replies[-1])["status"] == "completed"
    assert (own["arguments"]["iban"], own["receipt"]) == (SECRET, {"to": SECRET})


def test_a_granted_claim_gives_what_to_send_unless_the_policy_names_other_senders(
    sqlite_server, sqlite_store
):
    memory, sender = sqlite_store.memory("test"), sqlite_server.client("act", "sender")
    keys = [memory.request(SECRET).prepare(REFUND, {"order": n}, by="app").key for n in (1, 2)]

    granted = sender.post(f"/operations/{keys[0]}/claim")
    memory.actions.set_policy([{"by": "app", "then": "allow"}])
    denied = ok(sender.post(f"/operations/{keys[1]}/claim"))

    assert (ok(granted)["operation"]["arguments"], SECRET in granted.text) == ({"order": 1}, False)
    assert (denied["granted"], denied["operation"]["arguments"]) == (False, {})
    assert "denied" in causes(denied)
