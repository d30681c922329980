"""Hours, days, weeks, months and years in a memory's time zone."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from onceward.core.times import from_micros, iso, to_micros

_HOUR = 3_600_000_000


class Bucket(NamedTuple):
    label: str
    start: int
    end: int


def bucket_of(at: int, unit: str, zone: tzinfo) -> Bucket:
    """The bucket that holds an instant. A week starts on Monday and is labelled with that date."""
    local = from_micros(at).astimezone(zone)
    if unit == "hour":
        # The label has the offset, so the hour that repeats when clocks go back is two buckets.
        start = at - (local.minute * 60 + local.second) * 1_000_000 - local.microsecond
        return Bucket(iso(local.replace(minute=0, second=0, microsecond=0)), start, start + _HOUR)
    label, first, following = _days(local.date(), unit)
    start, end = (to_micros(datetime.combine(day, time(), zone)) for day in (first, following))
    return Bucket(label, start, max(end, at + 1))


def _days(day: date, unit: str) -> tuple[str, date, date]:
    if unit == "day":
        return day.isoformat(), day, day + timedelta(1)
    if unit == "week":
        monday = day - timedelta(day.weekday())
        return monday.isoformat(), monday, monday + timedelta(7)
    if unit == "month":
        first = day.replace(day=1)
        return first.isoformat()[:7], first, (first + timedelta(31)).replace(day=1)
    first = day.replace(month=1, day=1)
    return first.isoformat()[:4], first, (first + timedelta(366)).replace(day=1)
