import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import onceward
from onceward import Conflict, InvalidInput, NotFound
from onceward.core.results import to_plain

MONDAY, TUESDAY = "2026-03-16T09:00:00Z", "2026-03-17T09:00:00Z"
HOUR = timedelta(hours=1)
ADDER = """
import sys, onceward
state = onceward.open(sys.argv[1], embedder=None).memory("test").state
added = 0
while added < 100:
    fact = state.get("counter", "n")
    try:
        state.commit("counter", "n", fact.value + 1, expect=fact.version)
        added += 1
    except onceward.Conflict:
        pass
"""


def causes(result):
    return [note.cause for note in result.notes]


def test_a_fact_has_a_version_an_authority_and_evidence(memory, clock):
    alert = memory.append("Pressure above limit", id="a-17")
    fact = memory.state.commit("pump-3", "status", "isolated", expect=0, by="operator", evidence=[alert])
    assert (fact.value, fact.version, fact.by, fact.evidence) == ("isolated", 1, "operator", ("a-17",))
    assert (fact.valid_from, fact.status) == (clock.now, "in-force")
    assert memory.state.get("pump-3", "status") == fact
    assert to_plain(fact)["valid_from"] == "2026-03-18T12:00:00Z"
    assert memory.state.get("pump-3", "mode") is None


def test_changes_of_state_are_exported_but_counted_only_when_asked_for(memory):
    memory.state.commit("pump-3", "status", "open")
    assert (memory.count().value, memory.count(kind="fact").value, len(list(memory.export()))) == (0, 1, 1)


def test_a_wrong_expect_stores_nothing(memory):
    memory.state.commit("pump-3", "status", "open")
    with pytest.raises(Conflict, match="is at version 1, but expect is 0"):
        memory.state.commit("pump-3", "status", "shut", expect=0)
    assert [fact.value for fact in memory.state.history("pump-3", "status")] == ["open"]
    assert memory.count(kind="fact").value == 1


def test_two_threads_that_each_add_one_a_hundred_times_reach_200(memory):
    def add():
        added = 0
        while added < 100:
            fact = memory.state.get("counter", "n")
            try:
                memory.state.commit("counter", "n", fact.value + 1, expect=fact.version)
            except Conflict:
                continue
            added += 1

    memory.state.commit("counter", "n", 0)
    with ThreadPoolExecutor() as pool:
        for adding in [pool.submit(add), pool.submit(add)]:
            adding.result()
    assert memory.state.get("counter", "n").value == 200


def test_two_processes_that_each_add_one_a_hundred_times_reach_200(url):
    with onceward.open(url, embedder=None) as store:
        memory = store.memory("test")
        memory.state.commit("counter", "n", 0)
        writers = [subprocess.Popen([sys.executable, "-c", ADDER, url]) for _ in range(2)]
        assert [writer.wait() for writer in writers] == [0, 0]
        assert memory.state.get("counter", "n").value == 200
        assert memory.verify().ok


def test_a_commit_dated_monday_that_arrives_late_holds_only_for_monday(memory):
    state = memory.state
    tuesday = state.commit("valve", "status", "shut", at=TUESDAY)
    decision = state.commit("plan", "next", "inspect", basis=[tuesday])
    monday = state.commit("valve", "status", "open", at=MONDAY)
    assert (monday.version, monday.status) == (2, "superseded")
    assert state.get("valve", "status") == tuesday
    assert state.get("valve", "status", as_of="2026-03-16T23:00").value == "open"
    assert state.get("valve", "status", as_of="2026-03-15") is None
    assert state.get("plan", "next") == decision
    assert [(fact.version, fact.superseded_at) for fact in state.history("valve", "status")] == [
        (2, tuesday.valid_from),
        (1, None),
    ]
    assert state.commit("valve", "status", "open", expect=1).version == 3


def test_known_at_gives_what_was_believed_before_a_late_arrival(memory, clock):
    memory.state.commit("valve", "status", "open", at=MONDAY)
    before = clock.now
    clock.advance(hours=1)
    memory.state.commit("valve", "status", "shut", at=TUESDAY)
    assert memory.state.get("valve", "status", as_of=before).value == "shut"
    assert memory.state.get("valve", "status", as_of=before, known_at=before).value == "open"
    assert memory.state.get("valve", "status", known_at=before - HOUR) is None


def test_an_undated_commit_wins_even_if_the_clock_went_back(store, memory, clock):
    first = memory.state.commit("valve", "status", "open")
    clock.advance(hours=-2)
    second = memory.state.commit("valve", "status", "shut", expect=1)
    assert second.valid_from == first.valid_from
    assert memory.state.get("valve", "status") == second
    clock.advance(hours=2)
    store.memory("copy").extend(list(memory.export()))
    assert store.memory("copy").state.get("valve", "status").value == "shut"


