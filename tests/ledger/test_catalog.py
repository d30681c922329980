"""A period selects the same events whether or not they arrived in order of time."""

from itertools import combinations_with_replacement

import pytest

DAYS = {
    "in order": [1, 2, 2, 2, 3, 5, 5, 8],
    "one late": [1, 2, 2, 5, 3, 5, 6, 8],
    "reversed": [8, 7, 5, 5, 3, 2, 2, 1],
}


@pytest.mark.parametrize("forgotten", [[], [0, 3, 7]], ids=["whole", "with gaps"])
@pytest.mark.parametrize("days", DAYS.values(), ids=DAYS)
def test_a_period_holds_its_start_and_not_its_end(memory, days, forgotten):
    for number, day in enumerate(days):
        memory.append("tick", id=str(number), at=f"2024-01-0{day}")
        if number == 3:
            assert memory.count().value == 4  # the rest arrive as a later run
    if forgotten:
        memory.forget(ids=list(map(str, forgotten)), scrub=False)
    left = [day for number, day in enumerate(days) if number not in forgotten]

    for since, until in combinations_with_replacement([1, 2, 4, 5, 8], 2):
        counted = memory.count(since=f"2024-01-0{since}", until=f"2024-01-0{until + 1}")
        assert counted.value == sum(since <= day <= until for day in left)
