"""Links a question's numbers, dates, hours and weekdays."""

import re
from datetime import datetime, time
from functools import reduce

from onceward.core.numbers import CARDINAL, cardinal
from onceward.core.periods import Period, find_periods
from onceward.core.times import from_micros
from onceward.english.lexicon import CURRENCIES, MULTIPLES, PARTS_OF_DAY, SECONDS_IN, UNITS, WEEKDAYS
from onceward.english.links import Bound, Dates, Number, Test
from onceward.english.sentence import Sentence
from onceward.english.signals import IMPLIED, SECOND_CHOICE
from onceward.english.vocabulary import Vocabulary
from onceward.english.words import forms
from onceward.query.predicates import Compares, all_of, either
from onceward.query.terms import TIME, Cycle

_DIGITS = r"-?(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,18})(?:\.[0-9]{1,18})?"
_AMOUNT = re.compile(rf"(?P<sign>[$€£])?(?P<number>{_DIGITS})(?P<unit>[a-z]+|%|°)?(?P<plus>\+)?")
_UNITS = (*SECONDS_IN, *CURRENCIES, *UNITS, "%", "percent", "degrees", "°")
# "5:00" is left out, since it may be in the afternoon.
_CLOCK = r"((?:0?[1-9]|1[0-2])(?::[0-5]\d)? ?[ap]m|(?:0\d|1[2-9]|2[0-3]):[0-5]\d|noon)"
_HOURS = re.compile(
    rf"\b(?:before {_CLOCK}|after {_CLOCK}|between {_CLOCK} and {_CLOCK}|at {_CLOCK})(?!\w)", re.I
)


def link_number(sentence: Sentence, start: int) -> None:
    key, unit, end, multiple = sentence.keys[start], "", start + 1, 1
    number: float
    if found := _AMOUNT.fullmatch(key):
        digits, multiple = found["number"].replace(",", ""), MULTIPLES.get(found["unit"], 1)
        number = float(digits) if "." in digits else int(digits)
        unit = (found["unit"] if multiple == 1 else None) or found["sign"] or ""
    elif re.fullmatch(CARDINAL, key) or (key in ("a", "an") and sentence.key(start - 1) in ("than", "over")):
        number = cardinal(key)
    elif key == "zero":
        number = 0
    else:
        return
    if sentence.key(end) in MULTIPLES:
        multiple, end = multiple * MULTIPLES[sentence.key(end)], end + 1
    if not unit and sentence.key(end) in _UNITS:
        unit, end = sentence.key(end), end + 1
    if not unit or unit in _UNITS:
        link = Number(number * multiple, unit, multiple)
        sentence.add(Bound((("gte", link.value),), unit) if key.endswith("+") else link, start, end)


def link_times(sentence: Sentence, vocabulary: Vocabulary, now: datetime) -> set[int]:
    """Returns the places of the words that are part of a date."""
    count, first, last = vocabulary.snapshot.catalog.extent()
    record = Period(from_micros(first), from_micros(last)) if count and vocabulary.is_dated else None
    dated: set[int] = set()
    for mention in find_periods(sentence.question, now, vocabulary.snapshot.zone, record):
        if span := sentence.places(mention.start, mention.end):
            dated.update(range(*span))
            for rank, period in enumerate(mention.readings):
                sentence.add(Dates(period), *span, rank > 0 and SECOND_CHOICE)
    for found in _HOURS.finditer(sentence.question):
        since, until = (
            _time(clock) if clock else None for clock in (found[2] or found[3], found[1] or found[4])
        )
        if found[5]:
            since = _time(found[5])
            until = since.replace(hour=(since.hour + 1) % 24)
        if (span := sentence.places(*found.span())) and span[0] not in dated and since != until:
            sentence.add(_time_of_day(since, until), *span, bool(found[5]) and "the hour from then is taken")
    for place, key in enumerate(sentence.keys):
        days = {"weekend": WEEKDAYS[5:], "weekday": WEEKDAYS[:5]}.get(key.removesuffix("s"))
        if days := days or tuple(day for day in WEEKDAYS if day in forms(key)):
            tests = [Compares(Cycle(TIME, unit="weekday"), "eq", day.title()) for day in days]
            # "On Friday" is likelier the last Friday than every one.
            is_guess = place in dated or key == "weekday"
            sentence.add(
                Test(reduce(either, tests[1:], all_of(tests[:1])), TIME, key),
                place,
                place + 1,
                is_guess and IMPLIED,
            )
        elif place not in dated and (hours := PARTS_OF_DAY.get(key.removesuffix("s"))):
            sentence.add(_time_of_day(*map(time, hours)), place, place + 1, f"the {key} has no fixed hours")
    return dated


def _time_of_day(since: time | None, until: time | None) -> Test:
    """Makes a test for the hours between two times on the clock, perhaps across midnight."""
    ends = (("gte", since), ("lt", until))
    limits = [Compares(Cycle(TIME, unit="clock"), op, end) for op, end in ends if end is not None]
    return Test(either(*limits) if since and until and since > until else all_of(limits), TIME)


def _time(clock: str) -> time:
    hour, minute, *_ = [*map(int, re.findall(r"\d+", clock) or ["12"]), 0]
    half = clock[-2:].lower()
    return time(hour % 12 + 12 * (half == "pm") if half in ("am", "pm") else hour, minute)
