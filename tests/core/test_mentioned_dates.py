from datetime import UTC, date, datetime

import pytest

from onceward.core.mentioned_dates import MentionedDate, told_dates

TUESDAY = datetime(2026, 9, 8, 10, tzinfo=UTC)


def told(text, said_at=TUESDAY, **options):
    return [
        (text[start:end], str(first) if first == last else f"{first} {last}")
        for start, end, first, last in told_dates(text, said_at, **options)
    ]


@pytest.mark.parametrize(
    ("sentence", "days"),
    [
        ("[Yesterday] I went to the dentist", "2026-09-07"),
        ("I slept badly [last night].", "2026-09-07"),
        ("I ran [this morning]", "2026-09-08"),
        ("It rained [the day before yesterday]", "2026-09-06"),
        ("We leave [tomorrow evening]", "2026-09-09"),
        ("We met [last Saturday]", "2026-09-05"),
        ("We met [last Tuesday]", "2026-09-01"),
        ("We met [this past Friday]", "2026-09-04"),
        ("The match is [this Saturday]", "2026-09-12"),
        ("I saw her [this Sunday]", "2026-09-06"),
        ("See you [next Monday]", "2026-09-14"),
        ("I moved [on Monday]", "2026-09-07"),
        ("[On Friday] we painted the hall", "2026-09-04"),
        ("I was told that I\u2019ll start [on Monday]", "2026-09-14"),
        ("I failed. The next exam is [on Monday]", "2026-09-14"),
        ("I'm excited to start [on Monday]", "2026-09-14"),
        ("It was [on Monday last week]", "2026-08-31"),
        ("We camped [last weekend]", "2026-09-05 2026-09-06"),
        ("We camped [over the weekend]", "2026-09-05 2026-09-06"),
        ("We will camp [this weekend]", "2026-09-12 2026-09-13"),
        ("I was ill [last week]", "2026-08-31 2026-09-06"),
        ("I was ill [the week before last]", "2026-08-24 2026-08-30"),
        ("It opens [next month]", "2026-10-01 2026-10-31"),
        ("We married [last year]", "2025-01-01 2025-12-31"),
        ("We married [last October]", "2025-10-01 2025-10-31"),
        ("It broke [three days ago]", "2026-09-05"),
        ("It broke [a couple of weeks ago]", "2026-08-15 2026-08-28"),
        ("It broke [2 months ago]", "2026-07-01 2026-07-31"),
        ("It is due [in two weeks]", "2026-09-19 2026-09-25"),
        ("It is due [ten days from now]", "2026-09-18"),
        ("I coughed for [the past three days]", "2026-09-05 2026-09-08"),
        ("\u0130\u0130 came [today]", "2026-09-08"),
    ],
)
def test_relative_words_are_counted_from_the_day_they_were_said(sentence, days):
    words = sentence[sentence.index("[") + 1 : sentence.index("]")]
    assert told(sentence.replace(f"[{words}]", words)) == [(words, days)]


@pytest.mark.parametrize(
    ("sentence", "days"),
    [
        ("I moved [on 3 March]", "2026-03-03"),
        ("I will move [March 3rd]", "2027-03-03"),
        ("I moved [on Monday, March 2]", "2026-03-02"),
        ("I moved in [March 3, 2021]", "2021-03-03"),
        ("I moved [on 3 March last year]", "2025-03-03"),
        ("I moved [in October]", "2025-10-01 2025-10-31"),
        ("The wedding is [in October]", "2026-10-01 2026-10-31"),
        ("I moved [in May 2020]", "2020-05-01 2020-05-31"),
        ("I paid [on the 9th].", "2026-08-09"),
        ("I will pay [on the 31st] at noon", "2026-10-31"),
        ("I was born [on 29 February]", "2024-02-29"),
        ("I graduated [in 2019]", "2019-01-01 2019-12-31"),
        ("Released [2026-03-03]", "2026-03-03"),
    ],
)
def test_dates_are_given_only_when_asked_for(sentence, days):
    words = sentence[sentence.index("[") + 1 : sentence.index("]")]
    text = sentence.replace(f"[{words}]", words)
    assert told(text, absolute=True) == [(words, days)]
    assert told(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "I swim on Mondays",
        "It was my last week at work",
        "The next week we left",
        "I wrote it in two weeks",
        "This may hurt, and 3 may be too many",
        "She lives on the 8th floor",
        "It was 1.5 years ago, or twenty five years ago",
        "On 31 February, 2026-13-45, or 999999 years ago",
        "",
    ],
)
def test_words_that_name_no_day_are_left_unread(text):
    assert told(text, absolute=True) == []


def test_several_are_given_in_order():
    assert told_dates("Today and tomorrow", TUESDAY) == [
        MentionedDate(0, 5, date(2026, 9, 8), date(2026, 9, 8)),
        MentionedDate(10, 18, date(2026, 9, 9), date(2026, 9, 9)),
    ]


def test_a_weekend_under_way_is_this_one_and_not_the_last():
    sunday = datetime(2026, 9, 13, tzinfo=UTC)
    assert [days for _, days in told("We hiked this weekend and last weekend", sunday)] == [
        "2026-09-12 2026-09-13",
        "2026-09-05 2026-09-06",
    ]
