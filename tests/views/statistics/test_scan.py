import pytest


@pytest.fixture
def plant(memory):
    rows = [
        ("a", "01T08:00", "alert", "p1", ["red"], 0.1),
        ("b", "01T09:00", "note", "p2", [], None),
        ("c", "02T08:00", "alert", "p2", ["red", "hot"], 0.2),
        ("e", "03T08:00", "alert", "p1", ["hot"], 9),
        ("d", "02T08:00", "note", "p1", [], None),
    ]
    memory.extend(
        {
            "id": id,
            "text": id,
            "at": f"2026-03-{at}",
            "kind": kind,
            "subject": s,
            "tags": tags,
            "data": {"bar": bar},
        }
        for id, at, kind, s, tags, bar in rows
    )
    return memory


def causes(result):
    return [note.cause for note in result.notes]


def test_aggregates_whole_and_in_groups(plant):
    stats = plant.stats
    assert stats.sum("bar", tags=["red"]).value == 0.3
    assert (stats.min("bar").value, stats.max("bar").value, stats.mean("bar").value) == (0.1, 9, 3.1)
    assert stats.distinct("subject", by="kind").value == {"alert": 2, "note": 2}
    assert stats.count(by="tags").value == {"hot": 2, "red": 2}
    assert stats.mean("bar", by="day", kind="alert").value == {
        "2026-03-01": 0.1,
        "2026-03-02": 0.2,
        "2026-03-03": 9,
    }
    assert stats.count(by="week").value == {"2026-02-23": 2, "2026-03-02": 3}
    assert stats.rate("day", kind="alert").value == 1.5
    assert stats.rate("hour", by="day", since="2026-03-03", until="2026-03-03T10:00").value == {
        "2026-03-03": 0.1
    }
    assert causes(stats.mean("bar")) == ["missing-field"]


def test_order_is_by_time_and_then_by_arrival(plant):
    stats = plant.stats
    assert [stats.nth(n).event.id for n in (1, 3, 4, -1)] == ["a", "c", "d", "e"]
    assert stats.before(n=3, kind="alert").event.id == "d"
    assert stats.after("a", within={"subject": "p1"}).event.id == "d"
    assert stats.pairs({"kind": "alert"}, {"kind": "note"}).value == 2
    assert stats.pairs({"kind": "alert"}, {"kind": "note"}, subject="p1").value == 1
    for nothing in (stats.nth(9), stats.before("a"), stats.after("e")):
        assert (nothing.value, nothing.exact, causes(nothing)) == (None, True, ["no-match"])
    for unsettled, cause in ((stats.after(kind="note"), "several-matches"), (stats.after("z"), "unknown-id")):
        assert (unsettled.value, unsettled.exact, causes(unsettled)) == (None, False, [cause])


def test_an_absence_says_where_the_record_starts_and_ends(plant):
    absent = plant.stats.none(kind="note", since="2026-03-03")

    assert (absent.value, absent.exact) == (True, True)
    assert absent.rule == 'whether there are no events with kind = "note", from 2026-03-03T00:00:00Z'
    assert "2026-03-01T08:00:00Z to 2026-03-03T08:00:00Z" in absent.notes[0].message
    assert plant.stats.none(kind="note").value is False


@pytest.mark.parametrize(
    ("keys", "cause", "nearest"),
    [
        ({"kind": "alrt"}, "unknown-kind", '"alert"'),
        ({"tags": ["rad"]}, "unknown-tag", '"red"'),
        ({"data": {"barr": {"gt": 1}}}, "unknown-field", '"bar"'),
        ({"by": "subjct"}, "unknown-field", '"subject"'),
        ({"subject": "P1"}, "unknown-value", '"p1"'),
        ({"data": {"bar": "9"}}, "unknown-value", "9"),
    ],
)
def test_a_misspelt_name_is_a_note_and_not_a_confident_zero(plant, keys, cause, nearest):
    counted = plant.count(**keys)

    assert not counted.exact
    assert any(note.cause == cause and note.message.endswith(nearest) for note in counted.notes)


def test_a_subject_that_never_occurred_is_an_exact_absence_with_a_note(plant):
    counted = plant.count(subject="boiler")
    assert (counted.value, counted.exact, causes(counted)) == (0, True, ["unknown-value", "no-match"])


def test_values_that_are_not_numbers_make_a_sum_or_a_range_inexact(plant):
    plant.append("x", data={"bar": "12"})
    for result in (plant.stats.sum("bar"), plant.count(data={"bar": {"gt": 1}})):
        assert not result.exact
        assert "mixed-types" in causes(result)


def test_no_count_is_cut(memory):
    memory.extend({"text": "x", "subject": f"s{n}"} for n in range(94))
    assert memory.count().value == len(memory.count(by="subject").value) == 94


def test_changes_of_state_count_only_when_their_kind_is_asked_for(plant):
    plant.state.commit("p1", "status", "off", by="me")

    assert (plant.count().value, plant.stats.last().event.id, plant.count(kind="fact").value) == (5, "e", 1)
    assert plant.stats.pairs({"kind": "alert"}, {"kind": "fact"}).value == 1


def test_buckets_follow_the_memorys_zone_through_a_change_of_clocks(store):
    memory = store.memory("paris", timezone="Europe/Paris")
    memory.extend(
        {"text": "x", "at": f"2025-10-{at}Z"} for at in ("25T22:30", "26T00:30", "26T01:30", "26T22:59")
    )

    assert memory.count(by="day").value == {"2025-10-26": 4}
    assert memory.stats.rate("hour", by="day").value == {"2025-10-26": 4 / 25}
    assert list(memory.count(by="hour").value)[1:3] == [
        "2025-10-26T02:00:00+02:00",
        "2025-10-26T02:00:00+01:00",
    ]


def test_values_that_python_or_json_would_merge_stay_separate_groups(sqlite_memory):
    sqlite_memory.extend({"data": {"v": value}} for value in (1, True, "1", [1, 1]))
    assert sqlite_memory.count(by="v").value == {"1": 2, "true": 1, '"1"': 1}


def test_an_empty_memory_has_statistics_too(memory):
    assert (memory.count().value, memory.count().exact, memory.count(by="day").value) == (0, True, {})
    assert (memory.stats.mean("bar").value, memory.stats.rate().exact) == (None, False)
