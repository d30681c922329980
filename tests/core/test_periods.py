from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward.core.periods import Period, find_periods

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)  # a Wednesday


def readings(text, record=None):
    (mention,) = find_periods(text, NOW, UTC, record)
    assert text[mention.start : mention.end] == text
    return [
        "..".join(f"{end:%Y-%m-%d %H:%M}".removesuffix(" 00:00") if end else "" for end in period)
        for period in mention.readings
    ]


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("in July 2005", "2005-07-01..2005-08-01"),
        ("on June 14th, 2005", "2005-06-14..2005-06-15"),
        ("on the 3rd of March", "2026-03-03..2026-03-04"),
        ("on 2005-06-14", "2005-06-14..2005-06-15"),
        ("on 25/12/2005", "2005-12-25..2005-12-26"),
        ("in 2005", "2005-01-01..2006-01-01"),
        ("in Q4 2005", "2005-10-01..2006-01-01"),
        ("in June last year", "2025-06-01..2025-07-01"),
        ("in December", "2025-12-01..2026-01-01"),
        ("yesterday", "2026-03-17..2026-03-18"),
        ("the day before yesterday", "2026-03-16..2026-03-17"),
        ("last week", "2026-03-09..2026-03-16"),
        ("this month", "2026-03-01..2026-04-01"),
        ("last Friday", "2026-03-13..2026-03-14"),
        ("on Monday", "2026-03-16..2026-03-17"),
        ("three days ago", "2026-03-15..2026-03-16"),
        ("in the last 7 days", "2026-03-11 12:00..2026-03-18 12:00"),
        ("over the past month", "2026-02-18 12:00..2026-03-18 12:00"),
        ("on Friday, June 3, 2005", "2005-06-03..2005-06-04"),
        ("since March 3", "2026-03-03.."),
        ("after March 3", "2026-03-04.."),
        ("before March 3", "..2026-03-03"),
        ("since 3pm yesterday", "2026-03-17 15:00.."),
        ("from June 3 to June 9, 2005", "2005-06-03..2005-06-10"),
        ("between November and January 2006", "2005-11-01..2006-02-01"),
        ("between March 1 and March 5 inclusive", "2026-03-01..2026-03-06"),
    ],
)
def test_plain_wording_has_one_reading(text, period):
    assert readings(text) == [period]


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("on 03/04/2005", ["2005-03-04..2005-03-05", "2005-04-03..2005-04-04"]),
        ("until March 3", ["..2026-03-04", "..2026-03-03"]),
        ("between March 1 and March 5", ["2026-03-01..2026-03-06", "2026-03-01..2026-03-05"]),
        ("before noon yesterday", ["2026-03-17..2026-03-17 12:00", "..2026-03-17 12:00"]),
        ("last Monday", ["2026-03-16..2026-03-17", "2026-03-09..2026-03-10"]),
    ],
)
def test_open_wording_has_every_reading(text, periods):
    assert readings(text) == periods


def test_a_date_without_a_year_is_looked_for_in_the_record():
    record = Period(datetime(2005, 6, 3, tzinfo=UTC), datetime(2006, 6, 9, tzinfo=UTC))
    assert readings("in July", record) == ["2005-07-01..2005-08-01"]
    assert readings("in June", record) == ["2006-06-01..2006-07-01", "2005-06-01..2005-07-01"]


@pytest.mark.parametrize(
    "text",
    [
        "between 9:00 and 17:00 yesterday",
        "between 9am and 5pm on March 17",
        "on March 17 from 9am to 5pm",
        "from March 17 at 9:00 to 17:00",
    ],
)
def test_a_range_of_hours_takes_its_day_from_either_end(text):
    assert readings(text)[0] == "2026-03-17 09:00..2026-03-17 17:00"


def test_a_day_follows_the_zone_through_a_clock_change():
    (mention,) = find_periods("on March 8, 2026", NOW, ZoneInfo("America/New_York"))
    since, until = mention.readings[0]
    assert until.astimezone(UTC) - since.astimezone(UTC) == timedelta(hours=23)


@pytest.mark.parametrize(
    "text",
    [
        "May I ask",
        "order 2005",
        "core.2005-06",
        "on February 30, 2005",
        "the last day of the trip",
        "in 2005-x",
        "between 9:00 and 17:00",
    ],
)
def test_what_is_no_date_is_left_alone(text):
    assert find_periods(text, NOW) == []


WORDS = "in from to between and last the 999999 0 31 days years ago May 2005 25:61 9pm 2005-13-01 until"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=8))
def test_any_wording_gives_periods_that_run_forwards(words):
    for mention in find_periods(" ".join(words), NOW):
        assert mention.readings
        assert all(not since or not until or since < until for since, until in mention.readings)
