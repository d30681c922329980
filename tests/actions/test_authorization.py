"""Basis, policy and approval."""

from datetime import timedelta

import pytest

from onceward import Conflict, Denied, InvalidInput, NotSent
from onceward.actions.policy import judge, parse_rules
from tests.support.billing import REPLY_LOST, Billing, causes, state

POLICY = [
    {"action": "refund", "arguments": {"cents": {"gt": 5000}}, "then": "approve"},
    {"action": "refund", "by": ["agent", "support-*"], "then": "allow"},
]


def goal(memory, value="open"):
    return memory.state.commit("A-7", "status", value)


def test_a_basis_that_has_moved_sends_nothing_even_if_its_wording_is_restored(memory):
    billing, old = Billing(), goal(memory)
    goal(memory, "shut")
    restored = goal(memory)

    outcomes = [billing.act(memory, requires=[old]) for _ in range(2)]

    assert [(*state(each), each.current) for each in outcomes] == [("not-sent", "stale", False)] * 2
    assert (billing.sent, memory.actions.list().total) == ([], 1)
    assert billing.act(memory, requires=[restored]).status == "completed"


def test_the_basis_is_checked_again_for_every_attempt(memory):
    def time_out_while_the_goal_changes(op):
        goal(memory, "shut")
        raise TimeoutError

    billing = Billing(time_out_while_the_goal_changes, attempts=3)
    outcome = billing.act(memory, requires=[goal(memory)])

    assert (*state(outcome), outcome.current, len(billing.sent)) == ("unknown", "timeout", False, 1)


def test_a_stale_unknown_operation_holds_its_identity_until_it_is_superseded(memory):
    billing = Billing(REPLY_LOST)
    old = billing.act(memory, requires=[goal(memory)])
    new_goal = goal(memory, "shut")
    assert billing.act(memory, "m2", requires=[new_goal]).key == old.key

    assert memory.actions.supersede(old.key, by="dana").status == "unknown"
    new = billing.act(memory, "m3", requires=[new_goal])
    history = memory.actions.deliver(old.key, {"refund": 1})

    assert (new.status, new.current, history.status, history.current) == (
        "completed",
        True,
        "completed",
        False,
    )
    assert billing.keys == [old.key, new.key]


def test_a_caller_whose_own_basis_has_moved_does_not_resend_anothers_operation(sqlite_memory):
    billing, old = Billing(TimeoutError()), goal(sqlite_memory)
    billing.act(sqlite_memory)
    goal(sqlite_memory, "shut")

    assert "stale" in causes(billing.act(sqlite_memory, requires=[old]))
    assert len(billing.sent) == 1


def test_an_approval_of_one_payload_does_not_approve_another(memory):
    billing = Billing(approval=True)
    waiting = billing.act(memory)
    assert waiting.status == "awaiting-approval"
    memory.actions.approve(waiting.key, by="dana")

    with pytest.raises(Conflict):
        billing.act(memory, cents=9900)
    assert billing.act(memory, order="B-1").status == "awaiting-approval"
    assert billing.sent == []

    assert billing.act(memory, memo="and another thing").status == "completed"
    assert billing.sent == [(waiting.key, waiting.arguments)]
    assert billing.act(memory, "m2").status == "awaiting-approval"


def test_an_approval_ends_with_its_basis(memory):
    billing = Billing(approval=True)
    key = billing.act(memory, requires=[goal(memory)]).key
    memory.actions.approve(key, by="dana")
    new_goal = goal(memory, "shut")

    assert [(op.key, op.cause) for op in memory.actions.list(status="not-sent")] == [(key, "stale")]
    assert memory.actions.list(status="unresolved").total == 0
    assert billing.act(memory, requires=[new_goal]).status == "awaiting-approval"


def test_an_approval_expires_also_between_attempts(memory, clock):
    billing = Billing(TimeoutError(), approval=lambda arguments: arguments["cents"] > 100)
    key = billing.act(memory).key
    memory.actions.approve(key, by="dana", valid_for=timedelta(minutes=5))
    clock.advance(minutes=5)
    assert state(billing.act(memory)) == ("awaiting-approval", "approval-expired")

    memory.actions.approve(key, by="dana", valid_for=timedelta(minutes=5))
    billing.act(memory)
    clock.advance(minutes=5)
    assert state(billing.act(memory)) == ("unknown", "approval-expired")

    memory.actions.approve(key, by="dana")
    assert [op.status for op in memory.actions.reconcile()] == ["completed"]
    assert billing.act(memory, "m2", cents=100).status == "completed"


