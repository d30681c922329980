"""Requests, operations and attempts."""

import asyncio
import uuid
from datetime import timedelta

import pytest

import onceward
from onceward import Conflict, InvalidInput, NotSent, Refused
from onceward.internal import ledger_of
from tests.support.billing import ORDER, REPLY_LOST, Billing, causes, state


def test_the_key_is_stored_before_anything_is_sent(url, memory, clock):
    def read_from_elsewhere(op):
        with onceward.open(url, embedder=None, clock=clock) as other:
            return state(other.memory("test").actions.get(op.key))

    outcome = Billing(read_from_elsewhere).act(memory)

    assert outcome.receipt == ["unknown", "in-flight"]
    assert uuid.UUID(outcome.key).version == 4


def test_pinned_ids_do_not_pin_keys(sqlite_url):
    with onceward.open(sqlite_url, embedder=None, ids=lambda: "same") as store:
        assert Billing().act(store.memory("a")).key != Billing().act(store.memory("b")).key


def test_a_repeated_or_reworded_call_is_the_same_operation(memory):
    billing = Billing(REPLY_LOST)
    keys = {
        billing.act(memory, memo=memo, cents=cents).key for memo, cents in [("a", 1), ("b", 1.0), ("c", 1)]
    }

    assert billing.sent == [(keys.pop(), ORDER | {"cents": 1, "memo": "a"})] * 2
    assert not keys


@pytest.mark.parametrize("first", [None, TimeoutError()], ids=["completed", "unknown"])
def test_other_arguments_are_a_conflict(memory, first):
    billing = Billing(first)
    billing.act(memory)

    with pytest.raises(Conflict, match=r"\((completed|unknown)\), .*cents"):
        billing.act(memory, cents=9900)
    assert len(billing.sent) == 1


def test_a_default_that_is_spelt_out_is_no_other_argument(sqlite_memory):
    act = sqlite_memory.request("m1").act
    page = onceward.action(name="page")(lambda op, level=1: level)

    assert act(page).key == act(page, {"level": 1}).key


def test_another_identity_request_or_memory_is_another_operation(store, memory):
    billing = Billing()
    billing.act(memory)
    billing.act(memory, order="B-1")
    billing.act(memory, "m2")
    billing.act(store.memory("other"))

    assert len(billing.saved) == 4
    with pytest.raises(onceward.NotFound):
        store.memory("other").actions.get(billing.keys[0])


def test_a_request_that_arrives_during_doubt_attaches_for_good(memory):
    billing = Billing(REPLY_LOST, contract=None)
    first, second = billing.act(memory), billing.act(memory, "m2")
    assert (second.key, second.status, "attached" in causes(second)) == (first.key, "unknown", True)
    with pytest.raises(Conflict):
        billing.act(memory, "m3", cents=1)

    memory.actions.deliver(first.key, {"refund": 1})

    assert billing.act(memory, "m2").key == first.key
    assert [op.key for op in memory.actions.list(request="m2")] == [first.key]
    assert billing.act(memory, "m3").key != first.key


@pytest.mark.parametrize(("once_per", "refunds"), [("request", 3), (timedelta(hours=1), 2), ("ever", 1)])
def test_once_per_says_how_long_a_completion_answers_new_requests(memory, clock, once_per, refunds):
    billing = Billing(once_per=once_per)
    for request in ("m1", "m2", "m3"):
        assert billing.act(memory, request).status == "completed"
        clock.advance(minutes=40)

    assert len(billing.sent) == refunds


def test_after_no_effect_the_request_opens_a_successor_that_all_attached_requests_share(memory):
    def attach_then_fail(op):
        billing.act(memory, "m2")
        raise NotSent("no route")

    billing = Billing(attach_then_fail)
    first = billing.act(memory)
    second = billing.act(memory, "m2")

    assert (first.status, second.status) == ("not-sent", "completed")
    assert memory.actions.get(first.key).successor == second.key != first.key
    assert billing.act(memory, "m1").key == second.key
    assert len(billing.saved) == 1


