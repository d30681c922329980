from datetime import UTC, date, datetime
from uuid import UUID

import pytest

import onceward
from onceward import Conflict, InvalidInput


def test_an_event_comes_back_as_it_went_in(memory, clock):
    keys = {
        "id": "a-17",
        "kind": "alert",
        "role": "user",
        "actor": "ana",
        "thread": "t",
        "subject": "pump-3",
        "call_id": "c",
        "data": {"bar": 9.1, "deep": {"list": [1, None, True, "\0"]}},
    }
    stored = memory.append("  Pressure\r\n三号泵 <|endoftext|> 100% ?", tags=["red", "hot", "red"], **keys)

    assert memory.get("a-17") == stored
    assert stored.text == "  Pressure\r\n三号泵 <|endoftext|> 100% ?"
    assert (stored.seq, stored.at, stored.recorded_at, stored.tags) == (
        1,
        clock.now,
        clock.now,
        ("red", "hot"),
    )
    assert {key: getattr(stored, key) for key in keys} == keys
    assert memory.get("other") is None


def test_a_redelivered_event_is_counted_once(memory, clock):
    first = memory.append("x", id="a", at="2026-01-01T00:00:00Z", tags=["b", "a"], data={"n": 1, "m": 2})
    clock.advance(hours=1)

    assert memory.append("x", id="a", tags=["a", "b"], data={"m": 2.0, "n": 1}) == first
    done = memory.extend([{"id": "a", "text": "x"}, {"id": "b", "text": "y"}, {"id": "b", "text": "y"}])
    assert (done.added, done.repeated, memory.count().value) == (1, 2, 2)


@pytest.mark.parametrize(
    "other", [{"text": "y"}, {"at": "2026-01-02"}, {"data": {"n": True}}, {"tags": ["t"]}]
)
def test_an_id_with_other_content_is_a_conflict(memory, other):
    given = {"id": "a", "text": "x", "at": "2026-01-01", "data": {"n": 1}}
    memory.extend([given])

    with pytest.raises(Conflict, match=f"'a' is already stored with another {next(iter(other))}"):
        memory.extend([given | other])


def test_extend_is_all_or_nothing_across_batches(memory):
    memory.append("kept")

    with pytest.raises(InvalidInput, match="event 2501: an event has no key 'txt'; did you mean 'text'"):
        memory.extend([*({"text": str(n)} for n in range(2500)), {"txt": "x"}])

    assert memory.count().value == 1
    assert memory.append("next").seq == 2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"text": "a\0b"}, "text holds a NUL"),
        ({"text": "\ud83d"}, "text holds a lone surrogate"),
        ({"data": {"a": "\ud83d"}}, "data.a holds a lone surrogate"),
        ({"data": {"a": [float("nan")]}}, "data.a is nan"),
        ({"data": {"a": 2**70}}, "past 64 bits"),
        ({"data": {"a": date(2026, 1, 1)}}, "data.a is a date"),
        ({"data": {"a": UUID(int=1)}}, "data.a is a UUID"),
        ({"data": {1: 2}}, "a key of data must be text"),
        ({"data": [1]}, "data must be a JSON object"),
        ({"text": "x", "tags": "red"}, "tags must be a list"),
        ({"text": "x", "id": ""}, "id must not be empty"),
        ({"text": "x", "id": "é" * 600}, "the limit is 1,000"),
        ({"text": "x", "at": "last tuesday"}, "not an ISO 8601 time"),
        ({"text": "x", "at": "0001-01-01"}, "between the years"),
        ({"text": "x", "replaces": "nothing"}, "no event has that id"),
        ({"text": "x", "kind": "fact"}, "kept for changes of state"),
        ({"text": ""}, "needs some content"),
    ],
)
def test_bad_input_is_refused_by_name_and_stores_nothing(store, keys, cause):
    with pytest.raises(InvalidInput, match=cause):
        store.memory("m").extend([keys])
    assert store.memories() == []


def test_data_nested_past_the_limit_or_in_a_cycle_is_refused(sqlite_memory):
    cycle = {}
    cycle["self"] = cycle
    with pytest.raises(InvalidInput, match="nested deeper"):
        sqlite_memory.append(data=cycle)


def test_a_correction_hides_the_old_event_and_keeps_it_in_the_ledger(memory):
    memory.extend([{"id": "a", "text": "9 bar"}, {"id": "b", "text": "8 bar", "replaces": "a"}])
    memory.append("7 bar", id="c", replaces="b")

    assert [event.id for event in memory.events()] == ["c"]
    assert [note.cause for note in memory.get("a").notes] == ["replaced"]
    assert [line["id"] for line in memory.export()] == ["a", "b", "c"]
    with pytest.raises(Conflict, match="already replaced by 'b'"):
        memory.append("6 bar", replaces="a")
    assert memory.verify().ok


def test_events_come_in_time_order_and_are_never_cut(memory):
    memory.extend({"text": str(n), "at": f"2026-01-{3 - n % 3:02}"} for n in range(1200))

    events = memory.events()

    assert events.total == 1200
    assert [int(event.text) for event in events] == sorted(range(1200), key=lambda n: (-(n % 3), n))


def test_a_time_without_an_offset_is_in_the_memorys_stored_zone(store):
    store.memory("m", timezone="Asia/Tokyo")
    memory = store.memory("m")

    assert memory.append("x", at="2026-01-02 03:00").at == datetime(2026, 1, 1, 18, tzinfo=UTC)
    assert memory.count(since=date(2026, 1, 2)).value == 1
    with pytest.raises(InvalidInput, match="unknown time zone"):
        store.memory("m", timezone="Tokyo")


def test_memories_with_similar_names_are_sealed(store):
    names = ["a_b", "a-b", "A_B", "a%", "a_b "]
    for name in names:
        store.memory(name).append(name, id="same", tags=[name])

    assert store.memories() == sorted(names)
    for name in names:
        assert [event.text for event in store.memory(name).events()] == [name]
    assert not store.memory("a-b").count(tags=["a_b"]).exact


def test_a_generated_id_that_repeats_is_never_merged(url):
    with onceward.open(url, embedder=None, ids=lambda: "same") as store:
        store.memory("m").append("x")
        with pytest.raises(Conflict, match="never repeat"):
            store.memory("m").append("x")


def test_one_memory_can_be_filled_from_another(store):
    store.memory("a").extend({"text": str(n)} for n in range(5000))

    def lazily():
        yield from store.memory("a").events()

    assert store.memory("b").extend(lazily()).added == 5000


def test_a_key_that_only_one_event_of_a_large_batch_has_is_stored(memory):
    events = [{"id": f"e{n}", "text": f"text {n}"} for n in range(95)]
    events[41]["subject"], events[94]["tags"] = "pump-3", ["red"]

    memory.extend(events)

    stored = [event.native() for event in memory.events()]
    added = ("at", "kind", "seq", "recorded_at")
    assert [{key: value for key, value in line.items() if key not in added} for line in stored] == events
