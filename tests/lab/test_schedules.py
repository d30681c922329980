from onceward.lab.schedules import run_schedules


def test_three_schedules(store):
    result = run_schedules(store)
    a, b, c = result.schedules

    assert "not comparable" in a.refused_baseline
    assert result.first_difference == "K1 is looked up"
    assert a.beliefs[3].operations["K1"]["status"] == "unknown"
    assert [each.saved for each in (a, b, c)] == [("K1", "K2"), ("K2",), ("K2", "K1")]
    assert [(each.k1_status, each.k1_current) for each in (a, b, c)] == [
        ("completed", False),
        ("unknown", False),
        ("completed", False),
    ]
    assert [each.k1_history[3:] for each in (a, b, c)] == [("found",), ("absent",), ("absent", "receipt")]
    for each in (a, b, c):
        assert each.answer == {"goal_version": 2, "change": -0.01, "met": False}
        assert (each.restored_version, each.restored_answer) == (3, None)
        assert each.restored_decision == {"goal_version": 3, "change": -0.01, "met": True}
    assert result.recoveries == {
        "same key": {"A": 1, "B": 1, "C": 1},
        "new key": {"A": 2, "B": 1, "C": 2},
        "lookup alone": {"A": 1, "B": 0, "C": 1},
    }
    assert store.memories() == []
