"""Fresh observations. The races lab counts what each policy does; these are the edges."""

from dataclasses import replace

import pytest

import onceward
from onceward.actions import Observe, RevisionConflict
from onceward.actions.operations import engine_of
from tests.support.billing import Billing, causes, state


class Shelf:
    def __init__(self, policy, *failures, **options):
        self.stock, self.reads, self.sent, self.failures = [1, 1], 0, [], list(failures)
        observe = Observe(self.read, self.decide, policy=policy, fills=("bin",))
        self.take = onceward.action(name="take", observe=observe, **options)(self.send)

    def read(self, arguments):
        self.reads += 1
        return list(self.stock), self.reads

    def decide(self, stock, arguments):
        return {"bin": stock.index(1)} if 1 in stock else None

    def send(self, op, bin):
        self.sent.append((op.key, bin, op.if_match))
        if self.failures:
            raise self.failures.pop(0)


def test_deciding_again_is_bounded_and_each_decision_has_its_own_key(memory):
    shelf = Shelf("checked", *[RevisionConflict()] * 5)

    assert state(memory.request("m1").act(shelf.take)) == ("refused", "revision-conflict")
    assert [if_match for _, _, if_match in shelf.sent] == ["1", "2", "3"]
    assert len({key for key, _, _ in shelf.sent}) == 3


def test_a_conflict_after_an_unanswered_attempt_may_be_that_attempts_own_doing(sqlite_memory):
    shelf = Shelf("checked", TimeoutError(), RevisionConflict(), contract=onceward.Idempotent())
    engine_of(sqlite_memory.actions).sleep = lambda seconds: None

    assert sqlite_memory.request("m1").act(shelf.take).status == "unknown"
    assert (shelf.reads, shelf.sent[0]) == (1, shelf.sent[1])


def test_a_repeated_call_does_not_decide_again(sqlite_memory):
    shelf = Shelf("refresh")
    first = sqlite_memory.request("m1").act(shelf.take)
    shelf.stock = [0, 1]

    assert sqlite_memory.request("m1").act(shelf.take).key == first.key
    assert (shelf.reads, list(shelf.take.signature.parameters)) == (1, [])


def test_the_cached_policy_observes_only_when_it_has_nothing(memory):
    shelf = Shelf("cached")
    for request in ("m1", "m2"):
        memory.request(request).act(shelf.take)

    assert (shelf.reads, len(shelf.sent)) == (1, 2)


def test_a_failed_observation_sends_nothing(sqlite_memory):
    shelf = Shelf("refresh")
    shelf.stock = None

    assert state(sqlite_memory.request("m1").act(shelf.take)) == ("not-sent", "observation-failed")


@pytest.mark.parametrize(
    ("stock", "status", "bin"),
    [([1, 0], "completed", 0), ([0, 1], "awaiting-approval", 1), ([0, 0], "not-sent", 0)],
)
def test_a_decision_that_waited_for_approval_is_checked_afresh(sqlite_memory, stock, status, bin):
    shelf = Shelf("refresh", approval=True)
    sqlite_memory.actions.approve(sqlite_memory.request("m1").act(shelf.take).key, by="dana")
    shelf.stock = stock

    (op,) = sqlite_memory.actions.reconcile()

    assert (op.status, op.arguments, len(shelf.sent)) == (status, {"bin": bin}, status == "completed")


def test_a_decision_that_raises_does_not_keep_reconcile_from_the_other_operations(sqlite_memory):
    shelf, billing = Shelf("refresh", approval=True), Billing(TimeoutError())
    sqlite_memory.actions.approve(sqlite_memory.request("m1").act(shelf.take).key, by="dana")
    billing.act(sqlite_memory)
    shelf.take = replace(shelf.take, observe=replace(shelf.take.observe, read=lambda _: (None, 1)))

    stuck, settled = sqlite_memory.actions.reconcile([shelf.take, billing.refund])

    assert "not-reconciled" in causes(stuck)
    assert settled.status == "completed"
