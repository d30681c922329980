"""Finds the column, or the columns, that hold the time of a log's rows."""

import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from datetime import time
from functools import lru_cache
from itertools import product, takewhile

from onceward.core.results import Note
from onceward.core.time_spellings import CERTAIN, NO_YEAR, ORDERS, is_clock
from onceward.formats.items import Options
from onceward.formats.logs.columns import CLOCK_PARTS, Columns, cell, time_text, words_of
from onceward.formats.logs.times import NO_TIMES_HINT, readings_of, unreadable
from onceward.formats.parsers.text import Record

# A name made only of these words is that of the event's own time, unlike `due_date` or `updated_at`.
_TIME_WORDS = {
    "at",
    "t",
    "ts",
    "dt",
    "time",
    "timestamp",
    "date",
    "datetime",
    "epoch",
    "when",
    "asctime",
    "day",
}
_TIME_WORDS |= {"datum", "zeit", "uhrzeit", "zeitstempel", "fecha", "hora", "heure", "时间", "日期", "日時"}
_PLAIN_WORDS = {
    "utc",
    "gmt",
    "unix",
    "local",
    "iso",
    "event",
    "log",
    "stamp",
    "created",
    "occurred",
    "logged",
}
_PLAIN_WORDS |= {"s", "ms", "ns", "us", "sec", "seconds", "millis", "nano", "realtime", "generated", "and"}
_ZONE_NAMES = {"timezone", "time zone", "tz", "utc offset"}
_CALENDAR_PARTS = ("year", "month", "date", "day")
_NO_DATE = re.compile(r"\D*|[\d.]{1,4}|\d{1,3}\.\d+")
_PLAINLY_A_TIME = re.compile(r"\d:\d\d|\d{4}[-/.]\d\d?[-/.]|[-/. ]\d{4}$|\.\d{4} \d\d?\.\d\d")
# A version or a bank's sort code can be spelt so too, and is told by its name.
_SHORT_DATE = re.compile(r"\d\d\.\d\d\.\d\d|\d\d?/\d\d?/\d\d|\d\d?[- ][^\W\d]{3}[- ]\d\d")
_CODE_WORDS = {"version", "release", "build", "firmware", "code", "number", "no", "id", "ref", "score"}
# Of a statement's dates, that on which the thing happened, and not that from which interest runs.
_BOOKING = re.compile(r"(?i)trans|txn|book|buchung|boek|op[eé]ra")
# Such a name says no more than that a number or a short date in the column is a time.
_HAPPENED = re.compile(r"(?i)(post|book|complet|settl|clear|process|order|start|updat|modifi|record)ed( on)?")
_HALF_OF_DAY = re.compile(r"(?i)[ap]\.? ?m\.?")
_DAY_COUNT = re.compile(r"[2-6]\d{4}([.,]\d+)?")
# A time of day, a length of time, or a span of days.
_NO_MOMENT = re.compile(
    r"(?i)[-+]?\d{1,3}(:\d\d?){1,2}([.,]\d+)?\D*|(\d+ ?[dhms][a-z]* ?)+|.*\w( ?[–—&] ?| - | to )\w.*"
)


def time_rank(column: str) -> int:
    """2 for a name that says it is the event's time, 1 for that of some time, else 0."""
    words = set(words_of(column))
    if words and words <= _TIME_WORDS | _PLAIN_WORDS and words & (_TIME_WORDS | {"created", "utc", "unix"}):
        return 2
    return int(bool(words & _TIME_WORDS) or column.lower().endswith(("time", "date", "timestamp", "datum")))


def time_columns(sample: Sequence[Record], columns: list[str], options: Options) -> Columns:
    merits = {
        candidate: merit
        for candidate in _candidates(sample, columns, options)
        if (merit := _merit(sample, candidate, options))
    }
    best = max(merits, key=merits.__getitem__, default=())
    if not best or merits[best][0] < 2:
        _check_none_is_passed_over(sample, columns, options, has_time=bool(best))
    return best


def may_be_attribute(sample: Sequence[Record], columns: Columns, options: Options) -> bool:
    """Whether it holds dates alone, and is not named as the row's own time: a date of birth, say."""
    if "at" in options.mapping or options.time_format:
        return False
    if len(columns) != 1 or time_rank(columns[0]) == 2 or _BOOKING.search(columns[0]):
        return False
    return not any(re.search(r":|\d{9}", text) for text in _texts(sample, columns[0]))


def lack_of_date(file: str, column: str, cells: Iterable[tuple[int, str]]) -> Note | None:
    """Names the first line on which the column says less than a day."""
    could_be_moment = lru_cache(2**16)(_could_be_moment)
    for line, text in cells:
        if not could_be_moment(text):
            return Note(
                "time-unused", f"{file}: {column} has no date on line {line}, so the column stays in data"
            )
    return None


