"""Only evidence changes a status, and only a contract allows a resend."""

import asyncio
import threading
from dataclasses import replace
from datetime import timedelta
from fractions import Fraction

import httpx
import pydantic
import pytest

import onceward
from onceward import Conflict, Idempotent, Keyed, NotSent, Refused
from onceward.actions import KeyMismatch, table
from onceward.actions.executor import on_loop
from onceward.actions.operations import engine_of
from tests.support.billing import REPLY_LOST, Billing, causes, state


def kinds(memory, key):
    return [happening.kind for happening in memory.actions.get(key).history]


@pytest.mark.parametrize(
    ("error", "cause"),
    [(TimeoutError(), "timeout"), (ConnectionResetError(), "connection"), (KeyError(), "error")],
)
def test_any_other_exception_is_unknown_and_without_a_contract_is_never_resent(memory, clock, error, cause):
    billing = Billing(error, contract=None, attempts=3)
    billing.act(memory)
    memory.append("The refund failed.", role="assistant")
    clock.advance(days=30)

    assert state(billing.act(memory)) == ("unknown", cause)
    assert [op.status for op in memory.actions.reconcile()] == ["unknown"]
    assert len(billing.sent) == 1


def test_an_interrupt_is_recorded_and_passed_on(sqlite_memory):
    with pytest.raises(KeyboardInterrupt):
        Billing(KeyboardInterrupt()).act(sqlite_memory)
    assert state(sqlite_memory.actions.list()[0]) == ("unknown", "interrupted")


def test_a_keyed_action_is_resent_with_a_growing_backoff_up_to_its_bounds(sqlite_memory):
    pauses = []
    engine_of(sqlite_memory.actions).sleep = pauses.append
    billing = Billing(*[TimeoutError()] * 9, attempts=3, max_attempts=4, backoff=timedelta(seconds=2))

    assert state(billing.act(sqlite_memory)) == ("unknown", "timeout")
    assert 1 <= pauses[0] <= 2 <= pauses[1] <= 4
    assert state(billing.act(sqlite_memory)) == ("unknown", "attempts-exhausted")
    assert billing.keys == billing.keys[:1] * 4


def test_retention_less_the_margin_counts_from_the_first_attempt(memory, clock):
    billing = Billing(*[TimeoutError()] * 3, contract=Keyed(timedelta(hours=10)))
    billing.act(memory)
    clock.advance(hours=8, minutes=59)
    billing.act(memory)
    clock.advance(minutes=1)

    assert state(billing.act(memory)) == ("unknown", "key-expired")
    clock.advance(hours=-5)
    assert state(billing.act(memory)) == ("unknown", "key-expired")
    assert len(billing.sent) == 2


def test_an_idempotent_action_is_resent_at_any_time(memory, clock):
    billing = Billing(TimeoutError(), contract=Idempotent())
    billing.act(memory)
    clock.advance(days=400)

    assert billing.act(memory).status == "completed"


@pytest.mark.parametrize("contracts", [(None, Idempotent()), (Idempotent(), None)])
def test_a_resend_needs_the_contract_both_then_and_now(sqlite_memory, contracts):
    Billing(TimeoutError(), contract=contracts[0]).act(sqlite_memory)

    assert Billing(contract=contracts[1]).act(sqlite_memory).status == "unknown"


@pytest.mark.parametrize("later", [NotSent(cause="rate-limited"), Refused(cause="unauthorized")])
def test_a_later_rejection_does_not_clear_an_earlier_unknown_attempt(memory, later):
    assert Billing(REPLY_LOST, later, attempts=2).act(memory).status == "unknown"


def test_the_services_stored_refusal_speaks_for_every_attempt(memory):
    assert Billing(TimeoutError(), Refused(for_key=True), attempts=2).act(memory).status == "refused"


