from datetime import timedelta

import pytest

import onceward
from onceward import InvalidInput
from onceward.actions.record import Record
from onceward.formats import export_file, import_files
from tests.support.billing import REPLY_LOST, Billing, causes


def named(operations):
    return [(op.memory, op.status) for op in operations]


@pytest.fixture
def shop(store, clock):
    """Five operations, a minute apart. One has gone stale and one approval has run out, both unwritten."""
    store.actions.set_policy([{"arguments": {"cents": {"gt": 5000}}, "then": "approve"}, {"then": "allow"}])
    billing = Billing(None, REPLY_LOST, lookup=True)
    for name, cents in (("c-1", 100), ("c-2", 200), ("c_3", 9000), ("c-4", 9000), ("C-5", 9000)):
        memory = store.memory(name)
        fact = memory.state.commit("A-7", "status", "returned")
        outcome = billing.act(memory, cents=cents, requires=[fact] if name == "c-4" else [])
        clock.advance(minutes=1)
    store.memory("c-4").state.commit("A-7", "status", "kept")
    memory.actions.approve(outcome.key, by="dana", valid_for=timedelta(seconds=1))
    clock.advance(minutes=1)
    return billing


def test_a_list_has_each_operation_as_it_stands_now(store, shop, clock):
    everything = store.actions.list()
    assert named(everything) == [
        ("C-5", "awaiting-approval"),
        ("c-4", "not-sent"),
        ("c_3", "awaiting-approval"),
        ("c-2", "unknown"),
        ("c-1", "completed"),
    ]
    for status in ("completed", "refused", "unknown", "not-sent", "awaiting-approval", "unresolved"):
        own = [op for each in everything for op in store.memory(each.memory).actions.list(status=status)]
        found = store.actions.list(status=status)
        assert (list(found), found.total) == (own, len(own))

    assert [op.memory for op in store.actions.list(prefix="c_")] == ["c_3"]
    assert store.actions.list(prefix="c-", limit=1).total == 3
    assert store.actions.list(action="page").total == 0
    period = {"since": everything[3].opened_at, "until": everything[1].opened_at}
    assert [op.memory for op in store.actions.list(**period)] == ["c_3", "c-2"]


def test_pages_hold_everything_once_though_times_are_equal(store):
    billing = Billing(approval=True)
    for n in range(7):
        memory = store.memory(f"m{n % 3}")
        fact = memory.state.commit(f"order-{n}", "status", "returned")
        billing.act(memory, order=n, requires=[fact] * (n % 2))
        memory.state.propose(f"order-{n}", "status", "lost", by="model")

    for read, total in ((store.actions.list, 7), (store.waiting, 14)):
        page = read(limit=2)
        seen = list(page)
        while page.cursor:
            seen += (page := read(limit=2, cursor=page.cursor))
        assert seen == list(read()) and len(seen) == page.total == total


def test_reconcile_reaches_every_memory(store, shop):
    assert causes(store.actions.reconcile()) == {"unknown-action"}
    assert named(store.actions.reconcile([shop.refund], prefix="c-")) == [("c-2", "completed")]


def test_sql_reads_the_operations_of_all_memories_and_nothing_else(store, shop, clock):
    totals = "select count(*), sum(arguments.cents) from operations where action = 'refund' and ts >= ?"
    assert store.sql(totals, [clock.now - timedelta(days=7)]).rows == [(5, 27_300)]
    assert store.sql(totals, [clock.now + timedelta(days=7)]).rows == [(0, None)]
    waiting = store.sql("select memory from operations where status = 'awaiting-approval' order by ts")
    assert (waiting.value, waiting.exact) == (["c_3", "C-5"], True)
    assert not store.sql("select count(*) from operations where action = 'refunds'").exact
    with pytest.raises(InvalidInput, match="only table is operations"):
        store.sql("select * from events")

    store.memory("c-1").forget(ids=["m1"])
    assert causes(store.sql("select sum(arguments.cents) from operations")) == {"incomplete"}


def test_sql_is_right_where_few_rows_or_none_match(store, monkeypatch):
    totals = "select count(*), sum(arguments.cents) from operations"
    assert store.sql(totals).rows == store.memory("a").sql(totals).rows == [(0, None)]
    Billing().act(store.memory("a"))
    store.memory("b").request("m1").prepare({"name": "refunds"})

    other = store.sql("select count(*) from operations where memory = 'a' and action <> 'refunds'")
    assert (other.value, other.exact, other.notes) == (1, True, ())
    assert not store.sql("select count(*) from operations where status = 'unresolved'").exact
    assert not store.memory("a").sql("select count(*) from operations where status = 'unresolved'").exact
    monkeypatch.setattr(Record, "load", None)
    none = store.sql(f"{totals} where action = 'refund' and status = 'refused'")
    assert (none.rows, none.exact, none.notes) == ([(0, None)], True, ())


