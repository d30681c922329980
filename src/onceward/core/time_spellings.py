"""The ways in which logs and spreadsheets spell a time, and all that one spelling could mean."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache

from onceward.core.errors import InvalidInput
from onceward.core.months import MONTHS
from onceward.core.times import from_micros, zone_named

ORDERS = ("ymd", "dmy", "mdy")
EPOCH, EXCEL = "epoch", "excel"
# The key of a reading that holds in every order.
CERTAIN = "certain"
# A leap year that stands in where none is written.
NO_YEAR = 4

_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|at|of|t|del?|um|uhr|à|[年月日년월일]"
)
# Only those with one meaning: CST, IST and BST each name several zones.
_ZONES_BY_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "PDT MST",
    -6: "MDT",
    -5: "CDT EST",
    -4: "EDT",
    -3: "BRT",
    0: "Z UT UTC GMT WET",
    1: "WEST CET MEZ WAT",
    2: "CEST MEST MESZ EET SAST CAT",
    3: "EEST MSK EAT IDT TRT",
    5: "PKT",
    7: "ICT WIB",
    8: "AWST HKT SGT MYT PHT WITA",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
ZONE_HOURS = {name: hours for hours, names in _ZONES_BY_HOURS.items() for name in names.split()}

# The two commonest spellings have a short cut.
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)?", re.ASCII)
_SECONDS = re.compile(r"1[0-8]\d{8}", re.ASCII)
_NUMBER = re.compile(r"\d+([.,]\d+)?", re.ASCII)
_FRACTION = r"(?:(?P<mark>[.,:])(?P<fraction>\d{1,9}))?"
_CLOCK = re.compile(
    rf"(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?){_FRACTION})?(?!\d)"
    r"(?:\s*(?P<half>[ap])(?:\.\s?)?m\b\.?)?",
    re.IGNORECASE,
)
# Without colons, a time of day is known only by coming after a whole date.
_CLOCK_AFTER_DATE = re.compile(
    r"(?P<date>\d{1,4}([-/.])\d\d?\2\d{1,4}[ T_-]|\d{8}[ T_-]?|\d{6}[ T_-])"
    rf"(?P<hour>\d\d)([.-]?)(?P<minute>\d\d)\4(?P<second>\d\d){_FRACTION}(?!\d)(?P<half>)"
)
# Finnish and Danish part hours from minutes by a point. East Asian clocks name the half of the day first.
_POINTED_CLOCK = re.compile(r"(?<=[-./]\d{4} )(\d\d?)\.(\d\d)(?:\.(\d\d))?$")
_HALF_FIRST = re.compile(r"(?:(오전|午前|上午)|오후|午後|下午) ?([\d:]+)")
_OFFSET = re.compile(r"\s*(?:UTC|GMT)?([+-])(\d\d?)(?::?(\d\d))?(?!\d)(?:\s*(?:[A-Z]{3,4}\b|\(.*\)|\[.*\]))?")
_ZONE_NAME = re.compile(r"\s*\(?([A-Za-z]+(?:/[A-Za-z_]+)+|[A-Za-z]{1,4})\b\)?")
_DATE_CHARACTERS = re.compile(r"[\w\s,./:-]*")

# What a text could mean, by the style that would make it so. A naive time had no offset written.
Readings = dict[str, datetime]


def read_spelling(text: str, zone: tzinfo) -> Readings:
    """Returns every time that this text could mean. `zone` only gives meaning to its own abbreviations."""
    try:
        if _ISO.fullmatch(text):
            return {CERTAIN: datetime.fromisoformat(text)}
        if _SECONDS.fullmatch(text):
            return {CERTAIN: from_micros(int(text) * 10**6)}
        if len(text) > 100:
            return {}
        text = text.strip("[]' ")
        return (_number(text) if _NUMBER.fullmatch(text) else {}) or _date_and_clock(text, zone)
    except (ValueError, OverflowError):
        return {}


def read_style(text: str, style: str) -> Readings:
    """Reads by a `strptime` pattern, or as a number in the style `epoch` or `excel`."""
    try:
        if style not in (EPOCH, EXCEL):
            return _by_pattern(text, style)
        if len(text) > 40 or not _NUMBER.fullmatch(text):
            return {}
        number = Decimal(text.replace(",", "."))
        if style == EPOCH:
            return {CERTAIN: _since_1970(number) or from_micros(int(number * 10**6))}
        midnight = datetime.combine(date(1899, 12, 30), time())
        return {CERTAIN: midnight + timedelta(seconds=round(number * 86_400))}
    except (ValueError, OverflowError):
        return {}


def is_clock(text: str) -> bool:
    """Whether this could be a time of day with no date."""
    return text[:1].isdigit() and bool(read_spelling(f"2000-01-01 {text}", UTC))


def _by_pattern(text: str, pattern: str) -> Readings:
    prefix = ""
    if not re.search("%[YyGcx]", pattern):
        prefix, pattern = f"{NO_YEAR:04} ", f"%Y {pattern}"
    has_clock = bool(re.search("%[HIcX]", pattern))
    # Columns are joined by a space, which a pattern may have left out.
    for joined in dict.fromkeys(text.replace(" ", joint) for joint in (" ", "", "T", "+")):
        with suppress(ValueError):
            moment = datetime.strptime(prefix + joined, pattern)  # noqa: DTZ007
            if moment.tzinfo is None and re.search(r"(\dZ|UTC|GMT)$", text):
                moment = moment.replace(tzinfo=UTC)
            return {CERTAIN: moment}
    day, _, clock = text.rpartition(" ")
    if has_clock or not (on_day := read_spelling(f"2000-01-01 {clock}", UTC)):
        return {}
    moment = datetime.strptime(prefix + day, pattern)  # noqa: DTZ007
    return {CERTAIN: datetime.combine(moment, on_day[CERTAIN].timetz())}


def _since_1970(number: Decimal) -> datetime | None:
    """Seconds, or a thousandth of the unit before. Between 1980 and 2100 the size tells which."""
    for scale in (1, 10**3, 10**6, 10**9):
        if 315_532_800 * scale <= number < 4_102_444_800 * scale:
            return from_micros(int(number * 10**6 / scale))
    return None


def _number(text: str) -> Readings:
    instant = _since_1970(Decimal(text.replace(",", ".")))
    readings = {EPOCH: instant} if instant else {}
    if text.isdigit() and len(text) in (10, 12) and "1990" <= text < "2100":
        with suppress(ValueError):
            readings["ymd"] = datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
    if len(readings) == 1:
        return {CERTAIN: readings.popitem()[1]}
    return readings


def _date_and_clock(text: str, zone: tzinfo) -> Readings:
    if ":" not in text:
        text = _POINTED_CLOCK.sub(lambda found: ":".join(filter(None, found.groups())), text)
    elif not text.isascii():
        text = _HALF_FIRST.sub(lambda found: f"{found[2]} {'am' if found[1] else 'pm'}", text)
    if found := _CLOCK_AFTER_DATE.match(text):
        before = found["date"].strip("_")
    elif found := _CLOCK.search(text):
        before = text[: found.start()]
    else:
        days = _days(text, needs_year=True)
        return {order: datetime.combine(day, time()) for order, day in days.items()}
    written, after = _split_zone(text[found.end() :])
    clock = _time_of_day(found)
    days = _days(f"{before} {after}", needs_year=False)
    return {order: _in_zone(datetime.combine(day, clock), written, zone) for order, day in days.items()}


def _time_of_day(found: re.Match[str]) -> time:
    hour, fraction = int(found["hour"]), found["fraction"] or ""
    if found["half"]:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    if found["mark"] == ":":
        fraction = fraction.zfill(3)  # a count of milliseconds, which some writers do not pad
    return time(hour, int(found["minute"]), int(found["second"] or 0), int(fraction.ljust(6, "0")[:6]))


def _split_zone(text: str) -> tuple[tzinfo | str | None, str]:
    if found := _OFFSET.match(text):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset), text[found.end() :]
    found = _ZONE_NAME.match(text)
    if found and found[1].lower() not in MONTHS and not _FILLER.fullmatch(found[1].lower()):
        return found[1], text[found.end() :]
    return None, text


def _in_zone(moment: datetime, written: tzinfo | str | None, zone: tzinfo) -> datetime:
    if not isinstance(written, str):
        return moment.replace(tzinfo=written)
    if "/" in written:
        return moment.replace(tzinfo=zone_named(written))
    for fold in (0, 1):
        if (local := moment.replace(tzinfo=zone, fold=fold)).tzname() == written.upper():
            return local
    if written.upper() not in ZONE_HOURS:
        raise InvalidInput(f"unknown time zone {written!r}")
    return moment.replace(tzinfo=timezone(timedelta(hours=ZONE_HOURS[written.upper()])))


@lru_cache(maxsize=4_096)
def _days(text: str, *, needs_year: bool) -> dict[str, date]:
    if not _DATE_CHARACTERS.fullmatch(text):
        return {}
    words = [word for word in re.findall(r"\d+|[^\W\d]+", text.lower()) if not _FILLER.fullmatch(word)]
    days = {}
    for order, (year, month, day) in _arrangements(words).items():
        if len(year) in (2, 4) or not (year or needs_year):
            with suppress(ValueError):
                days[order] = date(_full_year(year), MONTHS.get(month) or int(month), int(day))
    return days


def _full_year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (1900 if digits >= "69" else 2000)
    if digits and not "1000" <= digits < "3000":
        raise ValueError("no year of a log")
    return int(digits or NO_YEAR)


def _arrangements(words: list[str]) -> dict[str, tuple[str, str, str]]:
    """Year, month and day, for each order in which the words can be taken."""
    match words:
        case [digits] if len(digits) == 6:
            return _arrangements([digits[:2], digits[2:4], digits[4:]])
        case [digits] if len(digits) == 8 and digits[:2] in ("19", "20") and digits[4:6] <= "12":
            return {CERTAIN: (digits[:4], digits[4:6], digits[6:])}
        case [digits] if len(digits) == 8:
            return _arrangements([digits[:2], digits[2:4], digits[4:]])
        case [year, month, day] if len(year) == 4 and year.isdigit():
            return {CERTAIN: (year, month, day)}
        case [month, day, *year] if month in MONTHS and len(year) < 2:
            return {CERTAIN: ("".join(year), month, day)}
        case [day, month, *year] if month in MONTHS and len(year) < 2:
            return {CERTAIN: ("".join(year), month, day)}
        case [first, second]:
            return {"dmy": ("", second, first), "mdy": ("", first, second), "ymd": ("", first, second)}
        case [first, second, third]:
            return {
                "ymd": (first, second, third),
                "dmy": (third, second, first),
                "mdy": (third, first, second),
            }
    return {}
