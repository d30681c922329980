from onceward.lab.races import run_races


def test_only_a_checked_revision_closes_the_race(store):
    races = run_races(store)

    assert {race.way: (race.completed, race.invalid, race.cancelled, race.abstained) for race in races} == {
        "cached": (3, 3, 0, 0),
        "refreshed": (5, 0, 0, 1),
        "refresh alone": (15, 15, 0, 6),
        "revision-checked": (5, 0, 25, 6),
        "deciding again": (25, 0, 0, 11),
    }
    assert [race.observations for race in races[:2]] == [6, 12]