def test_what_waits_is_listed_longest_first_and_survives_an_archive(store, shop, clock, tmp_path):
    memory = store.memory("c-2")
    proposal = memory.state.propose("A-7", "status", "lost", by="model")
    clock.advance(minutes=1)
    memory.playbook.propose([{"op": "add", "text": "Ask for a photo of the damage."}], by="model", hold=True)
    assert [(each.memory, each.kind) for each in store.waiting()] == [
        ("c-2", "unknown"),
        ("c_3", "approval"),
        ("C-5", "approval"),
        ("c-2", "proposal"),
        ("c-2", "lesson"),
    ]
    assert [each.id for each in store.waiting(prefix="c-")] == [shop.keys[1], proposal.id, "L1"]
    assert (store.waiting(action="refund").total, store.waiting(kind="lesson").total) == (3, 1)

    export_file(memory, tmp_path / "c.archive", format="archive")
    import_files(store, "moved", tmp_path / "c.archive")
    moved, own = ([(w.kind, w.id, w.since) for w in store.waiting(prefix=name)] for name in ("moved", "c-2"))
    assert moved == own and store.memory("moved").verify().ok

    memory.state.commit("A-7", "status", "found")
    memory.playbook.approve("L1", by="dana")
    assert [each.kind for each in store.waiting(prefix="c-2")] == ["unknown"]
    assert memory.verify().ok


@pytest.mark.parametrize("given", [{"status": "waiting"}, {"cursor": "7"}, {"since": "soon"}, {"prefix": 3}])
def test_a_malformed_question_is_refused(sqlite_url, given):
    with onceward.open(sqlite_url, embedder=None) as store, pytest.raises(InvalidInput):
        store.actions.list(**given)


def test_what_runs_out_is_dated_when_it_ran_out(sqlite_memory, clock):
    memory, start = sqlite_memory, clock.now
    fact = memory.state.commit("A-7", "status", "returned")
    keys = [
        memory.actions.claim(memory.request("m1").prepare({"name": "page"}).key).operation.key,
        memory.actions.approve(Billing(approval=True).act(memory, order=1).key, by="dana").key,
        Billing(approval=True).act(memory, order=2, requires=[fact]).key,
        (lost := Billing(TimeoutError())).act(memory, order=3).key,
    ]
    clock.advance(hours=2)
    memory.state.commit("A-7", "status", "kept")
    clock.advance(days=2)
    memory.actions.reconcile([lost.refund])

    last = [memory.actions.get(key).history[-1] for key in keys]
    assert [(each.cause, each.at - start) for each in last] == [
        ("lease-expired", timedelta(seconds=30)),
        ("approval-expired", timedelta(hours=1)),
        ("stale", timedelta(hours=2)),
        ("key-expired", timedelta(hours=21.6)),
    ]


def test_who_settled_a_forgotten_operation_is_kept(sqlite_memory):
    key = Billing(TimeoutError()).act(sqlite_memory).key
    sqlite_memory.forget(ids=["m1"])
    sqlite_memory.actions.resolve(key, "completed", by="dana", reason="A-7 was paid")

    last = sqlite_memory.actions.get(key).history[-1]
    assert (last.by, last.detail) == ("dana", None)


def test_ask_counts_and_sums_what_was_done(sqlite_memory, clock):
    memory, billing = sqlite_memory, Billing(None, None, None, onceward.Refused(), TimeoutError())
    memory.append("Please refund my kettle", role="user")
    billing.act(memory, order=1, cents=1)
    clock.advance(days=7)
    for order, cents in ((2, 200), (3, 300), (4, 4000)):
        billing.act(memory, order=order, cents=cents)

    for question, value in {
        "How many refunds this week, and for how much?": [(2, 500)],
        "How much did we refund last week?": 1,
        "How many cents were refunded?": 501,
        "How many refunds were refused?": 1,
        "How many refunds yesterday?": 0,
    }.items():
        answer = memory.ask(question)
        assert (answer.exact, answer.value) == (True, value), question
        assert memory.sql(answer.results[0].sql).value == value
    for question in (
        "How many refunds did I ask for?",
        "How many refunds were not sent?",
        "How much is a refund?",
    ):
        assert not memory.ask(question).exact

    billing.act(memory, order=5)
    doubted = memory.ask("How many refunds this week?")
    assert (doubted.exact, doubted.results[0].value) == (False, 2)
    assert "1 more are unknown" in doubted.text
