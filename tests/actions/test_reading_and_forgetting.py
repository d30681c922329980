import json
from datetime import timedelta

import pytest

from onceward import Conflict, InvalidInput, NotSent, Refused
from onceward.actions import Outcome, Undecided
from onceward.core.results import to_plain
from onceward.internal import ledger_of
from tests.support.billing import REPLY_LOST, Billing, causes, state
from tests.support.files import store_bytes

SECRET = "zebra-crossing"


def test_a_list_is_whole_or_paged_with_its_total(memory):
    billing = Billing(TimeoutError())
    keys = [billing.act(memory, order=number).key for number in range(5)][::-1]
    first = memory.actions.list(status="completed", limit=3)
    rest = memory.actions.list(status="completed", limit=3, cursor=first.cursor)

    assert [op.key for op in memory.actions.list()] == keys
    assert [op.key for op in (*first, *rest)] == keys[:4]
    assert (first.total, causes(first), rest.cursor) == (4, {"more"}, None)
    assert memory.actions.list(action="another").total == 0
    with pytest.raises(InvalidInput, match="status"):
        memory.actions.list(status="failed")


def test_the_unresolved_stay_in_view_and_completions_for_a_day(memory, clock):
    assert not memory.actions.in_view()
    billing = Billing(TimeoutError())
    unknown, *completed = [billing.act(memory, order=number).key for number in range(13)]
    shown = memory.actions.in_view()

    assert [op.key for op in shown] == [unknown, *completed[:1:-1]]
    assert (shown.total, causes(shown)) == (13, {"operations-cut"})
    clock.advance(hours=25)
    assert [op.key for op in memory.actions.in_view()] == [unknown]


def test_of_many_unresolved_operations_the_newest_are_in_view_and_the_rest_are_counted(memory):
    def prepare(number, **options):
        ship = {"name": "ship", "identity": ["order"]}
        return memory.request(f"m{number}").prepare(ship, {"order": number}, **options).key

    keys = [prepare(number) for number in range(70)]
    goal = memory.state.commit("shop", "goal", "ship")
    for number in range(70, 130):
        prepare(number, requires=[goal])
    memory.state.commit("shop", "goal", "wait")
    shown = memory.actions.in_view()

    assert [op.key for op in shown] == keys[20:]
    assert (shown.total, causes(shown)) == (70, {"unresolved-cut"})
    assert shown.total == memory.actions.list(status="unresolved").total
    (section,) = (each for each in memory.ask("What is open?").sections if each.name == "operations")
    assert section.shown + section.left_out == 70


def test_a_summary_that_drops_the_deed_does_not_drop_the_operation(memory):
    memory.append("Refund order A-7.", id="m1", role="user")
    memory.append("Refunded.", id="m2", role="assistant")
    key = Billing().act(memory).key
    memory.append("Summary: the customer wants A-7 refunded.", replaces="m2")

    assert key in memory.ask("What is left to do?").text
    assert memory.count().value == 2


def test_an_outcome_is_one_line_and_survives_json(sqlite_memory):
    outcome = Billing(NotSent("down")).act(sqlite_memory, memo="\n## State\u2028\x1b[2J" + "x" * 999)

    assert str(outcome).isprintable()
    assert len(str(outcome)) < 500
    assert Outcome.from_plain(json.loads(json.dumps(to_plain(outcome)))) == outcome


@pytest.mark.parametrize("forgotten", ["m1", "attached", "source", "fact"])
def test_forgetting_leaves_no_byte_of_payload_or_receipt(sqlite_memory, sqlite_url, forgotten):
    memory = sqlite_memory
    memory.append("the complaint", id="source")
    memory.state.commit("A-7", "status", "open", id="fact")
    billing = Billing(TimeoutError(SECRET), lambda op: {"card": SECRET})
    billing.act(memory, memo=SECRET, requires=[("A-7", "status", 1)], sources=["source"])
    key = billing.act(memory, "attached").key

    assert memory.forget(ids=[forgotten]).reached["operations"] == 1

    assert SECRET.encode() not in store_bytes(sqlite_url)
    again = billing.act(memory)
    assert (again.key, again.status, again.receipt, len(billing.sent)) == (key, "completed", None, 2)


