"""Holding a store's sends, and what an operator does meanwhile about operations that a restore has lost."""

import pytest

import onceward
from onceward import Conflict
from onceward.worker import Worker, WorkerOptions
from tests.support.billing import REPLY_LOST, Billing, causes
from tests.support.rewinds import back_up
from tests.worker.test_worker import Log


def test_no_caller_or_worker_sends_until_the_hold_is_released(url, store, memory, clock):
    billing = Billing(TimeoutError())
    unknown = billing.act(memory, order="unknown")
    worker = Worker(store, WorkerOptions(actions=[billing.refund]), Log(), 600)
    with onceward.open(url, embedder=None, clock=clock) as operator:
        operator.actions.hold()
        began = clock.now
        new = billing.act(store.memory("new"))
        clock.advance(hours=1)
        operator.actions.hold()
        worker.sweep()
        claim = memory.actions.claim(unknown.key)
        others = [billing.act(memory, order="unknown"), *store.actions.reconcile(billing.refund)]

        assert (store.actions.held_since, len(billing.sent), claim.granted) == (began, 1, False)
        assert (new.status, causes(new)) == ("not-sent", {"sends-held", "pending"})
        assert "has held all sends" in str(new)
        assert ["sends-held" in causes(each) for each in (claim, *others)] == [True] * 4
        operator.actions.release()

    worker.sweep()
    assert [op.status for op in store.actions.list()] == ["completed"] * 2
    assert (store.actions.held_since, len(billing.sent)) == (None, 3)


def test_a_hold_stops_the_next_attempt_of_a_call_under_way(sqlite_url, clock):
    def hold_and_fail(op):
        store.actions.hold()
        raise TimeoutError

    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        billing = Billing(hold_and_fail, attempts=3)
        assert (billing.act(store.memory("m")).status, len(billing.sent)) == ("unknown", 1)


def test_what_a_restore_lost_is_recorded_under_a_hold_and_is_not_paid_again(url, store, memory):
    store.actions.set_policy([{"then": "allow", "cap": {"max": 3, "per": "day"}}])
    billing, asking = Billing(REPLY_LOST, lookup=True, once_per="ever"), Billing(approval=True)
    unknown, waiting = billing.act(memory, order="unknown"), asking.act(memory, order="approved")
    restore = back_up(url)
    memory.actions.approve(waiting.key, by="dana")
    asking.act(memory, order="approved")
    paid = billing.act(memory, order="lost")

    restore()
    store.actions.hold()
    store.actions.reconcile(billing.refund)
    memory.actions.resolve(waiting.key, "completed", by="dana")
    again = billing.act(memory, order="lost")
    with pytest.raises(Conflict, match="cannot be resolved"):
        memory.actions.resolve(again.key, "refused", by="dana")
    memory.actions.resolve(again.key, "completed", by="dana", receipt=paid.receipt)
    store.actions.release()

    assert memory.actions.get(unknown.key).status == "completed"
    assert billing.act(memory, "m2", order="lost").receipt == paid.receipt
    assert asking.act(memory, order="approved").status == "completed"
    over = billing.act(memory, order="fourth")
    assert (over.cause, len(billing.sent), len(asking.sent)) == ("over-cap", 2, 1)
    with pytest.raises(Conflict, match="while the store's sends are held"):
        memory.actions.resolve(over.key, "completed", by="dana")
    assert memory.verify().ok
