"""The names that English has for an hour, a day, a month or another stretch of time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from onceward.core.numbers import CARDINAL, cardinal, ordinal

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS = {"instant": 0, "second": 1, "minute": 60, "hour": 3_600}
_DAYS = {"day": 1, "weekend": 2, "week": 7}
_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_SHORT_UNITS = {"h": "hour", "hr": "hour", "hrs": "hour", "min": "minute", "mins": "minute", "d": "day"}
TICK = timedelta(microseconds=1)
_MOST_YEARS = 12

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|2[01])\d\d)"
_OF_YEAR = rf"(?:(?:,\s*|\s+of\s+|\s+){_YEAR}|,?\s+(?:of\s+)?(?P<which>this|last)\s+year)?"
_UNIT = r"(?P<unit>second|minute|hour|day|week|month|quarter|year)"
_END = r"(?![\w]|[-:/.]\w)"
CLOCK = re.compile(
    r"(?:(?P<noon>noon)|(?P<hour>\d\d?)(?=:\d|\s*[ap]\.?m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    rf"(?:\s*(?P<half>[ap])\.?m\b\.?)?)(?P<utc>\s*(?:utc|gmt|z))?{_END}",
    re.I,
)
_THEN_CLOCK = re.compile(r",?\s+(?:at\s+)?", re.I)
_HINT = re.compile(
    rf"\d|day|tomorrow|noon|midnight|second|minute|hour|week|month|quarter|year|{'|'.join(MONTHS)}"
)
_WEEK_OF = re.compile(r"the\s+week\s+(?:of|beginning|starting)\s+", re.I)
_THEN_DAY = re.compile(r",?\s+(?:on\s+)?", re.I)


class Period(NamedTuple):
    """A stretch of time from `since`, inclusive, to `until`, exclusive. None is an open end."""

    since: datetime | None
    until: datetime | None


class Span(NamedTuple):
    """One hour, day, month or other stretch that has a name."""

    since: datetime
    until: datetime
    unit: str

    @property
    def is_moment(self) -> bool:
        return self.unit in _SECONDS

    @property
    def is_months(self) -> bool:
        return self.unit in _MONTHS_IN


class Named(NamedTuple):
    """A date's name in a text: where it ends, the spans it can mean, and what it `lacks`."""

    end: int
    spans: list[Span]
    needs_preposition: bool = False
    lacks: str | None = None


def may_name_a_date(text: str) -> bool:
    """A quick test that most text without a date fails."""
    return _HINT.search(text.lower()) is not None


