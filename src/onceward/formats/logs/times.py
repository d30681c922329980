"""Reads a column of times. It sees the whole column first, since one date can settle the order of all."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from functools import lru_cache
from itertools import combinations, repeat

from onceward.core.errors import InvalidInput
from onceward.core.time_spellings import (
    CERTAIN,
    EPOCH,
    EXCEL,
    NO_YEAR,
    ORDERS,
    Readings,
    read_spelling,
    read_style,
)
from onceward.formats.items import Options, Remarks
from onceward.formats.parsers.tables import Block
from onceward.formats.parsers.text import Record

_MEANINGS = {"ymd": "year first", "dmy": "day first", "mdy": "month first", EPOCH: "seconds since 1970"}
_FORMAT_HINT = "--time-format takes a pattern such as '%d/%m/%Y %H:%M', or ymd, dmy, mdy, epoch or excel"
NO_TIMES_HINT = "--map at=COLUMN names another column, and --map at= imports without times"
# Short cuts for a block of cells. The first three match a cell whose digits are all written as 9.
_NINES = str.maketrans("012345678", "9" * 9)
_LOCAL_ISO = re.compile(r"9999-99-99[T ]99:99:99([.,]9+)?")
_ISO_INSTANT = re.compile(rf"{_LOCAL_ISO.pattern}(Z|[+-]99:99)")
_UNITS_A_SECOND = {"9" * 10: 1, "9" * 13: 1_000}
_DAY_AND_CLOCK = re.compile(r"([^:]{5,40}) (\d\d?)(:\d\d(?::\d\d(?:[.,]\d{1,9})?)?)(?: ([AP])M)?", re.ASCII)
_DAYS_KEPT = 4_096


def check_time_format(time_format: str) -> None:
    if time_format in (*ORDERS, EPOCH, EXCEL):
        return
    directives = re.findall("%(.?)", time_format.replace("%%", ""))
    known = all(directive and directive in "aAbBcdfGHIjmMpSuUVwWxXyYzZ" for directive in directives)
    if not directives or not known or len(set(directives)) < len(directives):
        raise InvalidInput(f"{time_format!r} is not a time format; {_FORMAT_HINT}")


def readings_of(text: str, options: Options) -> Readings:
    if options.time_format in (None, *ORDERS):
        return read_spelling(text, options.zone)
    return read_style(text, options.time_format or "")


class TimeColumn:
    """Call `observe` with every value, then `settle`, then `read` with every value.

    `observe_all` and `read_all` give the same results for a table's block, in less time.
    """

    def __init__(self, name: str, options: Options) -> None:
        self._name = name
        self._options = options
        self._zone: tzinfo = UTC if _names_utc(name) else options.zone
        self._styles = {options.time_format} if options.time_format in ORDERS else {*ORDERS, EPOCH}
        self._needs_style = False
        # For two styles, the first value that they read differently.
        self._disputes: dict[tuple[str, str], tuple[Record, Readings]] = {}
        self._style = CERTAIN
        self._has_local_times = False
        self._year, self._month = options.year, 0
        self._days_seen: set[str] = set()

    def observe(self, record: Record, text: str) -> None:
        readings = self._readings(record, text)
        moment = next(iter(readings.values()))
        self._has_local_times |= moment.tzinfo is None
        if moment.year == NO_YEAR and self._year is None:
            raise record.error(
                f"{self._name} is {text!r}, which has no year; give that of the first row with --year"
            )
        if CERTAIN in readings:
            return
        self._needs_style = True
        if not self._styles & readings.keys():
            expected = " or ".join(_MEANINGS[style] for style in sorted(self._styles))
            reason = "--time-format asks" if self._options.time_format else "the dates above it are"
            raise record.error(f"{self._name} is {text!r}, which is not {expected} as {reason}")
        self._styles &= readings.keys()
        for pair in combinations(sorted(self._styles, reverse=True), 2):
            if pair not in self._disputes and readings[pair[0]] != readings[pair[1]]:
                self._disputes[pair] = (record._replace(value=text), readings)

    def observe_all(self, block: Block, texts: list[str]) -> None:
        """Learns from a block's times. It may leave a faulty time of day for `read_all` to find."""
        if self._reader_of_all(texts):
            self._has_local_times |= bool(_LOCAL_ISO.fullmatch(texts[0].translate(_NINES)))
            return
        days = self._days_seen
        if len(days) > _DAYS_KEPT:
            days.clear()
        for line, text in zip(block.lines, texts, strict=True):
            if (day := found[1] if (found := self._day_and_clock(text)) else text) not in days:
                days.add(day)
                self.observe(Record(block.file, line, None), text)

    def settle(self) -> str:
        """Refuses a column that can still be read in two ways, or says how it is read."""
        for pair, (record, readings) in self._disputes.items():
            if self._styles.issuperset(pair):
                raise record.error(self._ambiguity(record.value, readings))
        how = []
        if self._needs_style:
            self._style = max(self._styles)
            how.append(_MEANINGS[self._style])
        if self._has_local_times:
            how.append(f"in {self._zone}")
        return ", ".join(how)

    def _ambiguity(self, text: str, readings: Readings) -> str:
        choices = []
        for style in sorted(self._styles, reverse=True):
            moment = readings[style]
            year = "" if moment.year == NO_YEAR else f" {moment.year}"
            choices.append(f"--time-format {style} for {moment.day} {moment:%B}{year}")
        return (
            f"the dates in {self._name} are ambiguous, such as {text!r}. "
            f"Give {', or '.join(choices)}. A strptime pattern works too"
        )

    def read(self, record: Record, text: str, remarks: Remarks) -> datetime:
        return self._placed(record, self._as_written(record, text), remarks)

    def read_all(self, block: Block, texts: list[str], remarks: Remarks) -> list[datetime]:
        if reader := self._reader_of_all(texts):
            with suppress(ValueError):  # reading them one by one will name the line
                return reader()
        written: dict[str, datetime] = {}
        moments = []
        for record, text in zip(map(Record, repeat(block.file), block.lines, texts), texts, strict=True):
            if text not in written:
                written[text] = self._as_written(record, text)
            moments.append(self._placed(record, written[text], remarks))
        return moments

    def _reader_of_all(self, texts: list[str]) -> Callable[[], list[datetime]] | None:
        """Returns a quick reader if the texts are all ISO 8601, or all Unix times between 2001 and 2030."""
        if self._options.time_format not in (None, *ORDERS):
            return None
        written, first = "\n".join(texts).translate(_NINES), texts[0].translate(_NINES)
        if written.count("\n") >= len(texts):
            return None
        shapes = {first} if written == "\n".join([first] * len(texts)) else set(written.split("\n"))
        if all(map(_LOCAL_ISO.fullmatch, shapes)) and min(texts) >= "1" and self._zone is UTC:
            return lambda: list(map(datetime.fromisoformat, [text + "Z" for text in texts]))
        if all(map(_ISO_INSTANT.fullmatch, shapes)) and min(texts) >= "1":
            return lambda: list(map(datetime.fromisoformat, texts))
        unit = _UNITS_A_SECOND.get(shapes.pop())
        if unit and not shapes and min(texts) >= "1" and max(texts) < "19":
            seconds = map(int, texts) if unit == 1 else (int(text) / unit for text in texts)
            return lambda: list(map(datetime.fromtimestamp, seconds, repeat(UTC)))
        return None

    def _day_and_clock(self, text: str) -> re.Match[str] | None:
        return _DAY_AND_CLOCK.fullmatch(text) if self._options.time_format in (None, *ORDERS) else None

    def _as_written(self, record: Record, text: str) -> datetime:
        if (found := self._day_and_clock(text)) and (day := _day(found[1], self._style)):
            hour, half = int(found[2]), found[4]
            if hour <= (12 if half else 23):
                hour = hour % 12 + 12 * (half == "P") if half else hour
                with suppress(ValueError):
                    return datetime.combine(day, time.fromisoformat(f"{hour:02}{found[3]}"))
        readings = self._readings(record, text)
        return readings.get(CERTAIN) or readings[self._style]

    def _placed(self, record: Record, moment: datetime, remarks: Remarks) -> datetime:
        """Gives a time its year and its zone."""
        if moment.year == NO_YEAR:
            moment = self._with_year(record, moment, remarks)
        if moment.tzinfo is None:
            moment = datetime.combine(moment, moment.time(), self._zone)
            if self._zone is not UTC and moment.utcoffset() != moment.replace(fold=1).utcoffset():
                remarks.note("clock-change", record.line)
        return moment

    def _with_year(self, record: Record, moment: datetime, remarks: Remarks) -> datetime:
        step = (self._month >= 10 and moment.month <= 3) - (self._month == 1 and moment.month == 12)
        if step:
            remarks.note("new-year", record.line)
        self._year, self._month = (self._year or 0) + step, moment.month
        try:
            return moment.replace(year=self._year)
        except ValueError:
            raise record.error(
                f"the year {self._year} has no {moment.day} {moment:%B}; check --year"
            ) from None

    def _readings(self, record: Record, text: str) -> Readings:
        if not text:
            raise record.error(f"{self._name} is empty, so this row has no time. {NO_TIMES_HINT}")
        if readings := readings_of(text, self._options):
            return readings
        raise record.error(f"{unreadable(self._name, text, self._options)}. {NO_TIMES_HINT}")


@lru_cache(maxsize=_DAYS_KEPT)
def _day(text: str, style: str) -> date | None:
    readings = read_spelling(f"{text} 00:00", UTC)
    midnight = readings.get(CERTAIN) or readings.get(style)
    return midnight.date() if midnight and midnight.timetz() == time() else None


def _names_utc(name: str) -> bool:
    return bool(re.search(r"((?<![a-zA-Z])(utc|gmt)|UTC|Utc|GMT)(?![a-z]|\s*[+-]\d)", name))


def unreadable(name: str, text: str, options: Options) -> str:
    if options.time_format not in (None, *ORDERS):
        return f"{name} is {text[:80]!r}, which does not fit --time-format {options.time_format!r}"
    hint = _FORMAT_HINT
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        hint = "if it is a spreadsheet's count of days, give --time-format excel"
    elif re.search(r"\d ([A-Z]{2,3}T)\b", text):
        hint = "if its zone is the trouble, name that zone with --timezone, such as America/Chicago"
    return f"{name} is {text[:80]!r}, which cannot be read as a date and time; {hint}"