def test_a_refusal_is_final_for_its_payload_but_a_corrected_one_takes_a_new_key(memory):
    billing = Billing(Refused("too much"), attempts=3)
    refused = billing.act(memory)

    assert state(billing.act(memory)) == ("refused", "refused")
    assert billing.act(memory, cents=100).status == "completed"
    assert billing.keys[0] == refused.key != billing.keys[1]


def test_a_send_cannot_change_the_frozen_payload(sqlite_memory):
    seen = []

    @onceward.action(contract=onceward.Idempotent(), backoff=timedelta(0))
    def tag(op, labels):
        seen.append(list(labels))
        labels.append("more")
        raise TimeoutError

    assert sqlite_memory.request("m1").act(tag, {"labels": ["a"]}).arguments == {"labels": ["a"]}
    assert seen == [["a"]] * 3


def test_a_compensation_follows_only_a_confirmed_completion_and_is_done_once(memory):
    billing, undone = Billing(REPLY_LOST), []
    undo = onceward.action(name="undo")(lambda op: undone.append(op.compensates))
    key = billing.act(memory).key
    with pytest.raises(Conflict, match="not confirmed"):
        memory.request("m2").act(undo, compensates=key)

    billing.act(memory)
    outcomes = {memory.request(request).act(undo, compensates=key).key for request in ("m2", "m3")}

    assert (undone, len(outcomes)) == ([key], 1)
    assert causes(memory.actions.get(key)) == {"compensation"}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ({"order": "A"}, {}, "needs the argument 'cents'"),
        (ORDER | {"cent": 1}, {}, "did you mean 'cents'"),
        (ORDER | {"cents": float("nan")}, {}, "JSON cannot hold"),
        (["A-7"], {}, "must be a mapping"),
        (ORDER, {"requires": [None]}, "not a fact"),
        (ORDER, {"sources": "m1"}, "must be a list"),
        (ORDER, {"attempts": 0}, "attempts"),
    ],
)
def test_a_bad_call_is_refused_before_anything_is_stored(sqlite_memory, arguments, options, message):
    with pytest.raises(InvalidInput, match=message):
        sqlite_memory.request("m1").act(Billing().refund, arguments, **options)
    assert not sqlite_memory.exists


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"identity": "order"}, "must list"),
        ({"identity": ("ordr",)}, "did you mean 'order'"),
        ({"identity": ("order",), "ignore": ("order",)}, "both"),
        ({"contract": onceward.Keyed}, "contract must be"),
        ({"once_per": "day"}, "once_per"),
        ({"lease": 30}, "timedelta"),
        ({"lookup": "find"}, "must be a function"),
        ({"name": None}, "no name of its own"),
        ({"identity": ("op",)}, "takes the operation first"),
        ({"verify": asyncio.sleep}, "not async"),
        ({"approval": asyncio.sleep}, "not async"),
    ],
)
def test_a_bad_declaration_is_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        onceward.action(**{"name": "refund", **options})(lambda op, order: None)


def test_an_action_tells_what_a_tool_schema_needs():
    @onceward.action
    def refund(op, order: "str", cents: int = 0):
        """Pays back."""

    assert (refund.name, refund.description) == ("refund", "Pays back.")
    assert str(refund.signature) == "(order: str, cents: int = 0)"


def test_nothing_is_sent_inside_a_transaction(sqlite_memory):
    with ledger_of(sqlite_memory).write(), pytest.raises(InvalidInput, match="inside a transaction"):
        Billing().act(sqlite_memory)


def test_a_person_can_allow_one_repeat_of_a_completion(memory):
    billing = Billing(once_per="ever")
    keys = []
    for number in range(2):
        keys.append(billing.act(memory, f"msg-{number}").key)
        assert billing.act(memory, f"again-{number}").key == keys[-1]
        with pytest.raises(onceward.Denied):
            memory.actions.allow_repeat(keys[-1], by="agent")
        assert memory.actions.allow_repeat(keys[-1], by="dana").status == "completed"
    assert keys[0] != keys[1] and memory.verify().ok
