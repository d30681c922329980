from collections import Counter
from datetime import timedelta

import pytest

import onceward
from onceward.actions import Undecided, schedule
from onceward.formats import export_file, import_files
from onceward.internal import ledger_of, transactions_of
from onceward.ledger import jobs
from onceward.ledger.scope import WHOLE_STORE
from onceward.storage.database import Sql
from onceward.worker import Worker, WorkerOptions
from tests.support.billing import ORDER, REPLY_LOST, Billing, causes, state
from tests.support.embedders import WordEmbedder


class Log:
    def __init__(self):
        self.failures = []
        self.counts = Counter()

    def done(self, job, count):
        self.counts[job] += count

    def failed(self, job, why):
        self.failures.append((job, why))


def sweep(store, *actions):
    log = Log()
    Worker(store, WorkerOptions(actions=actions), log, 600).sweep()
    return log.failures


def types(store):
    return [each.type for each in store.notifications.list()]


def test_it_sends_what_was_approved_and_looks_up_what_is_unknown_in_any_memory(store):
    billing = Billing(REPLY_LOST, lookup=True, contract=None)
    store.actions.set_policy([{"arguments": {"cents": {"gt": 5000}}, "then": "approve"}, {"then": "allow"}])
    billing.act(store.memory("a"))
    store.memory("b").actions.approve(billing.act(store.memory("b"), cents=9000).key, by="dana")
    billing.act(store.memory("c"), cents=9000)

    assert sweep(store) == [] and len(billing.sent) == 1
    assert sweep(store, billing.refund) == []
    statuses = {op.memory: op.status for op in store.actions.list()}
    assert statuses == {"a": "completed", "b": "completed", "c": "awaiting-approval"}
    assert len(billing.sent) == 2


def test_it_backs_off_from_what_stays_unknown(store, clock):
    asked = []
    billing = Billing(TimeoutError(), lookup=lambda op: asked.append(clock.now), contract=None)
    billing.act(store.memory("a"))
    for _ in range(60):
        sweep(store, billing.refund)
        sweep(store, billing.refund)
        clock.advance(seconds=1)

    assert 5 < len(asked) == len(set(asked)) < 14
    assert types(store) == ["operation.unknown"]


def test_it_keeps_off_a_service_that_asked_for_a_pause(store, clock):
    billing = Billing(TimeoutError(), onceward.NotSent(retry_after=timedelta(minutes=10)))
    billing.act(store.memory("a"))
    for minutes, sends in ((0, 2), (9, 2), (2, 3)):
        clock.advance(minutes=minutes)
        sweep(store, billing.refund)
        assert len(billing.sent) == sends


def test_without_any_action_it_tells_of_leases_and_approvals_that_ran_out(store, clock):
    start, actions = clock.now, store.memory("a").actions
    actions.claim(actions.request("m1").prepare({"name": "page"}).key)
    actions.approve(actions.request("m1").prepare({"name": "pay", "approval": True}).key, by="dana")
    clock.advance(hours=5)
    sweep(store)

    assert [(each.type, each.at - start) for each in store.notifications.list()] == [
        ("approval.needed", timedelta(0)),
        ("operation.unknown", timedelta(seconds=30)),
        ("approval.expired", timedelta(hours=1)),
    ]


def test_an_operation_whose_action_raises_holds_up_no_other(store):
    def approval(arguments):
        return True

    good, memory = Billing(approval=approval), store.memory("a")
    broken = store.memory("b").request("m1").prepare({"name": "refund", "approval": True}, {"other": 1})
    store.memory("b").actions.approve(broken.key, by="dana")
    key = good.act(memory).key
    memory.actions.approve(key, by="dana")
    sweep(store, good.refund)

    assert state(memory.actions.get(key)) == ("completed", None)


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"once_per": "ever"}, ("not-sent", "already-done")),
        ({"on_repeat": "approve"}, ("awaiting-approval", "repeat")),
        ({"approval": lambda arguments: arguments["cents"] > 5000}, ("awaiting-approval", "repeat")),
    ],
)
@pytest.mark.parametrize("sender", ["worker", "reconcile", "act"])
def test_a_prepared_operation_passes_the_guards_of_the_action_that_sends_it(
    store, clock, options, outcome, sender
):
    billing, memory = Billing(**options), store.memory("a")
    billing.act(memory)
    declared = {"name": "refund"} if sender == "reconcile" else {"name": "refund", "identity": ["order"]}
    key = memory.request("m2").prepare(declared, {"order": "A-7", "cents": 9000}).key
    clock.advance(minutes=1)
    if sender == "worker":
        sweep(store, billing.refund)
    elif sender == "reconcile":
        memory.actions.reconcile(billing.refund)
    else:
        billing.act(memory, "m2", cents=9000)
    assert (state(memory.actions.get(key)), len(billing.sent)) == (outcome, 1)


