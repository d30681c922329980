"""`reconcile` runs on a timer, with nobody there to ask again."""

import pytest

from onceward import NotSent
from tests.support.billing import Billing, causes, state


@pytest.mark.parametrize("failure", [TimeoutError(), NotSent()], ids=["timeouts", "turned-away"])
def test_an_outage_neither_spends_every_attempt_nor_drops_the_operation(memory, clock, failure):
    billing = Billing(*[failure] * 99, attempts=3)
    key = memory.request("m1").prepare(billing.refund.declaration, {"order": "A-7", "cents": 1}).key
    for _ in range(45):
        (op,) = memory.actions.reconcile(billing.refund)
        clock.advance(minutes=2)
    assert "backing-off" in causes(op)

    billing.script.clear()
    clock.advance(hours=1)

    assert [op.status for op in memory.actions.reconcile(billing.refund)] == ["completed"]
    assert set(billing.keys) == {key}


def test_a_service_that_never_comes_back_is_given_up(sqlite_memory, clock):
    billing = Billing(*[NotSent()] * 99, contract=None)
    key = sqlite_memory.request("m1").prepare(billing.refund.declaration, {"order": "A-7", "cents": 1}).key
    for _ in range(24):
        sqlite_memory.actions.reconcile(billing.refund)
        clock.advance(hours=1)

    assert state(sqlite_memory.actions.get(key)) == ("not-sent", "attempts-exhausted")
    assert len(billing.sent) == 12