@pytest.mark.parametrize(("cents", "status"), [(4200, "completed"), (4201, "awaiting-approval")])
def test_a_successor_keeps_the_approval_only_for_the_same_payload(sqlite_memory, cents, status):
    billing = Billing(NotSent(), approval=True)
    sqlite_memory.actions.approve(billing.act(sqlite_memory).key, by="dana")
    assert billing.act(sqlite_memory).status == "not-sent"

    assert billing.act(sqlite_memory, cents=cents).status == status


def test_a_denied_operation_is_not_put_to_the_person_again(memory):
    billing = Billing(approval=True)
    key = billing.act(memory).key
    memory.actions.deny(key, by="dana", reason="already paid")
    again = billing.act(memory)

    assert (again.key, *state(again)) == (key, "not-sent", "denied")
    with pytest.raises(Conflict):
        memory.actions.approve(key, by="dana")


def test_a_decision_on_what_has_changed_meanwhile_is_refused(memory):
    seen = memory.actions.get(Billing(TimeoutError(), lookup=True).act(memory).key)
    now = memory.actions.look_up(seen.key)

    with pytest.raises(Conflict, match="changed since"):
        memory.actions.resolve(seen.key, "completed", by="dana", revision=seen.revision)
    done = memory.actions.resolve(seen.key, "completed", by="dana", receipt={"id": 1}, revision=now.revision)
    assert (done.receipt, done.history[-1].by) == ({"id": 1}, "dana")


@pytest.mark.parametrize("by", ["model", "Agent"])
def test_a_model_can_neither_approve_nor_resolve(sqlite_memory, by):
    key = Billing(TimeoutError()).act(sqlite_memory).key
    with pytest.raises(Denied):
        sqlite_memory.actions.approve(key, by=by)
    with pytest.raises(Denied):
        sqlite_memory.actions.resolve(key, "not-sent", by=by)


def test_the_stored_policy_decides_for_every_process(store, memory):
    store.memory("test").actions.set_policy(POLICY)
    billing = Billing()

    assert state(billing.act(memory, "m1", by="guest")) == ("not-sent", "denied")
    assert billing.act(memory, "m2", by="support-3").status == "completed"
    assert billing.act(memory, "m3", cents=5001).status == "awaiting-approval"
    assert memory.actions.policy == POLICY


def test_the_policy_is_checked_again_for_every_attempt_and_every_caller(memory):
    billing = Billing(TimeoutError())
    memory.actions.set_policy(POLICY)
    key = billing.act(memory).key
    assert billing.act(memory, "m2", by="guest").key == key
    assert "denied" in causes(billing.act(memory, by="guest"))
    memory.actions.set_policy([])
    assert state(billing.act(memory)) == ("unknown", "denied")
    assert len(billing.sent) == 1

    memory.actions.set_policy(None)
    assert billing.act(memory).status == "completed"


def test_a_request_that_arrives_while_the_policy_denies_still_attaches(memory):
    billing = Billing(REPLY_LOST)
    billing.act(memory)
    memory.actions.set_policy([])
    assert state(billing.act(memory, "m2")) == ("unknown", "denied")

    memory.actions.set_policy(None)
    memory.actions.reconcile(billing.refund)

    assert billing.act(memory, "m2").status == "completed"
    assert len(billing.saved) == 1


def test_an_approved_operation_does_not_read_as_failed(sqlite_memory):
    key = Billing(approval=True).act(sqlite_memory).key

    assert "still to be sent" in str(sqlite_memory.actions.approve(key, by="dana"))


@pytest.mark.parametrize(
    ("payload", "verdict"),
    [
        ({"cents": 5000}, "allow"),
        ({"cents": "9999"}, "deny"),
        ({}, "deny"),
        ({"cents": [1, 9999]}, "approve"),
    ],
)
def test_an_argument_of_another_shape_does_not_slip_past_a_limit(payload, verdict):
    assert judge(parse_rules(POLICY), "refund", "agent", payload) == verdict


def test_a_list_is_allowed_only_if_all_of_it_is():
    rules = parse_rules([{"arguments": {"to": {"in": ["a", "b"]}}, "then": "allow"}])

    assert [judge(rules, "mail", "agent", {"to": to}) for to in (["a", "b"], ["a", "x"], [])] == [
        "allow",
        "deny",
        "deny",
    ]


@pytest.mark.parametrize("rules", [{"then": "allow"}, [{"then": "yes"}], [{"who": "a", "then": "allow"}]])
def test_a_bad_policy_is_refused(sqlite_memory, rules):
    with pytest.raises(InvalidInput, match="policy"):
        sqlite_memory.actions.set_policy(rules)
