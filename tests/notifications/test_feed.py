import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import onceward
from onceward.actions import Undecided
from onceward.internal import ledger_of, transactions_of
from onceward.notifications import feed
from tests.support.billing import Billing, causes


def told(store, **options):
    return [(each.type, each.status) for each in store.notifications.list(**options)]


def propose(store, name="a", value="lost", **options):
    return store.memory(name).state.propose("A-7", "status", value, by="model", **options)


def test_a_person_is_told_once_of_each_thing_and_of_its_end(store, memory, clock):
    Billing().act(memory, order="plain")
    billing = Billing(TimeoutError(), TimeoutError(), approval=True)
    key = billing.act(memory).key
    billing.act(memory)
    memory.actions.approve(key, by="dana")
    clock.advance(hours=2)
    billing.act(memory)
    memory.actions.approve(key, by="dana")
    for _ in range(3):
        billing.act(memory)
    propose(store)
    memory.playbook.propose([{"op": "add", "text": "Ask for a photo of the damage."}], by="model", hold=True)

    assert told(store, prefix="test") == [
        ("approval.needed", "awaiting-approval"),
        ("approval.expired", "awaiting-approval"),
        ("operation.unknown", "unknown"),
        ("operation.settled", "completed"),
        ("lesson.waiting", "pending"),
    ]
    assert told(store, prefix="a") == [("proposal.waiting", "pending")]


def test_a_write_that_is_undone_or_decides_its_own_proposal_tells_nobody(store, memory):
    ledger = ledger_of(memory)
    with pytest.raises(KeyError), ledger.write():
        memory.request("m1").prepare({"name": "pay", "approval": True})
        propose(store, "test")
        raise KeyError
    with ledger.write():
        memory.state.accept(propose(store, "test"), by="policy")

    assert told(store) == [] and store.waiting().total == 0


def test_the_cursor_does_not_pass_a_write_that_commits_late(postgres_url, clock):
    begun, may_commit = threading.Event(), threading.Event()

    def slow_writer():
        with ledger_of(store.memory("slow")).write():
            store.memory("slow").request("m1").prepare({"name": "pay", "approval": True})
            begun.set()
            may_commit.wait(60)

    with onceward.open(postgres_url, embedder=None, clock=clock) as store, ThreadPoolExecutor() as pool:
        writing = pool.submit(slow_writer)
        begun.wait(60)
        clock.advance(seconds=1)
        propose(store, "quick")
        first = store.notifications.list()
        may_commit.set()
        writing.result()
        second = store.notifications.list(cursor=first.cursor)

    assert [[each.memory for each in page] for page in (first, second)] == [["quick"], ["slow"]]


def test_concurrent_readers_see_one_order_and_dispatchers_share_the_work(store):
    delivered = []

    def follow(writers):
        seen, cursor, is_last = [], None, False
        while not is_last:
            is_last = all(each.done() for each in writers)
            page = store.notifications.list(cursor=cursor)
            seen, cursor = [*seen, *(each.id for each in page)], page.cursor
            store.notifications.deliver(lambda each: delivered.append(each.id))
        return seen

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(lambda m: [propose(store, m, n) for n in range(10)], m) for m in "abc"]
        one, other = pool.map(follow, [writers] * 2)

    assert one == other and sorted(one) == sorted(delivered) and len(set(one)) == 30


def test_text_comes_only_when_asked_for_and_goes_when_forgotten(store):
    source = store.memory("a").append("It never came")
    propose(store, value="lost in Oslo", evidence=[source])
    store.memory("a").playbook.propose(
        [{"op": "add", "text": "Oslo loses parcels."}], by="model", hold=True, sources=[source.id]
    )
    Billing(TimeoutError()).act(store.memory("a"), memo="Oslo", sources=[source])
    assert "Oslo" not in repr(store.notifications.list())
    assert ["Oslo" in repr(each) for each in store.notifications.list(details=True)] == [True] * 3
    assert store.notifications.deliver(lambda each: 1 / 0, name="down").failed == 3

    store.memory("a").forget(ids=[source.id])
    assert [(each.type, each.details) for each in store.notifications.list(details=True)] == [
        ("operation.unknown", None)
    ]
    assert [each.kind for each in store.waiting()] == ["unknown"]
    store.erase("a", force=True)
    assert told(store) == [] and store.notifications.deliver(print).delivered == 0


def test_a_failed_delivery_backs_off_keeps_its_id_and_holds_up_no_other(store, clock):
    tries = []

    def receive(notification):
        tries.append((notification.id, notification.memory))
        if notification.memory == "a" and len(tries) < 6:
            raise ConnectionError("not now")

    propose(store, "a")
    clock.advance(seconds=1)
    propose(store, "b")
    result = store.notifications.deliver(receive)
    assert (result.delivered, result.failed, causes(result)) == (1, 1, {"callback-failed"})
    passes = []
    for _ in range(16):
        store.notifications.deliver(receive)
        passes.append(len(tries))
        clock.advance(seconds=1)

    assert passes[0] == 2 and passes[7] < 6 == passes[-1]
    assert len(set(tries)) == 2
    assert store.notifications.deliver(receive, name="another", types=["lesson.waiting"]).delivered == 0
    assert store.notifications.deliver(receive, name="a third").delivered == 2


def test_old_ones_go_unless_they_are_still_to_be_delivered(store, clock):
    propose(store, "a")
    store.notifications.deliver(lambda each: 1 / 0)
    propose(store, "b")
    clock.advance(days=20)
    store.notifications.deliver(lambda each: 1 / (each.memory == "b"))
    clock.advance(days=11)
    propose(store, "c")
    feed.drop_old(transactions_of(store).database, clock.now)

    page = store.notifications.list(cursor="0")
    assert ([each.memory for each in page], causes(page)) == (["a", "c"], {"expired"})


def test_a_retired_receiver_keeps_nothing_past_its_time(store, clock):
    propose(store, "a")
    store.notifications.deliver(lambda each: 1 / 0, name="retired")
    clock.advance(days=31)
    feed.drop_old(transactions_of(store).database, clock.now)
    assert told(store) == []


def test_a_receiver_that_is_down_gets_one_request_after_each_pause(store, clock):
    tries = []
    for n in range(30):
        propose(store, f"m{n}")
    for _ in range(40):
        store.notifications.deliver(lambda each: tries.append(each) or 1 / 0)
        clock.advance(seconds=0.5)
    assert 3 < len(tries) < 10

    clock.advance(minutes=1)
    assert store.notifications.deliver(lambda each: None).delivered == 30


def test_an_operation_that_forgetting_closes_is_told_as_settled(store, memory):
    Billing(approval=True).act(memory)
    memory.forget(ids=["m1"])
    assert told(store) == [("approval.needed", "awaiting-approval"), ("operation.settled", "not-sent")]


def test_only_a_slug_is_told_as_a_cause(store, memory):
    for order, cause in enumerate(("card of Ann Lee declined", "4242424242424242", "card_declined")):
        assert Billing(Undecided(cause=cause)).act(memory, order=order).cause == cause
    assert [each.cause for each in store.notifications.list()] == ["other", "other", "card_declined"]


def test_asyncio_has_the_same(sqlite_url):
    async def main():
        async with onceward.aio.open(sqlite_url, embedder=None) as store:
            await store.actions.set_policy([{"then": "approve"}])
            await store.memory("a").request("m1").prepare({"name": "pay"})
            queue = asyncio.Queue()
            await store.notifications.deliver(queue.put)
            return queue.get_nowait().type, (await store.waiting()).total, (await store.actions.list()).total

    assert asyncio.run(main()) == ("approval.needed", 1, 1)
