"""Dates and periods in English text.

Wording that can be taken in several ways ("03/04/2005", "until Friday", "in June" over a record of
three years) gives every reading, the likeliest first. Nothing here picks one.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from onceward.core.numbers import CARDINAL, cardinal

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS = {"instant": 0, "second": 1, "minute": 60, "hour": 3_600}
_DAYS = {"day": 1, "weekend": 2, "week": 7}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_TICK = timedelta(microseconds=1)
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
_CLOCK = re.compile(
    r"(?:(?P<noon>noon)|(?P<hour>\d\d?)(?=:\d|\s*[ap]\.?m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    rf"(?:\s*(?P<half>[ap])\.?m\b\.?)?)(?P<utc>\s*(?:utc|gmt|z))?{_END}",
    re.I,
)
_THEN_CLOCK = re.compile(r",?\s+(?:at\s+)?", re.I)
_THEN_DAY = re.compile(r",?\s+(?:on\s+)?", re.I)
_START = re.compile(r"(?<![\w:/.-])\w")
_LEAD = re.compile(
    r"(in|on or before|on or after|on|at|during|for|over|within|throughout|of|as of|as at|since|from|after"
    r"|before|prior to|earlier than|later than|until|till|up to|up until|through|by|between)\s+",
    re.I,
)
_LINK = re.compile(r"\s+(and|to|until|till|through|thru)\s+|\s*\u2013\s*|\s+-\s+", re.I)
_BEFORE_A_YEAR = ("in", "during", "throughout", "since", "before", "after", "until", "prior to", "as of")
_RELATIVE = re.compile(r"(?:today|yesterday|tomorrow|this|last|next)\b", re.I)
_INCLUSIVE = re.compile(r",?\s+\(?inclusive\)?", re.I)
_ONWARDS = re.compile(r"\s+(?:onwards?|on(?=\W*$))", re.I)


class Period(NamedTuple):
    """From `since`, inclusive, to `until`, exclusive. None is open."""

    since: datetime | None
    until: datetime | None


@dataclass(frozen=True, slots=True)
class Mention:
    """The characters `start:end` of a text, their preposition included, and the periods they can mean."""

    start: int
    end: int
    readings: tuple[Period, ...]
    preposition: str = ""


class _Span(NamedTuple):
    """One hour, day, month or other stretch that has a name."""

    since: datetime
    until: datetime
    unit: str


class _Found(NamedTuple):
    end: int
    spans: list[_Span]
    needs_preposition: bool = False
    year_given: bool = True


def find_periods(text: str, now: datetime, zone: tzinfo = UTC, record: Period | None = None) -> list[Mention]:
    """Every date or period that the text names, in order.

    A date without a year is looked for within `record`, the times of a history's first and last event.
    Without one, it is the latest such date up to `now`.
    """
    calendar = _Calendar(text, now.astimezone(zone), zone, record)
    mentions: list[Mention] = []
    for word in _START.finditer(text):
        if mentions and word.start() < mentions[-1].end:
            continue
        try:
            mention = calendar.mention_at(word.start())
        except (ValueError, OverflowError):
            continue  # no such date, so the words stay unread
        if mention:
            mentions.append(mention)
    return mentions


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


def _span_around(moment: datetime, unit: str, offset: int = 0) -> _Span:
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
    return _Span(start, _shifted(start, unit, 1), unit)


def _after(span: _Span) -> list[datetime]:
    return [span.since + _TICK, span.since] if span.unit in _SECONDS else [span.until]


def _ends(span: _Span, link: str) -> list[datetime]:
    """Where a period stops that runs up to `span`. English often leaves open whether that is taken in."""
    if span.unit in _SECONDS:
        return [span.since, span.since + _TICK]
    if link in ("through", "thru", "on or before"):
        return [span.until]
    if link in ("to", "and") and span.unit in _MONTHS_IN:
        return [span.until]
    if link == "to" and span.since.day != 1:
        return [span.until]
    return [span.until, span.since]


def _periods(preposition: str, span: _Span) -> list[Period]:
    match preposition:
        case "since" | "on or after":
            return [Period(span.since, None)]
        case "after" | "later than":
            return [Period(start, None) for start in _after(span)]
        case "before" | "prior to" | "earlier than":
            return [Period(None, span.since)]
        case "until" | "till" | "up to" | "up until" | "through" | "by" | "on or before":
            return [Period(None, end) for end in _ends(span, preposition)]
        case "as of" | "as at":
            return [Period(None, span.since + _TICK if span.unit in _SECONDS else span.until)]
        case "from":
            return [Period(span.since, span.until), Period(span.since, None)]
    return [Period(span.since, span.until)]


@dataclass(frozen=True)
class _Calendar:
    text: str
    now: datetime
    zone: tzinfo
    record: Period | None
    # What the other end of a range lends: "June 3 to June 9, 2005", "9:00 to 10:00 yesterday".
    year: int | None = None
    day: datetime | None = None

    def mention_at(self, start: int) -> Mention | None:
        lead = _LEAD.match(self.text, start)
        preposition = lead[1].lower() if lead else ""
        position = lead.end() if lead else start
        if preposition in ("between", "from") and (whole := self._range(start, position, preposition)):
            return whole
        found = self._named(position)
        if not found or preposition == "between" or (found.needs_preposition and not lead):
            return None
        if lead and not self._goes_with(preposition, position, found):
            return None
        end = found.end
        if preposition == "from" and (onwards := _ONWARDS.match(self.text, end)):
            preposition, end = "since", onwards.end()
        # "From March 3" may run on from that day; "from July" and "from yesterday" do not.
        open_ended = found.spans[0].unit in ("day", *_SECONDS) and not _RELATIVE.match(self.text, position)
        sense = "in" if preposition == "from" and not open_ended else preposition
        readings = [period for span in found.spans for period in _periods(sense, span)]
        return Mention(start, end, tuple(dict.fromkeys(readings)), preposition)

    def _goes_with(self, preposition: str, position: int, found: _Found) -> bool:
        """The "in" of "logged in yesterday" is no part of the date, and "on 2049" may be a port."""
        span = found.spans[0]
        if span.unit == "stretch":
            return preposition not in ("on", "at")
        if preposition in ("in", "on") and _RELATIVE.match(self.text, position):
            return False
        if span.unit == "year" and found.needs_preposition and preposition not in _BEFORE_A_YEAR:
            first, last = self.record or (None, None)
            return not first or not last or (span.since <= last and first < span.until)
        return (preposition, span.unit) != ("in", "day")

    def _range(self, start: int, position: int, preposition: str) -> Mention | None:
        first = self._named(position, bare_clock=True)
        link = first and _LINK.match(self.text, first.end)
        if not first or not link or ((link[1] or "").lower() == "and") != (preposition == "between"):
            return None
        last = self._named(link.end(), bare_clock=True)
        if not last:
            return None
        inclusive = _INCLUSIVE.match(self.text, last.end)
        word = "through" if inclusive else (link[1] or "to").lower()
        readings = [
            Period(opening.since, end)
            for opening, closing in self._ends_of_range(position, first, link.end(), last)
            for end in _ends(closing, word)
            if opening.since < end
        ]
        end = inclusive.end() if inclusive else last.end
        return Mention(start, end, tuple(dict.fromkeys(readings)), preposition) if readings else None

    def _ends_of_range(
        self, first_at: int, first: _Found, last_at: int, last: _Found
    ) -> Iterator[tuple[_Span, _Span]]:
        if last.year_given and not first.year_given:
            for closing in last.spans:
                earlier = [s for s in self._near(first_at, closing.since) if s.since <= closing.since]
                yield from ((opening, closing) for opening in earlier[-1:])
        elif not last.year_given:
            for opening in first.spans:
                later = [s for s in self._near(last_at, opening.since) if s.since >= opening.since]
                yield from ((opening, closing) for closing in later[:1])
        else:
            yield from ((opening, closing) for opening in first.spans for closing in last.spans)

    def _near(self, position: int, moment: datetime) -> list[_Span]:
        """The date at `position`, which lacks its year or day, in those around `moment`."""
        spans = []
        for step in (-1, 0, 1):
            lent = replace(self, year=moment.year + step, day=moment + timedelta(days=step))
            found = lent._named(position, bare_clock=True)
            spans += found.spans if found else []
        return sorted(spans)

    def _named(self, position: int, *, bare_clock: bool = False) -> _Found | None:
        """A date, perhaps with a time of day before or after it."""
        if clock := _CLOCK.match(self.text, position):
            gap = _THEN_DAY.match(self.text, clock.end())
            found = gap and self._date(gap.end())
            if found and found.spans[0].unit == "day":
                return found._replace(spans=[_at_clock(span.since, clock) for span in found.spans])
            if bare_clock:
                return _Found(clock.end(), [_at_clock(self.day or self.now, clock)], year_given=False)
            return None
        found = self.weekday_and_date(position) or self._date(position)
        if found and found.spans[0].unit == "day":
            gap = _THEN_CLOCK.match(self.text, found.end)
            if gap and (clock := _CLOCK.match(self.text, gap.end())):
                return found._replace(end=clock.end(), spans=[_at_clock(s.since, clock) for s in found.spans])
        return found

    def _date(self, position: int) -> _Found | None:
        for pattern, read in _FORMS:
            if match := pattern.match(self.text, position):
                spans = read(self, match)
                parts = match.groupdict()
                yearless = "which" in parts and not (parts["year"] or parts["which"])
                only_a_word = match[0].rstrip(".") in (parts.get("month"), parts.get("year"))
                return _Found(match.end(), spans, only_a_word, not yearless) if spans else None
        return None

    def timestamp(self, match: re.Match[str]) -> list[_Span]:
        moment = datetime.fromisoformat(match[0].upper())
        unit = "instant" if match["fraction"] else "second" if match["second"] else "minute"
        moment = moment if moment.tzinfo else moment.replace(tzinfo=self.zone)
        return [_Span(moment, max(_shifted(moment, unit, 1), moment + _TICK), unit)]

    def numeric(self, match: re.Match[str]) -> list[_Span]:
        day = match.groupdict().get("day")
        start = datetime(int(match["year"]), int(match["month"]), int(day or 1), tzinfo=self.zone)
        return [_span_around(start, "day" if day else "month")]

    def day_or_month_first(self, match: re.Match[str]) -> list[_Span]:
        one, other = int(match["one"]), int(match["other"])
        orders = dict.fromkeys(pair for pair in ((one, other), (other, one)) if pair[0] <= 12)
        return [_span_around(datetime(int(match["year"]), *pair, tzinfo=self.zone), "day") for pair in orders]

    def in_words(self, match: re.Match[str]) -> list[_Span]:
        day = match.groupdict().get("day")
        month = _MONTHS.index(match["month"][:3].lower()) + 1
        return self._in_years(match, month, int(day or 1), "day" if day else "month")

    def quarter(self, match: re.Match[str]) -> list[_Span]:
        return self._in_years(match, int(match["quarter"]) * 3 - 2, 1, "quarter")

    def whole_year(self, match: re.Match[str]) -> list[_Span]:
        return [_span_around(datetime(int(match["year"]), 1, 1, tzinfo=self.zone), "year")]

    def _in_years(self, match: re.Match[str], month: int, day: int, unit: str) -> list[_Span]:
        def spans_in(*years: int) -> list[_Span]:
            starts = (datetime(year, month, 1, tzinfo=self.zone) + timedelta(days=day - 1) for year in years)
            return [_span_around(start, unit) for start in starts if start.month == month]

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

    def near_day(self, match: re.Match[str]) -> list[_Span]:
        offset = -2 if match["before"] else {"yesterday": -1, "today": 0, "tomorrow": 1}[match["day"].lower()]
        return [_span_around(self.now, "day", offset)]

    def rolling(self, match: re.Match[str]) -> list[_Span]:
        start = _shifted(self.now, match["unit"].lower(), -cardinal(match["count"] or "1"))
        return [_Span(start, _span_around(self.now, "second").until, "stretch")]

    def calendar_unit(self, match: re.Match[str]) -> list[_Span]:
        offset = {"this": 0, "current": 0, "next": 1}.get(match["step"].lower(), -1)
        return [_span_around(self.now, match["unit"].lower(), offset)]

    def weekend(self, match: re.Match[str]) -> list[_Span]:
        monday = _span_around(self.now, "week").since
        return [_Span(monday - timedelta(days=2), monday, "weekend")]

    def ago(self, match: re.Match[str]) -> list[_Span]:
        unit = match["unit"].lower()
        moment = _shifted(self.now, unit, -cardinal(match["count"]))
        if unit in _SECONDS:
            return [_Span(moment, _shifted(moment, unit, 1), unit)]
        return list(dict.fromkeys([_span_around(moment, unit), _span_around(moment, "day")]))

    def weekday(self, match: re.Match[str]) -> list[_Span]:
        step = (match["step"] or match["week"] or "").lower()
        ahead = _WEEKDAYS.index(match["weekday"].lower()) - self.now.weekday()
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
        return [_span_around(self.now, "day", offset) for offset in offsets]

    def weekday_and_date(self, position: int) -> _Found | None:
        """A date after a weekday is that date, in those years in which the two agree."""
        name = _WEEKDAY_FIRST.match(self.text, position)
        if not name or not (found := self._date(name.end())) or found.spans[0].unit != "day":
            return None
        spans = [span for span in found.spans if _WEEKDAYS[span.since.weekday()] == name["weekday"].lower()]
        return found._replace(spans=spans) if spans else None

    def last_named_month(self, match: re.Match[str]) -> list[_Span]:
        behind = (self.now.month - _MONTHS.index(match["month"][:3].lower()) - 2) % 12 + 1
        offsets = [-behind, -behind - 12] if behind < self.now.month else [-behind]
        return [_span_around(self.now, "month", offset) for offset in offsets]


def _at_clock(day: datetime, clock: re.Match[str]) -> _Span:
    hour = 12 if clock["noon"] else int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    minute, second = int(clock["minute"] or 0), int(clock["second"] or 0)
    moment = day.replace(hour=hour, minute=minute, second=second, microsecond=0)
    moment = moment.replace(tzinfo=UTC) if clock["utc"] else moment
    unit = "second" if clock["second"] else "minute"
    return _Span(moment, _shifted(moment, unit, 1), unit)


_WEEKDAY = f"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_WEEKDAY_FIRST = re.compile(rf"{_WEEKDAY},?\s+", re.I)
# "The last day of the trip" is not counted back from now.
_NOT_OF = r"(?!\s+of\b)"
_FORMS: list[tuple[re.Pattern[str], Callable[[_Calendar, re.Match[str]], list[_Span]]]] = [
    (re.compile(f"(?:{pattern}){_END}", re.I), read)
    for pattern, read in (
        (
            r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?P<second>:\d\d(?P<fraction>\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?",
            _Calendar.timestamp,
        ),
        (rf"{_YEAR}([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)", _Calendar.numeric),
        (rf"{_YEAR}-(?P<month>\d\d)", _Calendar.numeric),
        (rf"(?P<one>\d\d?)([-/.])(?P<other>\d\d?)\2{_YEAR}", _Calendar.day_or_month_first),
        (rf"(?:the\s+)?{_DAY}\s+(?:of\s+)?{_MONTH}{_OF_YEAR}", _Calendar.in_words),
        (rf"{_MONTH}\s+(?:the\s+)?{_DAY}{_OF_YEAR}", _Calendar.in_words),
        (rf"(?:the\s+month\s+of\s+)?{_MONTH}{_OF_YEAR}", _Calendar.in_words),
        (rf"q(?P<quarter>[1-4]){_OF_YEAR}", _Calendar.quarter),
        (rf"(?:the\s+year\s+)?{_YEAR}", _Calendar.whole_year),
        (r"(?P<before>the\s+day\s+before\s+yesterday)|(?P<day>yesterday|today|tomorrow)", _Calendar.near_day),
        (
            rf"(?:the\s+(?:last|past)|(?:this\s+)?past|last(?=\s+(?:hour|minute|{CARDINAL})\b))"
            rf"\s+(?:(?P<count>{CARDINAL})\s+)?{_UNIT}s?\b{_NOT_OF}",
            _Calendar.rolling,
        ),
        (rf"last\s+weekend{_NOT_OF}", _Calendar.weekend),
        (
            rf"(?:(?P<step>this|last)\s+)?{_WEEKDAY}(?:\s+(?:of\s+)?(?P<week>this|last)\s+week)?",
            _Calendar.weekday,
        ),
        (
            rf"(?:the\s+)?(?P<step>this|current|last|previous|next)\s+{_UNIT}{_NOT_OF}",
            _Calendar.calendar_unit,
        ),
        (rf"last\s+{_MONTH}(?!,?\s+\d)", _Calendar.last_named_month),
        (rf"(?P<count>{CARDINAL}|an?)\s+{_UNIT}s?\s+ago", _Calendar.ago),
    )
]