def _check_none_is_passed_over(
    sample: Sequence[Record], columns: list[str], options: Options, *, has_time: bool
) -> None:
    """Passing over times that are only spelt in an unknown way would misdate every event."""
    for column in filter(time_rank, columns):
        cells = [(record, text) for record in sample for text in _texts([record], column)]
        unread = [(record, text) for record, text in cells if not readings_of(text, options)]
        if _are_partial([text for _, text in unread if re.search(r"\d", text)], sample):
            continue
        if time_rank(column) == 2:
            # Where some rows have a whole date and others a word, it is those rows that are at fault.
            has_gaps = len(unread) < len(cells) and not any(re.search(r"\d", text) for _, text in unread)
            faults = [(record, text) for record, text in unread if has_gaps or _could_be_moment(text)]
        else:
            are_days = "date" in column.lower() and all(_DAY_COUNT.fullmatch(text) for _, text in cells)
            faults = unread if are_days and not has_time else []
        for record, text in faults:
            if not (has_time and _NO_DATE.fullmatch(text)):
                raise record.error(f"{unreadable(column, text, options)}. {NO_TIMES_HINT}")


def _could_be_moment(text: str) -> bool:
    """Tells whether text could be a moment, unlike a year, a month, a day with no year or a duration."""
    numbers = re.findall(r"\d+", text)
    if _NO_MOMENT.fullmatch(text) or re.fullmatch(r"\d{1,4}[.,]\d+", text):
        return False
    has_word = bool(re.search(r"[^\W\d]{3}", text))
    return len(numbers) + has_word >= 3 or any(len(number) > 4 for number in numbers)


def _are_partial(unread: Sequence[str], rows: Sized) -> bool:
    """Whether too many cells say less than a day for the column to be the rows' time."""
    return 10 * sum(not _could_be_moment(text) for text in unread) > len(rows)


def _candidates(sample: Sequence[Record], columns: list[str], options: Options) -> Iterator[Columns]:
    """Single columns, and those that spell a date and a time of day between them."""
    filled = {column: texts for column in columns if (texts := _texts(sample[:20], column))}
    by_name = {" ".join(words_of(column)): column for column in reversed(filled)}
    clocks = [column for column in filled if _mostly([is_clock(text) for text in filled[column]])][:8]
    clock_parts = tuple(by_name[name] for name in takewhile(by_name.__contains__, CLOCK_PARTS))
    zones = [(by_name[name],) for name in sorted(_ZONE_NAMES & by_name.keys())]
    halves = [column for column in filled if all(map(_HALF_OF_DAY.fullmatch, filled[column]))][:1]
    calendar = tuple(by_name[name] for name in _CALENDAR_PARTS if name in by_name)
    dates = [(c,) for c in filled if time_rank(c) or any(readings_of(text, options) for text in filled[c])]
    for date in [*dates[:50], *([calendar] if calendar[1:] else [])]:
        partners = [
            (clock,) for clock in clocks if clock not in date and _belong_together(date, clock, columns)
        ]
        for clock, zone in product([(), *partners, clock_parts], [(), *zones]):
            yield date + clock + zone
            yield from ((*date, *clock, half, *zone) for half in halves)


def _belong_together(date: Columns, clock: str, columns: list[str]) -> bool:
    """A length of time, such as 1:30, is spelt like a time of day. Only the names tell them apart."""
    qualifiers = set(words_of(clock)) - _TIME_WORDS
    if time_rank(clock) == 1:
        return qualifiers <= {"start", "begin", "of", *words_of(date[0])}
    is_next = columns.index(clock) == columns.index(date[-1]) + 1
    return time_rank(clock) == 2 or (is_next and not time_rank(date[-1]))


def _texts(sample: Sequence[Record], column: str) -> list[str]:
    values = (cell(record.value, column) for record in sample)
    return [str(value)[:200] for value in values if value != "" and type(value) in (str, int, float)]


def _mostly(tests: Sequence[object]) -> bool:
    return 2 * sum(map(bool, tests)) >= len(tests) > 0


def _merit(sample: Sequence[Record], columns: Columns, options: Options) -> tuple[int, ...] | None:
    """Higher for the better choice, and None for columns that do not hold times."""
    rank = max(map(time_rank, columns))
    texts = [text for record in sample if (text := time_text(record.value, columns))]
    read = [(text, readings) for text in texts if (readings := readings_of(text, options))]
    if not read or 2 * len(read) < len(texts if rank == 2 else sample):
        return None
    unread = [text for text in texts if text not in dict(read)]
    gaps = (
        [text for text in unread if re.search(r"\d", text)]
        if rank == 2
        else unread + [""] * (len(sample) - len(texts))
    )
    if _are_partial(gaps, sample):
        return None
    # Without a name to go by, an account's number or a version must not pass for a time.
    is_short_date = (
        not unread and _CODE_WORDS.isdisjoint(words_of(columns[0])) and all(map(_SHORT_DATE.fullmatch, texts))
    )
    is_plain = is_short_date or _PLAINLY_A_TIME.search(read[0][0])
    if not (
        rank or is_plain or _HAPPENED.fullmatch(columns[0]) or options.time_format not in (None, *ORDERS)
    ):
        return None
    moments = [next(iter(readings.values())) for _, readings in read]
    is_complete, has_year = len(texts) == len(sample), moments[0].year != NO_YEAR
    has_clock, is_instant = any(moment.time() != time() for moment in moments), moments[0].tzinfo is not None
    is_certain, is_booking = CERTAIN in read[0][1], bool(_BOOKING.search(columns[0]))
    # A date that is named as a booking's counts as much as any other that has a name.
    return (
        max(rank, is_booking),
        is_complete,
        has_year,
        has_clock,
        is_instant,
        is_certain,
        len(columns),
        is_booking,
    )