def test_it_resends_nothing_unapproved_that_a_caller_reported_as_unknown(store):
    billing, actions = Billing(approval=True), store.memory("a").actions
    declared = {"name": "refund", "identity": ["order"], "contract": "idempotent"}
    key = actions.request("m1").prepare(declared, ORDER).key
    actions.report(key, actions.claim(key).attempt, "unknown")
    sweep(store, billing.refund)
    assert (state(actions.get(key)), billing.sent) == (("unknown", "approval-needed"), [])


def test_it_leaves_what_was_prepared_under_another_identity_to_its_caller(store, clock):
    billing, memory = Billing(), store.memory("a")
    key = memory.request("m1").prepare({"name": "refund"}, ORDER).key
    clock.advance(minutes=1)
    assert sweep(store, billing.refund) == [("operations", "other-identity")]
    clock.advance(days=1)
    assert sweep(store, billing.refund) == []
    assert [op.key for op in store.actions.reconcile(billing.refund)] == [key] and billing.sent == []
    assert memory.actions.reconcile(billing.refund)[0].status == "completed"


def test_an_upgrade_makes_only_what_was_approved_due(sqlite_url, clock):
    billing, declared = Billing(), {"name": "refund", "identity": ["order"]}
    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        memory = store.memory("a")
        fact = memory.state.commit("A-7", "status", "returned")
        memory.request("m1").prepare(declared, ORDER, requires=[fact])
        key = memory.request("m2").prepare(declared, ORDER | {"order": "B"}).key
        memory.actions.approve(key, by="dana")
        with ledger_of(memory).write() as tx:
            jobs.schedule(tx, jobs.UPGRADE, 0)
    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        for minutes in (1, 120, 120):
            clock.advance(minutes=minutes)
            sweep(store, billing.refund)
    assert billing.keys == [key]


def test_a_restored_operation_is_held_until_a_person_approves_it(store, clock, tmp_path):
    billing, memory = Billing(TimeoutError()), store.memory("a")
    billing.act(memory, order="unknown")
    key = memory.actions.approve(Billing(approval=True).act(memory).key, by="dana").key
    export_file(memory, tmp_path / "a.archive", format="archive")
    assert "operations-held" in causes(import_files(store, "copy", tmp_path / "a.archive"))
    sweep(store, billing.refund)
    assert [causes(op) >= {"held"} for op in store.actions.reconcile(billing.refund)] == [True, True]
    assert len(billing.sent) == 3 and store.memory("copy").verify().ok

    store.memory("copy").actions.approve(key, by="dana")
    sweep(store, billing.refund)
    assert len(billing.sent) == 4


@pytest.mark.parametrize("approval", [True, False])
def test_the_time_before_the_first_attempt_does_not_lengthen_the_backoff(store, clock, approval):
    billing, actions = Billing(onceward.NotSent()), store.memory("a").actions
    key = (
        actions.request("m1")
        .prepare({"name": "refund", "identity": ["order"], "approval": approval}, ORDER)
        .key
    )
    clock.advance(hours=3)
    if approval:
        actions.approve(key, by="dana")
    for _ in range(2):
        sweep(store, billing.refund)
        clock.advance(seconds=1)
    assert actions.get(key).status == "completed"


def test_it_looks_up_but_does_not_resend_while_the_service_wants_a_pause(store, clock):
    asked = []
    billing = Billing(Undecided(retry_after=timedelta(minutes=30)), lookup=asked.append)
    billing.act(store.memory("a"))
    for minutes, lookups, sends in ((0, 1, 1), (10, 2, 1), (20, 3, 2)):
        clock.advance(minutes=minutes)
        sweep(store, billing.refund)
        assert (len(asked), len(billing.sent)) == (lookups, sends)


def test_what_only_a_person_can_settle_leaves_its_queue(store, clock):
    billing, log = Billing(TimeoutError(), contract=None), Log()
    billing.act(store.memory("a"))
    Worker(store, WorkerOptions(actions=[billing.refund]), log, 600).sweep()
    clock.advance(days=1)
    assert schedule.due(transactions_of(store), WHOLE_STORE, "refund") == []
    assert (log.counts["operations"], store.waiting().total) == (0, 1)


