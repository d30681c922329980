"""Replacing, forgetting, retention, export and verify, as they reach facts."""

from datetime import timedelta
from pathlib import Path

import pytest

from onceward import Conflict, InvalidInput
from onceward.internal import ledger_of

MONDAY, TUESDAY, WEDNESDAY = (f"2026-03-{day}T09:00:00Z" for day in (16, 17, 18))


def status(value, **more):
    return {"field": "status", "value": value, "committed": True, **more}


def copy_of(memory, store):
    copy = store.memory("copy")
    copy.extend(list(memory.export()))
    assert copy.verify().ok
    return copy


@pytest.fixture
def state(memory):
    memory.append(id="mon", at=MONDAY, subject="valve", fact=status("open"))
    memory.append(id="tue", at=TUESDAY, subject="valve", fact=status("shut"))
    return memory.state


def test_a_forgotten_fact_is_unknown_never_its_predecessor_also_in_an_export(store, memory, state):
    assert memory.forget(ids=["tue"]).reached["facts"] == 1
    for each in (copy_of(memory, store).state, state):
        assert each.read("valve", "status").status == "forgotten"
        assert each.get("valve", "status", as_of=WEDNESDAY) is None
        assert each.get("valve", "status", as_of=MONDAY).value == "open"
        assert [note.cause for note in each.subjects("status", "open").notes] == ["unknown-facts"]
        assert [note.cause for note in each.history("valve", "status").notes] == ["forgotten"]
        assert each.commit("valve", "status", "ajar", expect=0).version == 3


def test_a_version_number_is_not_reused_after_every_version_is_forgotten(memory, state):
    state.commit("plan", "next", "drain", basis=[state.get("valve", "status")])
    memory.forget(subject="valve")
    assert (state.fields(), memory.ask("valve").facts) == (("next",), ())
    assert state.commit("valve", "status", "shut", expect=0).version == 3
    assert state.get("plan", "next").stale
    with pytest.raises(Conflict, match="forgotten"):
        state.commit("valve", "status", "shut", id="tue")


def test_forgetting_leaves_no_byte_of_a_fact(sqlite_memory, sqlite_url):
    state = sqlite_memory.state
    source = sqlite_memory.append("note", id="zq-source")
    state.commit("zq-subject", "zq-field", "zq-value", by="zq-by", reason="zq-reason", evidence=[source])
    proposal = state.propose("zq-other", "zq-field", "zq-proposed", evidence=[source], id="zq-proposal")
    state.reject(proposal, reason="zq-rejection")

    def files():
        return b"".join(file.read_bytes() for file in Path(sqlite_url).parent.glob("store.db*"))

    assert b"zq-value" in files()
    assert sqlite_memory.forget(ids=[source.id]).events == 4
    assert b"zq-" not in files()
    assert "zq-" not in str(list(sqlite_memory.export()))


def test_forgotten_evidence_takes_its_facts_and_cannot_be_cited_again(memory, state):
    source = memory.append("I saw it ajar")
    state.accept(state.propose("valve", "status", "ajar", evidence=[source]))
    memory.forget(ids=[source.id])
    assert (state.get("valve", "status"), state.proposals(status="all").total) == (None, 0)
    with pytest.raises(InvalidInput, match="is forgotten"):
        state.commit("valve", "status", "ajar", evidence=[source])


def test_forgetting_a_rejection_does_not_revive_the_proposal(store, memory, state):
    proposal = state.propose("valve", "status", "ajar")
    state.reject(proposal, reason="private", id="no")
    memory.forget(ids=["no"])
    assert memory.verify().ok
    for each in (state, copy_of(memory, store).state):
        assert (each.proposal(proposal.id).status, each.proposal(proposal.id).decision_reason) == (
            "rejected",
            None,
        )


def test_a_replaced_commit_is_unknown_but_was_believed(memory, state, clock):
    before = clock.now
    clock.advance(hours=1)
    memory.append("That reading was of another valve", replaces="tue")
    assert state.read("valve", "status").status == "replaced"
    assert state.get("valve", "status", known_at=before).value == "shut"
    assert [fact.value for fact in state.history("valve", "status")] == ["open"]


def test_a_correction_dated_earlier_is_not_hidden_by_what_it_replaces(memory, state):
    memory.append(at="2026-03-16T20:00:00Z", subject="valve", fact=status("ajar", expect=2), replaces="tue")
    assert state.get("valve", "status").value == "ajar"
    assert state.get("valve", "status", as_of=WEDNESDAY).value == "ajar"


def test_facts_outlive_retention_and_still_go_when_their_expired_evidence_is_forgotten(store, memory, state):
    source = memory.append("I saw it", at=MONDAY)
    state.commit("pump", "status", "running", evidence=[source])
    proposal = state.propose("pump", "status", "idle", evidence=[source])
    memory.retention.set("message", timedelta(hours=1))
    memory.retention.apply()
    copy = copy_of(memory, store)
    assert [fact.value for fact in copy.state.facts()] == ["running", "shut"]
    assert copy.state.accept(proposal.id).value == "idle"
    memory.forget(ids=[source.id])
    assert [fact.value for fact in state.facts()] == ["shut"]
    assert memory.verify().ok


def test_an_export_imports_after_the_versions_that_it_expected_have_expired(store, memory, clock):
    memory.state.commit("door", "badge", "a", expect=0, valid_until=clock.now + timedelta(hours=1))
    memory.state.commit("door", "badge", "b", expect=1)
    clock.advance(days=400)
    assert copy_of(memory, store).state.get("door", "badge").version == 2


def test_an_ordinary_fact_is_exported_as_it_was_given(memory, state):
    assert [line["fact"] for line in memory.export()] == [status("open"), status("shut")]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE ow_facts SET seq = 1, version = 1",
        "UPDATE ow_facts SET value_hash = 'x'",
        "DELETE FROM ow_facts",
        "UPDATE ow_fact_versions SET valid_from = 0 WHERE seq = 1",
        "UPDATE ow_fact_versions SET forgotten = 1 WHERE seq = 2",
        "DELETE FROM ow_fact_versions WHERE seq = 2",
        "UPDATE ow_fact_proposals SET status = 'accepted'",
        "DELETE FROM ow_sources",
    ],
)
def test_verify_finds_damage_and_repair_mends_it(memory, state, damage):
    state.propose("valve", "status", "ajar", evidence=["tue"])
    before = state.read("valve", "status")
    with ledger_of(memory).write() as tx:
        tx.execute(damage)
    assert {difference.view for difference in memory.verify().differences} == {"facts"}
    assert memory.verify(repair=True).ok
    assert state.read("valve", "status") == before
