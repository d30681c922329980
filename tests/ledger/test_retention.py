from datetime import timedelta

import pytest

from tests.support.files import store_bytes


@pytest.fixture
def aged(memory, clock):
    """Ten days of one reading and one note a day, with readings kept for 3.5 days."""
    memory.stats.declare("bar", "sum", "bar", kind="reading")
    memory.stats.declare("noted", "pairs", kind="reading", then={"kind": "note"})
    for day in range(10):
        clock.advance(days=1)
        fact = {"field": "day", "value": day, "committed": True} if day < 2 else None
        memory.append(
            f"raw-{day}", id=f"r{day}", kind="reading", subject="pump", data={"bar": day}, fact=fact
        )
        memory.append("a note", kind="note")
    memory.retention.set("reading", timedelta(days=3.5))
    assert memory.retention.apply().events == 6
    return memory


def test_declared_statistics_and_facts_outlive_their_events(aged, url):
    assert [(found.value, found.exact) for found in map(aged.stats.declared, ("bar", "noted"))] == [
        (45, True),
        (10, True),
    ]
    assert (aged.state.get("pump", "day").value, aged.state.get("pump", "day").version) == (1, 2)
    assert aged.verify().differences == ()
    assert [event.text for event in aged.events(kind="reading")] == ["raw-6", "raw-7", "raw-8", "raw-9"]
    if not url.startswith("postgres"):
        assert not any(f"raw-{day}".encode() in store_bytes(url) for day in range(6))


def test_an_answer_that_lacks_expired_events_says_so(aged, clock):
    for lacking in (
        aged.count(kind="reading"),
        aged.count(),
        aged.stats.none(subject="pump"),
        aged.stats.first(),
    ):
        assert not lacking.exact
        assert "incomplete" in [note.cause for note in lacking.notes]
    assert aged.count(kind="note").exact
    assert aged.count(kind="reading", since=clock.now - timedelta(days=3)).exact
    assert not aged.stats.declare("late", kind="reading").exact


def test_an_expired_event_that_is_delivered_again_is_not_counted_again(aged):
    for event_id in ("r0", "r4"):
        again = aged.append("raw", id=event_id, kind="reading", data={"bar": 100})
        assert [note.cause for note in again.notes] == ["expired"]
    aged.append("raw", kind="reading", data={"bar": 5})

    assert aged.stats.declared("bar").value == 50
    assert aged.stats.declared("noted").exact
    assert aged.verify().ok


def test_a_pair_count_is_no_longer_exact_once_an_event_lands_among_expired_ones(aged, clock):
    aged.append("late", kind="note", at=clock.now - timedelta(days=7, hours=1))
    assert not aged.stats.declared("noted").exact


def test_the_rule_for_any_kind_yields_to_a_kinds_own(memory, clock):
    memory.extend({"text": "x", "kind": kind} for kind in ("a", "b"))
    memory.retention.set("*", timedelta(days=1))
    memory.retention.set("b", timedelta(days=9))
    assert memory.retention.apply().events == 0

    clock.advance(days=2)
    assert memory.retention.apply().events == 1
    assert [event.kind for event in memory.events()] == ["b"]
    memory.retention.set("*", None)
    assert memory.retention.rules() == {"b": timedelta(days=9)}