def test_an_item_that_raises_fails_the_sweep_and_rests(store, clock, monkeypatch):
    actions, log = store.memory("a").actions, Log()
    actions.claim(actions.request("m1").prepare({"name": "page"}).key)
    monkeypatch.setattr(schedule, "record_lapse", lambda *given: 1 / 0)
    worker = Worker(store, WorkerOptions(), log, 600)
    clock.advance(minutes=1)
    assert not worker.sweep()
    for _ in range(20):
        clock.advance(seconds=0.5)
        worker.sweep()
    assert len(log.failures) == 4


def test_retention_comes_when_an_event_is_due_even_one_that_was_dated_back(store, memory, clock):
    memory.retention.set("*", timedelta(days=1))
    memory.append("young")
    sweep(store)
    memory.append("old", at=clock.now - timedelta(days=2))
    sweep(store)
    assert [event.text for event in memory.events()] == ["young"]

    clock.advance(days=1, seconds=1)
    sweep(store)
    assert list(memory.events()) == []


@pytest.mark.parametrize("read", [sweep, lambda store, action: store.waiting()], ids=["pass", "waiting"])
def test_the_work_of_an_idle_pass_does_not_grow_with_the_store(sqlite_url, clock, monkeypatch, read):
    billing, steps, run = Billing(), [0], Sql._run

    def counting(sql, query, parameters):
        sql.connection.set_progress_handler(lambda: steps.append(0), 1)
        return run(sql, query, parameters)

    def steps_after(memories):
        for name in memories:
            memory = store.memory(f"m{name}")
            memory.retention.set("*", timedelta(days=9))
            memory.state.accept(memory.state.propose("order", "status", "lost", by="model"), by="dana")
            billing.act(memory)
        sweep(store, billing.refund)
        read(store, billing.refund)  # a statement's first run has steps of its own
        steps.clear()
        read(store, billing.refund)
        return len(steps)

    monkeypatch.setattr(Sql, "_run", counting)
    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        assert 0 < steps_after(range(2)) == steps_after(range(2, 20))


def test_memories_take_turns_at_being_embedded(sqlite_url, clock, monkeypatch):
    monkeypatch.setattr("onceward.views.recall.backlog._EVENTS_A_STEP", 2)
    embedder = WordEmbedder(dimensions=4, fails_on="broken")
    with onceward.open(sqlite_url, embedder=embedder, clock=clock) as store:
        # A whole step fails in every turn, and must not keep its memory from getting further.
        store.memory("a").extend({"text": text} for text in ["broken"] * 2 + [f"a {n}" for n in range(6)])
        embedder.before_documents = lambda: store.memory("b").extend({"text": f"b {n}"} for n in range(4))
        assert [job for job, _ in sweep(store)] == ["vectors"]
        order = "".join(text.split()[-2] for text in embedder.texts if text != "ready")
        assert order.index("b") == 2 and "aaaa" not in order[: order.rindex("b")]
        assert sorted(order) == sorted("aaaaaabbbb")


def test_memories_take_turns_at_having_their_operations_sent(store, clock, monkeypatch):
    monkeypatch.setattr("onceward.worker.operation_jobs._LOOK_AGAIN_SECONDS", 0)
    monkeypatch.setattr("onceward.worker.operation_jobs._WORK_TO_LOOKING", 0)

    def approve(order):
        memory = store.memory(order[0])
        memory.actions.approve(billing.act(memory, order, order=order).key, by="dana")
        clock.advance(seconds=1)
        return "done"

    billing = Billing(lambda op: approve("c0"), approval=lambda arguments: True)
    for order in ("a0", "a1", "a2", "a3", "b0", "b1"):
        approve(order)
    assert sweep(store, billing.refund) == []
    assert [sent["order"] for _, sent in billing.sent] == ["a0", "b0", "a1", "b1", "c0", "a2", "a3"]


def test_a_hold_ends_a_pass_that_is_under_way(store):
    looked_up = []

    def lookup(op):
        looked_up.append(op.memory)
        store.actions.hold()

    for name in "abc":
        Billing(REPLY_LOST, contract=None).act(store.memory(name))
    assert sweep(store, Billing(lookup=lookup, contract=None).refund) == []
    assert len(looked_up) == 1
