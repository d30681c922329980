"""Real processes, killed at every boundary: no duplicate, no lost request, no false failure."""

import signal

import pytest

from onceward.testing import FaultyService
from tests.support import killed_workers as workers
from tests.support.billing import ORDER, state

# The status that each point leaves behind, and whether the service has saved the refund by then.
POINTS = {
    "while the claim is written": (None, 0),
    "before the send": ("unknown", 0),
    "after the send": ("unknown", 1),
    "while the receipt is written": ("unknown", 1),
    "after the receipt": ("completed", 1),
}


def kill_at(point, url, clock, service, **options):
    process = workers.start(workers.act_and_die, url, clock.now, service.url, point, options)
    assert workers.exit_code(process) == -signal.SIGKILL


@pytest.mark.parametrize("point", POINTS)
def test_a_keyed_action_is_done_once_wherever_it_is_killed(point, url, memory, clock, service):
    kill_at(point, url, clock, service, lookup=False)
    status, saved = POINTS[point]
    assert [op.status for op in memory.actions.list()] == ([status] if status else [])
    assert len(service.records) == saved

    clock.advance(minutes=1)
    refund = workers.refund_at(service.url, lookup=False)
    reworded = memory.request("m1").act(refund, ORDER | {"memo": "it arrived damaged"})
    repeated = memory.request("m1").act(refund, ORDER)

    assert (reworded.status, repeated.status) == ("completed", "completed")
    assert [saved.key for saved in service.records] == [reworded.key] == [repeated.key]
    assert len({received.body for received in service.received}) == 1
    assert memory.request("m2").act(refund, ORDER).status == "completed"
    assert len(service.records) == 2


@pytest.mark.parametrize("point", POINTS)
def test_an_action_without_a_contract_is_never_sent_twice_wherever_it_is_killed(point, url, memory, clock):
    with FaultyService(None) as service:
        kill_at(point, url, clock, service, keyed=False)
        clock.advance(minutes=1)
        refund = workers.refund_at(service.url, keyed=False)
        memory.actions.reconcile([refund])
        outcome = memory.request("m1").act(refund, ORDER)

        if point == "before the send":
            assert (state(outcome), service.received) == (("unknown", "lease-expired"), ())
            memory.actions.resolve(outcome.key, "not-sent", by="dana")
            outcome = memory.request("m1").act(refund, ORDER)
        assert outcome.status == "completed"
        assert len(service.received) == 1


@pytest.mark.parametrize("point", ["during the backoff", "after the resend", "after the lookup"])
def test_reconcile_settles_a_recovery_that_was_itself_killed(point, url, memory, clock, service):
    service.lose_reply(hang_up=True)
    kill_at(point, url, clock, service)
    assert [op.status for op in memory.actions.list()] == ["unknown"]

    clock.advance(minutes=1)
    (settled,) = memory.actions.reconcile([workers.refund_at(service.url)])

    assert settled.status == "completed"
    assert [saved.key for saved in service.records] == [settled.key]


def test_a_request_that_was_turned_away_is_not_lost_to_a_kill(url, memory, clock, service):
    service.fail(429)
    kill_at("during the backoff", url, clock, service)

    assert [op.status for op in memory.actions.reconcile([workers.refund_at(service.url)])] == ["completed"]
    assert len(service.records) == 1


def test_a_key_that_the_service_has_forgotten_is_not_sent_again(url, memory, clock, service):
    kill_at("after the send", url, clock, service)
    clock.advance(hours=25)

    outcome = memory.request("m1").act(workers.refund_at(service.url, lookup=False), ORDER)
    assert state(outcome) == ("unknown", "key-expired")

    assert [op.status for op in memory.actions.reconcile([workers.refund_at(service.url)])] == ["completed"]
    assert len(service.received) == 1


def test_two_workers_never_both_send(url, store):
    orders = [f"A-{number}" for number in range(15)]
    with FaultyService(None) as service:
        together = workers.PROCESSES.Barrier(2)
        both = [
            workers.start(workers.act_on_every_order, url, service.url, orders, together) for _ in range(2)
        ]

        assert [workers.exit_code(process) for process in both] == [0, 0]
        assert sorted(saved.payload["order"] for saved in service.records) == sorted(orders)
    assert store.memory("test").actions.list(status="completed").total == len(orders)


def test_another_process_delivers_a_late_receipt(url, memory, service):
    service.delay(hang_up=True)
    outcome = memory.request("m1").act(workers.refund_at(service.url), ORDER, attempts=1)
    (receipt,) = service.release()

    assert workers.exit_code(workers.start(workers.deliver, url, outcome.key, receipt)) == 0
    assert memory.actions.get(outcome.key).receipt == receipt