def _shifted(moment: datetime, unit: str, count: int) -> datetime:
    """Days and longer follow the wall clock; hours and shorter are elapsed time."""
    if unit in _SECONDS:
        return (moment.astimezone(UTC) + timedelta(seconds=_SECONDS[unit] * count)).astimezone(moment.tzinfo)
    if unit in _DAYS:
        return moment + timedelta(days=_DAYS[unit] * count)
    year, month = divmod(moment.year * 12 + moment.month - 1 + _MONTHS_IN[unit] * count, 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    last_day = ((first + timedelta(days=31)).replace(day=1) - timedelta(days=1)).day
    return first.replace(day=min(moment.day, last_day))


def span_around(moment: datetime, unit: str, offset: int = 0) -> Span:
    start = moment.replace(microsecond=0)
    if unit in _SECONDS:
        start -= timedelta(seconds=(start.minute * 60 + start.second) % _SECONDS[unit])
        start = start.replace(fold=moment.fold)
    else:
        start = start.replace(hour=0, minute=0, second=0, fold=0)
    if unit == "week":
        start -= timedelta(days=start.weekday())
    elif unit in _MONTHS_IN:
        start = start.replace(day=1, month=start.month - (start.month - 1) % _MONTHS_IN[unit])
    start = _shifted(start, unit, offset)
    return Span(start, _shifted(start, unit, 1), unit)


@dataclass(frozen=True)
class Calendar:
    """Reads the dates in one text."""

    text: str
    now: datetime
    zone: tzinfo
    record: Period | None
    # What the other end of a range lends: "June 3 to June 9, 2005", "9:00 to 10:00 yesterday".
    year: int | None = None
    day: datetime | None = None

    def named(self, position: int, *, bare_clock: bool = False) -> Named | None:
        """A date, perhaps with a time of day before or after it."""
        if clock := CLOCK.match(self.text, position):
            gap = _THEN_DAY.match(self.text, clock.end())
            found = gap and self._date(gap.end())
            if found and found.spans[0].unit == "day":
                return found._replace(spans=[_at_clock(span.since, clock) for span in found.spans])
            if bare_clock:
                return Named(clock.end(), [_at_clock(self.day or self.now, clock)], lacks="day")
            return None
        found = self.weekday_and_date(position) or self._date(position)
        if found and found.spans[0].unit == "day":
            gap = _THEN_CLOCK.match(self.text, found.end)
            if gap and (clock := CLOCK.match(self.text, gap.end())):
                return found._replace(end=clock.end(), spans=[_at_clock(s.since, clock) for s in found.spans])
        return found

    def _date(self, position: int) -> Named | None:
        if (week := _WEEK_OF.match(self.text, position)) and (found := self._date(week.end())):
            # The week that holds the day, or the seven days from it.
            days = [span.since for span in found.spans if span.unit == "day"]
            starts = dict.fromkeys(start for day in days for start in (span_around(day, "week").since, day))
            spans = [Span(start, _shifted(start, "week", 1), "week") for start in starts]
            return found._replace(spans=spans) if spans else None
        for pattern, read in _FORMS:
            if match := pattern.match(self.text, position):
                spans = read(self, match)
                parts = match.groupdict()
                yearless = "which" in parts and not (parts["year"] or parts["which"])
                only_a_word = match[0].rstrip(".") in (parts.get("month"), parts.get("year"))
                return Named(match.end(), spans, only_a_word, "year" if yearless else None) if spans else None
        return None

    def timestamp(self, match: re.Match[str]) -> list[Span]:
        moment = datetime.fromisoformat(match[0].upper())
        unit = "instant" if match["fraction"] else "second" if match["second"] else "minute"
        moment = moment if moment.tzinfo else moment.replace(tzinfo=self.zone)
        return [Span(moment, max(_shifted(moment, unit, 1), moment + TICK), unit)]

    def numeric(self, match: re.Match[str]) -> list[Span]:
        day = match.groupdict().get("day")
        start = datetime(int(match["year"]), int(match["month"]), int(day or 1), tzinfo=self.zone)
        return [span_around(start, "day" if day else "month")]

    def day_or_month_first(self, match: re.Match[str]) -> list[Span]:
        one, other = int(match["one"]), int(match["other"])
        orders = dict.fromkeys(pair for pair in ((one, other), (other, one)) if pair[0] <= 12)
        return [span_around(datetime(int(match["year"]), *pair, tzinfo=self.zone), "day") for pair in orders]

    def in_words(self, match: re.Match[str]) -> list[Span]:
        day = match.groupdict().get("day")
        month = MONTHS.index(match["month"][:3].lower()) + 1
        return self._in_years(match, month, int(day or 1), "day" if day else "month")

    def quarter(self, match: re.Match[str]) -> list[Span]:
        number = ordinal(match["quarter"].lower()) or int(match["quarter"])
        return self._in_years(match, number * 3 - 2, 1, "quarter")

    def half(self, match: re.Match[str]) -> list[Span]:
        return self._in_years(match, 1 if match["half"].lower() in ("first", "1") else 7, 1, "half")

    def days_of_month(self, match: re.Match[str]) -> list[Span]:
        """Such as "March 1-7", which takes in the 7th."""
        days = [(span.since, span.since.replace(day=int(match["last"]))) for span in self.in_words(match)]
        return [Span(first, _shifted(last, "day", 1), "days") for first, last in days if first < last]

    def whole_year(self, match: re.Match[str]) -> list[Span]:
        return [span_around(datetime(int(match["year"]), 1, 1, tzinfo=self.zone), "year")]

    def _in_years(self, match: re.Match[str], month: int, day: int, unit: str) -> list[Span]:
        def spans_in(*years: int) -> list[Span]:
            starts = (datetime(year, month, 1, tzinfo=self.zone) + timedelta(days=day - 1) for year in years)
            return [span_around(start, unit) for start in starts if start.month == month]

        if match["year"] or match["which"]:
            return spans_in(int(match["year"] or self.now.year - (match["which"].lower() == "last")))
        if self.year:
            return spans_in(self.year)
        latest = [s for s in spans_in(self.now.year, self.now.year - 1) if s.since <= self.now][:1]
        if not self.record or not self.record.since or not self.record.until:
            return latest
        first, last = self.record.since, self.record.until
        years = range(last.year + 1, max(first.year - 2, last.year - _MOST_YEARS), -1)
        recorded = [span for span in spans_in(*years) if span.since <= last and first < span.until]
        still_kept = self.now - last < timedelta(days=366)
        return list(dict.fromkeys(latest + recorded if still_kept else recorded or latest))

    def near_day(self, match: re.Match[str]) -> list[Span]:
        offset = -2 if match["before"] else {"yesterday": -1, "today": 0, "tomorrow": 1}[match["day"].lower()]
        return [span_around(self.now, "day", offset)]

    def rolling(self, match: re.Match[str]) -> list[Span]:
        unit = match["unit"].lower()
        start = _shifted(self.now, _SHORT_UNITS.get(unit, unit), -cardinal(match["count"] or "1"))
        return [Span(start, span_around(self.now, "second").until, "stretch")]

    def calendar_unit(self, match: re.Match[str]) -> list[Span]:
        offset = {"this": 0, "current": 0, "next": 1}.get(match["step"].lower(), -1)
        return [span_around(self.now, match["unit"].lower(), offset)]

    def weekend(self, match: re.Match[str]) -> list[Span]:
        monday = span_around(self.now, "week").since
        ends = [monday]
        if self.now.weekday() > 4 and match[0].lower().startswith("the"):
            ends.append(monday + timedelta(weeks=1))
        return [Span(end - timedelta(days=2), end, "weekend") for end in ends]

    def before_last(self, match: re.Match[str]) -> list[Span]:
        return [span_around(self.now, match["unit"].lower(), -2)]

    def ago(self, match: re.Match[str]) -> list[Span]:
        unit = match["unit"].lower()
        moment = _shifted(self.now, unit, -cardinal(match["count"]))
        if unit in _SECONDS:
            return [Span(moment, _shifted(moment, unit, 1), unit)]
        return list(dict.fromkeys([span_around(moment, unit), span_around(moment, "day")]))

    def weekday(self, match: re.Match[str]) -> list[Span]:
        step = (match["step"] or match["week"] or "").lower()
        ahead = WEEKDAYS.index(match["weekday"].lower()) - self.now.weekday()
        if (
            not step
            and self.record
            and self.record.until
            and self.now - self.record.until > timedelta(weeks=1)
        ):
            return []  # in an old record it may be any Monday
        if step == "this" or match["week"]:
            offsets = [ahead - 7 * (step == "last")]
        elif step == "last":
            offsets = [ahead, ahead - 7] if ahead < 0 else [ahead - 7]
        else:
            offsets = [0, -7] if ahead == 0 else [ahead - 7 * (ahead > 0)]
        return [span_around(self.now, "day", offset) for offset in offsets]

    def weekday_and_date(self, position: int) -> Named | None:
        """Reads a weekday followed by a date, keeping the years in which the two agree."""
        name = _WEEKDAY_FIRST.match(self.text, position)
        if not name or not (found := self._date(name.end())) or found.spans[0].unit != "day":
            return None
        spans = [span for span in found.spans if WEEKDAYS[span.since.weekday()] == name["weekday"].lower()]
        return found._replace(spans=spans) if spans else None

    def last_named_month(self, match: re.Match[str]) -> list[Span]:
        behind = (self.now.month - MONTHS.index(match["month"][:3].lower()) - 2) % 12 + 1
        offsets = [-behind, -behind - 12] if behind < self.now.month else [-behind]
        return [span_around(self.now, "month", offset) for offset in offsets]


def _at_clock(day: datetime, clock: re.Match[str]) -> Span:
    hour = 12 if clock["noon"] else int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    minute, second = int(clock["minute"] or 0), int(clock["second"] or 0)
    moment = day.replace(hour=hour, minute=minute, second=second, microsecond=0)
    moment = moment.replace(tzinfo=UTC) if clock["utc"] else moment
    unit = "second" if clock["second"] else "minute"
    return Span(moment, _shifted(moment, unit, 1), unit)


_WEEKDAY = f"(?P<weekday>{'|'.join(WEEKDAYS)})"
_WEEKDAY_FIRST = re.compile(rf"{_WEEKDAY},?\s+", re.I)
# The 9 of "March 3 to 9 April" or "March 3 to 9 pm" is no day of March.
_NO_MORE = rf"(?!\s+(?:of\s+)?(?:{'|'.join(MONTHS)}|[ap]\.?m\b))"
_UP_TO = r"(?:[-\u2013]|\s+(?:to|through)\s+)"
# "The last day of the trip" is not counted back from now.
_NOT_OF = r"(?!\s+of\b)"
_FORMS: list[tuple[re.Pattern[str], Callable[[Calendar, re.Match[str]], list[Span]]]] = [
    (re.compile(f"(?:{pattern}){_END}", re.I), read)
    for pattern, read in (
        (
            r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?P<second>:\d\d(?P<fraction>\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?",
            Calendar.timestamp,
        ),
        (rf"{_YEAR}([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)", Calendar.numeric),
        (rf"{_YEAR}-(?P<month>\d\d)", Calendar.numeric),
        (rf"(?P<one>\d\d?)([-/.])(?P<other>\d\d?)\2{_YEAR}", Calendar.day_or_month_first),
        (rf"(?:the\s+)?{_DAY}\s+(?:of\s+)?{_MONTH}{_OF_YEAR}", Calendar.in_words),
        (
            rf"{_MONTH}\s+{_DAY}{_UP_TO}(?P<last>\d\d?)(?:st|nd|rd|th)?{_OF_YEAR}{_NO_MORE}",
            Calendar.days_of_month,
        ),
        (rf"{_DAY}{_UP_TO}(?P<last>\d\d?)(?:st|nd|rd|th)?\s+{_MONTH}{_OF_YEAR}", Calendar.days_of_month),
        (rf"{_MONTH}\s+(?:the\s+)?{_DAY}{_OF_YEAR}", Calendar.in_words),
        (rf"(?:the\s+month\s+of\s+)?{_MONTH}{_OF_YEAR}", Calendar.in_words),
        (rf"q(?P<quarter>[1-4]){_OF_YEAR}", Calendar.quarter),
        (
            rf"the\s+(?P<quarter>first|second|third|fourth|1st|2nd|3rd|4th)\s+quarter{_OF_YEAR}{_NOT_OF}",
            Calendar.quarter,
        ),
        (
            rf"the\s+(?P<half>first|second)\s+half(?=\s+of\s+(?:\d{{4}}|(?:this|last)\s+year)){_OF_YEAR}",
            Calendar.half,
        ),
        (rf"(?:the\s+year\s+)?{_YEAR}", Calendar.whole_year),
        (r"(?P<before>the\s+day\s+before\s+yesterday)|(?P<day>yesterday|today|tomorrow)", Calendar.near_day),
        (
            rf"(?:the\s+(?:last|past)|(?:this\s+)?past|last(?=\s+(?:hour|minute|{CARDINAL})\b))"
            rf"\s+(?:(?P<count>{CARDINAL})\s+)?{_UNIT}s?\b{_NOT_OF}",
            Calendar.rolling,
        ),
        (r"(?:the\s+)?(?:last|past)\s+(?P<count>\d{1,4})\s?(?P<unit>h|hrs?|mins?|d)", Calendar.rolling),
        (rf"(?:last|(?<=over\s)the)\s+weekend{_NOT_OF}(?!\s+(?:before|after)\b)", Calendar.weekend),
        (
            rf"the\s+{_UNIT}\s+before\s+last(?!\s+(?:\w+day|week|month|year|night|quarter))",
            Calendar.before_last,
        ),
        (
            rf"(?:(?P<step>this|last)\s+)?{_WEEKDAY}(?:\s+(?:of\s+)?(?P<week>this|last)\s+week)?",
            Calendar.weekday,
        ),
        (
            rf"(?:the\s+)?(?P<step>this|current|last|previous|next)\s+{_UNIT}{_NOT_OF}",
            Calendar.calendar_unit,
        ),
        (rf"last\s+{_MONTH}(?!,?\s+\d)", Calendar.last_named_month),
        (rf"(?P<count>{CARDINAL}|an?)\s+{_UNIT}s?\s+ago", Calendar.ago),
    )
]