def test_a_commit_may_be_dated_ahead_only_by_clock_skew(memory, clock):
    memory.state.commit("valve", "status", "open", at=clock.now + timedelta(seconds=30))
    with pytest.raises(InvalidInput, match="in the future"):
        memory.state.commit("valve", "status", "shut", at=clock.now + HOUR)
    assert memory.state.get("valve", "status").value == "open"


def test_an_expired_fact_is_none_and_never_its_predecessor(memory, clock):
    state = memory.state
    state.commit("door", "badge", "old")
    state.commit("door", "badge", "visitor", valid_until=clock.now + HOUR)
    clock.advance(hours=1)
    assert state.read("door", "badge").status == "expired"
    assert (list(state.subjects("badge", "visitor")), list(state.values("badge"))) == ([], [])
    with pytest.raises(Conflict, match="no version in force"):
        state.commit("door", "badge", "new", expect=2)
    assert state.commit("door", "badge", "new", expect=0).version == 3
    with pytest.raises(InvalidInput, match="would never hold"):
        state.commit("door", "badge", "late", valid_until=clock.now)


def test_a_retraction_ends_a_fact_and_stays_in_its_history(memory, clock):
    state = memory.state
    fact = state.commit("valve", "status", "open")
    clock.advance(hours=1)
    state.retract("valve", "status", expect=1, reason="sensor fault")
    assert (state.get("valve", "status"), state.version("valve", "status")) == (None, 0)
    assert state.get("valve", "status", as_of=fact.valid_from).value == "open"
    assert [(f.status, f.reason) for f in state.history("valve", "status")] == [
        ("superseded", None),
        ("retracted", "sensor fault"),
    ]
    with pytest.raises(NotFound, match="no version in force to retract"):
        state.retract("valve", "status")


def test_max_age_hides_an_old_version_and_read_says_why(memory, clock):
    memory.state.commit("tank", "level", 0.8)
    clock.advance(hours=2)
    assert memory.state.get("tank", "level", max_age=2 * HOUR).value == 0.8
    assert memory.state.get("tank", "level", max_age=HOUR) is None
    assert causes(memory.state.read("tank", "level", max_age=HOUR)) == ["too-old"]


def test_several_facts_are_committed_together_or_not_at_all(memory):
    def transfer(expect):
        return memory.state.commit_all(
            [
                {"subject": "ann", "field": "balance", "value": 60, "expect": 0},
                {"subject": "bob", "field": "balance", "value": 40, "expect": expect},
            ]
        )

    with pytest.raises(Conflict, match="'bob'"):
        transfer(expect=3)
    assert memory.state.facts().total == 0
    assert [fact.version for fact in transfer(expect=0)] == [1, 1]


def test_a_repeated_commit_with_an_id_makes_no_new_version(memory):
    first = memory.state.commit("valve", "status", "open", expect=0, id="c-1")
    memory.state.commit("valve", "status", "shut")
    again = memory.state.commit("valve", "status", "open", expect=0, id="c-1")
    assert (again.version, again.seq, again.status) == (1, first.seq, "superseded")
    with pytest.raises(Conflict, match="another fact"):
        memory.state.commit("valve", "status", "ajar", expect=0, id="c-1")


def test_events_in_one_batch_pass_the_same_checks_in_order(memory):
    def event(value, expect):
        fact = {"field": "status", "value": value, "committed": True, "expect": expect}
        return {"text": value, "subject": "valve", "actor": "ann", "fact": fact}

    with pytest.raises(Conflict):
        memory.extend([event("open", 0), event("shut", 0)])
    assert memory.count().value == 0
    memory.extend([event("open", 0), event("shut", 1)])
    fact = memory.state.get("valve", "status")
    assert (fact.value, fact.version, fact.by) == ("shut", 2, "ann")


def test_evidence_must_be_a_stored_event(memory):
    with pytest.raises(InvalidInput, match="'a-99', but no event has that id"):
        memory.state.commit("valve", "status", "open", evidence=["a-99"])


