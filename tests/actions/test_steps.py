"""Prepare, claim and report, for a caller that does the sending."""

import pytest

from onceward import Conflict, InvalidInput
from tests.support.billing import ORDER, Billing, causes, state

ONCE = {"name": "refund", "identity": ["order"], "ignore": ["memo"], "lease": 10}
KEYED = ONCE | {"contract": {"retention": 86_400}}


def claimed(memory, declaration):
    key = memory.request("m1").prepare(declaration, ORDER).key
    assert memory.actions.claim(key).attempt == 1
    return key


def test_the_steps_and_act_share_their_operations(memory):
    key = claimed(memory, KEYED)
    assert memory.request("m1").prepare(KEYED, ORDER).key == key
    reports = [memory.actions.report(key, 1, "completed", receipt={"id": 1}) for _ in range(2)]

    assert reports[0] == reports[1]
    assert Billing().act(memory).receipt == {"id": 1}


@pytest.mark.parametrize(("declaration", "granted"), [(ONCE, False), (KEYED, True)])
def test_an_expired_lease_means_unknown_not_free(memory, clock, declaration, granted):
    key = claimed(memory, declaration)
    clock.advance(seconds=9)
    assert memory.actions.renew(key, 1).granted
    clock.advance(seconds=9)
    assert not memory.actions.claim(key).granted
    with pytest.raises(Conflict, match="is sending"):
        memory.actions.resolve(key, "not-sent", by="dana")

    clock.advance(seconds=1)

    assert state(memory.actions.get(key)) == ("unknown", "lease-expired")
    assert not memory.actions.renew(key, 1).granted
    assert memory.actions.claim(key).granted is granted


def test_late_news_of_one_attempt_does_not_end_the_next(memory, clock):
    key = claimed(memory, KEYED)
    clock.advance(seconds=10)
    memory.actions.claim(key)

    assert state(memory.actions.report(key, 1, "not-sent")) == ("unknown", "in-flight")
    assert memory.actions.report(key, 2, "not-sent").status == "not-sent"


@pytest.mark.parametrize("again", [False, True])
def test_an_operation_that_was_not_sent_stays_open_only_if_asked(sqlite_memory, again):
    key = claimed(sqlite_memory, ONCE)
    sqlite_memory.actions.report(key, 1, "not-sent", again=again)

    assert sqlite_memory.actions.claim(key).granted is again


def test_the_callers_lookups_are_recorded(sqlite_memory):
    key = claimed(sqlite_memory, ONCE)
    sqlite_memory.actions.report(key, 1, "unknown", cause="timeout")

    assert "absent" in causes(sqlite_memory.actions.report_lookup(key, None))
    assert sqlite_memory.actions.report_lookup(key, {"id": 1}).status == "completed"


def test_no_report_or_receipt_gets_around_an_approval(sqlite_memory):
    key = sqlite_memory.request("m1").prepare(ONCE | {"approval": True}, ORDER).key

    assert not sqlite_memory.actions.claim(key).granted
    assert sqlite_memory.actions.deliver(key, {"id": 1}).status == "awaiting-approval"
    with pytest.raises(InvalidInput, match="no attempt 1"):
        sqlite_memory.actions.report(key, 1, "completed")


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": None},
        {"contract": "keyed"},
        {"contract": {}},
        {"lease": -1},
        {"identity": ["id"]},
        {"once": 1},
    ],
)
def test_a_bad_declaration_is_refused(sqlite_memory, wrong):
    with pytest.raises(InvalidInput):
        sqlite_memory.request("m1").prepare(ONCE | wrong, ORDER)