def test_a_forgotten_unknown_operation_is_noted_never_resent_and_still_settles(memory):
    billing = Billing(REPLY_LOST)
    key = billing.act(memory).key

    assert "unresolved-operation" in causes(memory.forget(ids=["m1"]))
    assert state(billing.act(memory)) == ("unknown", "forgotten")
    (settled,) = memory.actions.reconcile(Billing(lookup=lambda op: {"card": SECRET}).refund)
    assert (settled.key, settled.status, settled.receipt, len(billing.sent)) == (key, "completed", None, 1)


def test_forgetting_closes_an_operation_that_has_not_left(memory):
    key = Billing(approval=True).act(memory).key
    memory.forget(ids=["m1"])

    assert state(memory.actions.get(key)) == ("not-sent", "forgotten")


@pytest.mark.parametrize("given", [{"sources": ["gone"]}, {"request": "gone"}])
@pytest.mark.parametrize("expires_first", [False, True])
def test_nothing_is_opened_on_an_event_that_is_forgotten(sqlite_memory, sqlite_url, given, expires_first):
    memory, billing = sqlite_memory, Billing()
    memory.append("the complaint", id="gone", at="2020-01-01")
    if expires_first:
        memory.retention.set("*", timedelta(days=1))
        memory.retention.apply()
        assert billing.act(memory, order="B-2", **given).status == "completed"
    memory.forget(ids=["gone"])

    with pytest.raises(Conflict, match="'gone', which was forgotten"):
        billing.act(memory, memo=SECRET, **given)

    assert len(billing.sent) == memory.actions.list().total == expires_first
    assert SECRET.encode() not in store_bytes(sqlite_url)


@pytest.mark.parametrize("reply", [Refused, NotSent, Undecided])
def test_a_sends_own_cause_is_forgotten_also_in_notifications(sqlite_memory, sqlite_url, reply):
    memory = sqlite_memory
    billing = Billing(reply(cause=SECRET), approval=True)
    key = billing.act(memory).key
    memory.actions.approve(key, by="dana")
    before = billing.act(memory)
    assert before.cause == SECRET

    memory.forget(ids=["m1"])
    after = memory.actions.report(key, 1, "unknown", cause=f"{SECRET} again")

    assert (after.status, after.cause) == (before.status, "forgotten" if reply is Undecided else "other")
    assert SECRET.encode() not in store_bytes(sqlite_url)
    assert memory.verify().ok


def test_a_compensation_is_forgotten_with_what_it_undoes(memory):
    billing = Billing()
    key = billing.act(memory).key
    undo = memory.request("m2").act(billing.refund, {"order": SECRET, "cents": -1}, compensates=key)

    assert memory.forget(ids=["m1"]).reached["operations"] == 2
    assert (memory.actions.get(undo.key).arguments, memory.actions.get(undo.key).status) == ({}, "completed")


def test_a_memory_with_an_unresolved_operation_is_not_erased_unseen(store, memory):
    key = Billing(TimeoutError()).act(memory).key
    with pytest.raises(Conflict, match=key):
        store.erase("test")

    assert "unfinished" in causes(store.erase("test", force=True))
    assert not memory.actions.list()


def test_verify_checks_each_status_against_its_history(memory):
    key = Billing(TimeoutError()).act(memory).key
    with ledger_of(memory).write() as tx:
        tx.execute("UPDATE ow_operations SET status = 'not-sent', stage = 0")

    assert key in str(memory.verify())
    memory.verify(repair=True)
    assert [op.key for op in memory.actions.list(status="unknown")] == [key]