def test_a_decision_is_stale_once_its_basis_moves_and_old_wording_revives_nothing(memory):
    state = memory.state
    goal = state.commit("trip", "goal", "Paris")
    flight = state.commit("trip", "flight", "AF-1", basis=[goal])
    state.commit("trip", "seat", "4A", basis=[flight, ("trip", "ban", 0)])
    assert not state.get("trip", "seat").stale
    state.commit("trip", "goal", "Rome")
    state.commit("trip", "goal", "Paris")
    for field in ("flight", "seat"):
        fact = state.get("trip", field)
        assert fact.stale
        assert [(moved.field, moved.version, moved.in_force) for moved in fact.moved] == [("goal", 1, 3)]
    assert causes(state.read("trip", "flight")) == ["stale"]
    with pytest.raises(Conflict, match="rests on 'goal' of 'trip' at version 1"):
        state.commit("trip", "hotel", "Ritz", basis=[goal])


def test_a_fact_drawn_from_its_own_last_version_is_not_stale(memory):
    first = memory.state.commit("counter", "n", 1)
    assert not memory.state.commit("counter", "n", 2, basis=[first]).stale


def test_subjects_are_found_by_their_current_value(memory):
    state = memory.state
    for subject, value in [
        ("p2", "isolated"),
        ("P1", "isolated"),
        ("p3", "isolated"),
        ("p4", 1),
        ("p5", True),
    ]:
        state.commit(subject, "status", value, at=MONDAY)
    state.commit("p3", "status", "running")
    state.propose("p6", "status", "isolated")
    assert list(state.subjects("status", "isolated")) == ["P1", "p2"]
    assert list(state.subjects("status", "isolated", as_of=TUESDAY)) == ["P1", "p2", "p3"]
    assert list(state.subjects("status", 1.0)) == ["p4"]
    assert list(state.values("status")) == ["isolated", "running", 1, True]
    assert {fact.subject for fact in memory.ask("Tell us of p1 and p7").facts} == {"P1"}


def test_a_misspelt_name_gets_a_note_with_the_nearest(memory):
    memory.state.commit("pump-3", "status", "isolated")
    for result, cause, guess in [
        (memory.state.subjects("staus", "isolated"), "unknown-field", "status"),
        (memory.state.subjects("status", "Isolated"), "unknown-value", "isolated"),
        (memory.state.read("Pump-3", "status"), "unknown-subject", "pump-3"),
        (memory.state.history("pump3", "status"), "unknown-subject", "pump-3"),
    ]:
        assert result.notes[0].cause == cause
        assert result.notes[0].message.endswith(f"the nearest is {guess!r}")


def test_a_page_says_how_many_there_are(memory):
    memory.state.commit_all({"subject": f"s{n}", "field": f"f{n % 2}", "value": n} for n in range(7))
    page = memory.state.facts(limit=2, offset=3)
    assert ([fact.value for fact in page], page.total, causes(page)) == ([3, 4], 7, ["cut"])
    for as_of in (None, "2027-01-01"):
        following = memory.state.facts(limit=1, after=("s4", "f0"), as_of=as_of)
        assert ([fact.value for fact in following], following.total) == ([5], 7)
    values = memory.state.values("f0", limit=3)
    assert (len(values), values.total, causes(values)) == (3, 4, ["cut"])
    assert memory.state.fields() == ("f0", "f1")


def test_nothing_crosses_between_memories(store):
    store.memory("a_b").state.commit("valve", "status", "open")
    store.memory("a_b").state.propose("valve", "status", "shut")
    other = store.memory("a-b").state
    assert (other.get("valve", "status"), other.fields(), other.proposals().total) == (None, (), 0)
    assert other.commit("valve", "status", "shut", expect=0).version == 1


def test_the_longest_names_fit_both_databases(memory):
    subject, field = "".join(chr(0x4E00 + 61 * n) for n in range(333)), "ΐ" * 500
    memory.state.commit(subject, field, "x" * 50_000)
    assert list(memory.state.subjects(field, "x" * 50_000)) == [subject]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda state: state.get("", "f"), "subject must not be empty"),
        (lambda state: state.get("s", "f", as_of="soon"), "as_of is 'soon'"),
        (lambda state: state.get("s", "f", max_age=60), "max_age must be a timedelta"),
        (lambda state: state.commit(None, "f", 1), "needs a subject"),
        (lambda state: state.commit("s", "f", float("nan")), "JSON cannot hold"),
        (lambda state: state.commit_all([{"subject": "s", "field": "f"}]), "needs a value"),
        (lambda state: state.commit_all([{"subject": "s", "expects": 1}]), "did you mean 'expect'"),
        (lambda state: state.subjects("f", {1}), "not JSON"),
        (lambda state: state.facts(limit=-1), "limit must be a whole number"),
        (lambda state: state.proposals(status="open"), "status must be one of"),
    ],
)
def test_bad_input_is_refused_by_name(sqlite_memory, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(sqlite_memory.state)
