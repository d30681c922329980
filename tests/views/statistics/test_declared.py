import random
from fractions import Fraction
from itertools import pairwise

import pytest

from onceward import Conflict, InvalidInput, NotFound

DECLARED = {
    "count": {"tags": ["a"]},
    "sum": {"field": "n", "kind": "x"},
    "mean": {"field": "n", "by": "day"},
    "pairs": {"tags": ["a"], "then": {"tags": ["b"]}, "within": {"kind": "x"}},
}


def by_hand(events):
    ordered = sorted(events, key=lambda event: (event["at"], int(event["id"])))
    days = {}
    for event in ordered:
        days.setdefault(event["at"][:10], []).append(Fraction(str(event["data"]["n"])))
    xs = [event for event in ordered if event["kind"] == "x"]
    return {
        "count": sum("a" in event["tags"] for event in ordered),
        "sum": float(sum(Fraction(str(event["data"]["n"])) for event in xs)),
        "mean": {day: float(sum(values) / len(values)) for day, values in days.items()},
        "pairs": sum("a" in first["tags"] and "b" in second["tags"] for first, second in pairwise(xs)),
    }


@pytest.mark.parametrize("seed", range(4))
def test_declared_and_scanned_statistics_equal_a_count_by_hand(memory, seed):
    chance = random.Random(seed)
    live, made = {}, 0
    for step in range(40):
        batch = []
        for _ in range(chance.choice([1, 1, 6])):
            made += 1
            event = {
                "id": str(made),
                "at": f"2026-01-0{chance.randint(1, 4)}T0{chance.randint(0, 3)}:00:00Z",
                "kind": chance.choice("xxy"),
                "tags": chance.sample("ab", chance.randint(0, 2)),
                "data": {"n": chance.choice([chance.randint(-5, 5), round(chance.random(), 2), 1e12])},
            }
            if live and chance.random() < 0.2:
                event["replaces"] = live.pop(chance.choice(list(live)))["id"]
            live[event["id"]] = event
            batch.append(event)
        memory.extend(batch)
        if len(live) > 4 and chance.random() < 0.25:
            memory.forget(ids=[live.pop(id)["id"] for id in chance.sample(list(live), 2)], scrub=False)
        if step >= 5:
            for op, expected in by_hand(live.values()).items():
                declared = memory.stats.declare(op, op, **DECLARED[op])
                scanned = memory.stats.run(declared.query)
                assert declared.value == scanned.value == expected
                assert (declared.coverage, declared.matched) == (scanned.coverage, scanned.matched)
    assert memory.verify().differences == ()


def test_one_bucket_can_be_read_alone(memory):
    memory.stats.declare("daily", by="day")
    memory.extend({"text": "x", "at": f"2026-01-0{day}"} for day in (1, 2, 2))
    assert memory.stats.declared("daily", at="2026-01-02T13:00").value == {"2026-01-02": 2}


def test_a_declared_statistic_on_a_misspelt_tag_is_not_a_confident_zero(memory):
    memory.append("x", tags=["red"])
    assert not memory.stats.declare("reds", tags=["rde"]).exact


def test_declarations_are_checked_listed_and_dropped(store, memory):
    memory.stats.declare("daily", by="day")
    with pytest.raises(Conflict, match="already declared"):
        memory.stats.declare("daily", by="hour")
    with pytest.raises(Conflict, match="time zone"):
        store.memory(memory.name, timezone="Asia/Tokyo")
    with pytest.raises(InvalidInput, match="one of count"):
        memory.stats.declare("top", "max", "n")
    with pytest.raises(NotFound, match="the nearest is 'daily'"):
        memory.stats.declared("dayly")
    assert list(memory.stats.declarations()) == ["daily"]

    memory.stats.drop("daily")
    assert memory.stats.declarations() == {}