def test_absent_reserves_nothing_and_is_kept_beside_a_completion(memory):
    billing = Billing(TimeoutError(), contract=None, lookup=True)
    key = billing.act(memory).key
    again = billing.act(memory, "m2")
    assert (again.key, again.status, "absent" in causes(again)) == (key, "unknown", True)

    memory.actions.deliver(key, {"refund": 1})
    memory.actions.deliver(key, {"refund": 2})
    after = memory.actions.look_up(key)

    assert (after.status, after.receipt) == ("completed", {"refund": 1})
    assert kinds(memory, key) == ["claimed", "no-answer", "attached", "absent", "receipt", "absent"]


def test_a_lookup_settles_without_a_resend(memory):
    billing = Billing(REPLY_LOST, lookup=True)
    billing.act(memory)

    assert billing.act(memory).receipt == {"refund": 1}
    assert len(billing.sent) == 1


@pytest.mark.parametrize("lookup", [lambda op: 1 / 0, lambda op: False, lambda op: []])
def test_a_lookup_that_gives_no_answer_is_neither_found_nor_absent(sqlite_memory, lookup):
    billing = Billing(TimeoutError(), contract=None, lookup=lookup)
    billing.act(sqlite_memory)
    outcome = billing.act(sqlite_memory)

    assert outcome.status == "unknown"
    assert causes(outcome) & {"lookup-failed", "absent"} == {"lookup-failed"}


def test_endless_lookups_do_not_grow_the_history_without_end(sqlite_memory):
    key = Billing(TimeoutError(), contract=None, lookup=True).act(sqlite_memory).key
    for _ in range(40):
        sqlite_memory.actions.reconcile()

    assert kinds(sqlite_memory, key).count("absent") == 25


def test_a_receipt_for_another_key_or_payload_does_not_end_the_wait(memory):
    billing = Billing(
        lambda op: {"idempotency_key": "another"}, verify=lambda op, receipt: "cents" not in receipt
    )
    outcome = billing.act(memory)
    assert state(outcome) == ("unknown", "receipt-rejected")

    for rejected in (
        memory.actions.deliver(outcome.key, {"id": 1}, arguments=outcome.arguments | {"cents": 1}),
        memory.actions.deliver(outcome.key, {"cents": 1}),
    ):
        assert (rejected.status, "receipt-rejected" in causes(rejected)) == ("unknown", True)
    assert memory.actions.deliver(outcome.key, {"id": 1}, arguments=outcome.arguments).status == "completed"


def test_a_receipt_of_any_shape_completes(sqlite_memory):
    class Refund(pydantic.BaseModel):
        id: int

    billing = Billing(lambda op: Refund(id=7), lambda op: Fraction(3, 2), lambda op: None)
    model, other, nothing = (billing.act(sqlite_memory, request) for request in "abc")

    assert {model.status, other.status, nothing.status} == {"completed"}
    assert (model.receipt, other.receipt, causes(other)) == (
        {"id": 7},
        "Fraction(3, 2)",
        {"receipt-not-json", "done-before"},
    )


def test_a_receipt_outweighs_a_persons_word_and_says_so(memory):
    key = Billing(REPLY_LOST).act(memory).key
    assert state(memory.actions.resolve(key, "not-sent", by="dana", reason="not on the statement")) == (
        "not-sent",
        "resolved",
    )

    late = memory.actions.deliver(key, {"refund": 1})

    assert (late.status, causes(late)) == ("completed", {"contradicted"})
    with pytest.raises(Conflict, match="completed"):
        memory.actions.resolve(key, "refused", by="dana")


def test_reconcile_names_an_action_that_it_was_not_given(store, memory):
    Billing(REPLY_LOST).act(memory)
    examined = store.memory("test").actions.reconcile()

    assert ([op.status for op in examined], causes(examined)) == (["unknown"], {"unknown-action"})


