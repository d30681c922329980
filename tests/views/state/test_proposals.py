from datetime import timedelta

import pytest

from onceward import Conflict, InvalidInput, NotFound


@pytest.fixture
def state(memory):
    memory.state.commit("valve", "status", "open")
    memory.state.commit("valve", "status", "shut")
    return memory.state


def test_a_proposal_is_listed_beside_the_fact_and_changes_nothing(state):
    proposal = state.propose("valve", "status", "open", by="model")
    standing = state.read("valve", "status")
    assert (standing.fact.value, standing.fact.version, standing.proposals) == ("shut", 2, (proposal,))
    assert (proposal.status, proposal.against, proposal.outdated) == ("pending", 2, False)


def test_accepting_commits_the_value_with_its_evidence_on_the_deciders_authority(memory, state):
    note = memory.append("It looks open")
    proposal = state.propose("valve", "status", "open", by="model", evidence=[note])
    fact = state.accept(proposal, by="ann")
    assert (fact.value, fact.version, fact.by, fact.evidence) == ("open", 3, "ann", (note.id,))
    assert (state.proposal(proposal.id).status, state.proposals().total) == ("accepted", 0)
    with pytest.raises(Conflict, match="already accepted"):
        state.accept(proposal, expect=3)


def test_rejecting_takes_a_reason_and_keeps_it(state):
    proposal = state.propose("valve", "status", "open")
    with pytest.raises(InvalidInput, match="needs a reason"):
        state.reject(proposal, reason=" ")
    rejected = state.reject(proposal.id, reason="checked on site", by="ann")
    assert (rejected.status, rejected.decided_by, rejected.decision_reason) == (
        "rejected",
        "ann",
        "checked on site",
    )
    assert list(state.proposals(status="rejected")) == [rejected]
    assert state.version("valve", "status") == 2


def test_a_repeated_decision_with_an_id_is_made_once(state):
    proposal = state.propose("valve", "status", "open")
    assert state.accept(proposal, id="d-1") == state.accept(proposal, id="d-1")
    assert state.version("valve", "status") == 3


def test_a_commit_supersedes_older_proposals_which_then_cannot_be_accepted_unseen(state):
    proposal = state.propose("valve", "status", "open")
    state.commit("valve", "status", "locked")
    assert (state.proposals().total, state.proposal(proposal.id).status) == (0, "superseded")
    with pytest.raises(Conflict, match="expect=3"):
        state.accept(proposal)
    with pytest.raises(Conflict, match="expect is 2"):
        state.accept(proposal, expect=2)
    assert state.accept(proposal, expect=3).version == 4


def test_a_proposal_against_an_older_version_is_outdated_from_the_start(state):
    proposal = state.propose("valve", "status", "ajar", expect=1)
    assert (proposal.status, proposal.outdated) == ("pending", True)
    with pytest.raises(Conflict, match="look at the fact again"):
        state.accept(proposal)
    with pytest.raises(Conflict, match="never had a version 9"):
        state.propose("valve", "status", "ajar", expect=9)


def test_a_back_dated_commit_leaves_proposals_pending(state, clock):
    proposal = state.propose("valve", "status", "open")
    state.commit("valve", "status", "new", at=clock.now - timedelta(days=1))
    assert state.accept(proposal).version == 4


def test_a_proposal_whose_basis_moved_cannot_be_accepted(state):
    proposal = state.propose("plan", "next", "drain", basis=[state.get("valve", "status")])
    state.commit("valve", "status", "open")
    with pytest.raises(Conflict, match="rests on"):
        state.accept(proposal)


def test_an_event_cannot_accept_a_proposal_for_another_value_or_fact(memory, state):
    fact = {"field": "status", "committed": True, "proposal": state.propose("valve", "status", "open").id}
    with pytest.raises(Conflict, match="another value"):
        memory.append(subject="valve", fact=fact | {"value": "ajar"})
    with pytest.raises(NotFound, match="no proposal"):
        memory.append(subject="pump", fact=fact | {"value": "open"})
    with pytest.raises(NotFound, match="no proposal"):
        state.accept(state.get("valve", "status").id)


def test_replacing_a_commit_needs_authority_and_proposing_does_not(state):
    proposal = state.propose("valve", "status", "open")
    assert state.needs_authority({"text": "oops", "replaces": state.get("valve", "status").id})
    assert state.needs_authority({"fact": {"field": "status", "value": 1, "committed": True}})
    assert not state.needs_authority({"text": "oops", "replaces": proposal.id})
    assert not state.needs_authority({"fact": {"field": "status", "value": 1, "committed": False}})


@pytest.mark.parametrize("names", [{}, {"subject": "valve"}, {"field": "status"}])
def test_paging_skips_nothing_while_proposals_are_decided(state, names):
    made = [state.propose("valve", "status", number) for number in range(4)]
    first, last = state.proposals(limit=2, **names)
    state.reject(first, reason="no")
    following = state.proposals(limit=2, after=(last.at, last.seq), **names)
    assert (list(following), following.total) == (made[2:], 3)