def test_a_send_that_outlasts_its_lease_keeps_it(sqlite_memory, clock, monkeypatch):
    renewed, engine = threading.Semaphore(0), sqlite_memory.actions._engine
    renew = engine.renew
    monkeypatch.setattr(engine, "renew", lambda *attempt: (renew(*attempt), renewed.release()))

    def slow(op):
        for _ in range(3):
            clock.advance(milliseconds=20)
            while sqlite_memory.actions.get(op.key).history[0].until < clock.now + timedelta(milliseconds=30):
                assert renewed.acquire(timeout=30)
        return state(billing.act(sqlite_memory))

    billing = Billing(slow, lease=timedelta(milliseconds=30))

    assert billing.act(sqlite_memory).receipt == ["unknown", "in-flight"]
    assert len(billing.sent) == 1


def test_sends_and_lookups_may_be_async_with_or_without_a_running_loop(sqlite_memory):
    async def found(op):
        return {"found": True}

    @onceward.action(lookup=found)
    async def ping(op):
        await asyncio.sleep(0)
        raise TimeoutError

    async def from_a_loop():
        return sqlite_memory.request("m1").act(ping)

    assert state(sqlite_memory.request("m1").act(ping)) == ("unknown", "timeout")
    assert asyncio.run(from_a_loop()).receipt == {"found": True}


def test_an_async_send_can_run_on_the_callers_loop(sqlite_memory):
    async def main():
        loop = asyncio.get_running_loop()

        async def send(op, **arguments):
            return asyncio.get_running_loop() is loop

        billing = Billing()
        billing.refund = replace(billing.refund, send=send)
        with on_loop(loop):
            return await asyncio.to_thread(billing.act, sqlite_memory)

    assert asyncio.run(main()).receipt is True


@pytest.mark.parametrize("successor", [NotSent(), TimeoutError()], ids=["closed", "unknown"])
def test_a_late_receipt_stops_the_successor_and_answers_its_request(memory, successor):
    billing = Billing(TimeoutError(), successor)
    first = billing.act(memory).key
    memory.actions.resolve(first, "not-sent", by="dana")
    second = billing.act(memory)

    memory.actions.deliver(first, {"refund": 1})
    memory.actions.reconcile(billing.refund)
    if second.status == "unknown":
        assert state(billing.act(memory)) == ("unknown", "already-done")
        memory.actions.resolve(second.key, "not-sent", by="dana")

    answer = billing.act(memory)
    assert (answer.key, answer.status) == (first, "completed")
    assert billing.keys == [first, second.key]


@pytest.mark.parametrize("nothing", [httpx.Response(404), httpx.Response(500), 0, set()], ids=repr)
def test_a_lookup_that_returns_an_error_page_or_a_count_of_none_completes_nothing(sqlite_memory, nothing):
    billing = Billing(TimeoutError(), lookup=lambda op: nothing)

    assert sqlite_memory.actions.look_up(billing.act(sqlite_memory).key).status == "unknown"


@pytest.mark.parametrize(("code", "status"), [(201, "completed"), (500, "unknown")])
def test_a_returned_http_response_is_a_receipt_only_if_it_is_a_success(sqlite_memory, code, status):
    assert Billing(lambda op: httpx.Response(code)).act(sqlite_memory).status == status


@pytest.mark.parametrize(("earlier", "status"), [((), "unknown"), ((TimeoutError(),), "completed")])
def test_a_record_under_a_mismatched_key_is_ours_only_if_we_sent_before(sqlite_memory, earlier, status):
    billing = Billing(*earlier, KeyMismatch(), attempts=2, lookup=lambda op: {"refund": 1})

    assert sqlite_memory.actions.look_up(billing.act(sqlite_memory).key).status == status


def test_a_store_that_fails_after_the_send_does_not_pass_for_a_failed_send(sqlite_memory, monkeypatch):
    def full(tx, record, **options):
        raise onceward.StorageError("the disk is full")

    with (
        monkeypatch.context() as patch,
        pytest.raises(onceward.StorageError, match=r"may have been done.*full"),
    ):
        patch.setattr(table, "update", full)
        Billing().act(sqlite_memory)

    assert [op.status for op in sqlite_memory.actions.list()] == ["unknown"]
