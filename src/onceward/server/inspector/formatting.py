"""Values as people read them."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.filters import Filter
from onceward.core.results import to_plain
from onceward.core.times import parse_time

_TONES = {
    "good": "completed in-force accepted active approved equivalent finished receipt found "
    "resolved-completed verified",
    "wait": "awaiting-approval approval-asked pending unknown no-answer lease-expired lookup-failed "
    "inconclusive unfinished drift warning stale expired",
    "bad": "refused key-refused rejected denied failed different hard unattributed receipt-rejected "
    "resolved-refused retired",
    "info": "claimed tolerated",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_PERIODS = (("day", 86_400), ("hour", 3_600), ("minute", 60))
_DECIMALS_SHOWN = 6
_QUOTED_OR_TIME = re.compile(
    r""""(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'|(?P<time>\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d))"""
)
# Matching words takes time by the product of the two lengths.
_MOST_WORD_PAIRS = 4_000_000


def tone(word: str | None) -> str:
    """The colour of a status. It is also a class name, so it never holds stored text."""
    return _TONE_OF.get(word or "", "plain")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def figure(number: float | None) -> str:
    return "unknown" if number is None else f"{number:,.0f}"


def digits(number: float, significant: int) -> str:
    """Rounded, and never with an exponent."""
    return f"{Decimal(f'{number:.{significant}g}'):f}"


def short_number(number: float) -> str:
    units = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, suffix = next((unit for unit in units if abs(number) >= unit[0]), (1, ""))
    return f"{digits(number / size, 4)}{suffix}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${digits(amount, 3)}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def readable(value: Any, zone: tzinfo, *, grouped: bool = False) -> str:
    """A result's value as a person would write it. Only figures are `grouped`: a year or an id is not."""
    match value:
        case None:
            return "No value"
        case bool():
            return "Yes" if value else "No"
        case int() | float() | Decimal():
            return _number(Decimal(str(value)), "," if grouped else "")
        case datetime() if value.tzinfo:
            return moment(value, zone)
        case timedelta():
            return _duration(value)
        case list() | tuple():
            return ", ".join(readable(each, zone) for each in value) or "None"
        case Mapping():
            return "; ".join(f"{key}: {readable(each, zone)}" for key, each in value.items()) or "None"
    return value if isinstance(value, str) else str(value)


def _number(exact: Decimal, separator: str) -> str:
    """Writes a number with up to six decimals as it is, and any other rounded and marked as such."""
    if exact == exact.to_integral_value():
        return f"{exact:{separator}.0f}"
    if int(exact.as_tuple().exponent) >= -_DECIMALS_SHOWN:
        return f"{exact:{separator}f}"
    return f"≈ {exact:{separator}.2f}" if abs(exact) >= 1 else f"≈ {digits(float(exact), 3)}"


def _duration(length: timedelta) -> str:
    rest, parts = abs(length.total_seconds()), []
    for name, size in _PERIODS:
        number, rest = divmod(rest, size)
        if number:
            parts.append(count(int(number), name))
    if rest or not parts:
        parts.append(f"{round(rest, 6):g} s")
    return ("−" if length < timedelta(0) else "") + " ".join(parts)


def moment(at: datetime, zone: tzinfo) -> str:
    """The day, with as much of the clock as is not zero."""
    clock = at.astimezone(zone).time()
    said = clock.isoformat("auto" if clock.second or clock.microsecond else "minutes")
    return f"{day(at, zone)}, {said}" if clock != time() else day(at, zone)


def local_times(text: object, zone: tzinfo) -> str:
    """One of the library's sentences, with its times as people write them. What it quotes stays as it is."""

    def said(found: re.Match[str]) -> str:
        try:
            return moment(parse_time(found["time"], zone, "a time"), zone) if found["time"] else found[0]
        except InvalidInput:
            return found[0]

    return _QUOTED_OR_TIME.sub(said, str(text))


def period(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    name, size = next((unit for unit in _PERIODS if seconds >= 2 * unit[1]), ("", 0))
    return count(round(seconds / size), name) if size else f"{round(seconds, 2):g} s"


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(to_plain(value), ensure_ascii=False, indent=indent)


def as_text(value: Any) -> str:
    """Text stands bare, unless it could be taken for a number, for null or for nothing."""
    if isinstance(value, str) and re.match(r"(?!(true|false|null|NaN)$)[^\W\d].*(?<!\s)$", value, re.DOTALL):
        return value
    return str(value) if isinstance(value, Decimal | timedelta) or type(value) is date else as_json(value)


def for_input(text: str, zone: tzinfo) -> str:
    """A time from an address, as one would type it, and still the same instant. A bad one stays as it is."""
    try:
        local = parse_time(text, zone, "a time").astimezone(zone)
    except (InvalidInput, OverflowError):
        return text
    # When the clocks go back, only the offset tells the two hours apart.
    said = (local if local.fold else local.replace(tzinfo=None)).isoformat(" ")
    return said if local.fold else said.removesuffix(":00").removesuffix(" 00:00")


def day(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y}"


def days_until(since: datetime, until: datetime, zone: tzinfo) -> str:
    """A period by its first and last day. `until` lies just after it."""
    first, last = day(since, zone), day(max(since, until - timedelta(microseconds=1)), zone)
    return first if first == last else f"between {first} and {last}"


def filter_in_address(where: Filter) -> str | None:
    return as_json(where.to_dict()) if where else None


def signal_groups(why: Mapping[str, float]) -> list[float]:
    """The lengths of a hit's bar: what words, meaning and all else add to its score."""
    groups = dict.fromkeys(("words", "meaning", "other"), 0.0)
    for name, part in why.items():
        kind = name.rpartition("_")[2]
        groups[kind if kind in groups else "other"] += part
    return [max(total, 0) for total in groups.values()]


class Fragment(NamedTuple):
    text: str
    changed: bool


def word_diff(old: str, new: str) -> tuple[list[Fragment], list[Fragment]]:
    """Splits both texts into fragments, and marks those that the other lacks."""
    left, right = (re.findall(r"\s*\w+|\s*\S|\s+", text) for text in (old, new))
    if len(left) * len(right) > _MOST_WORD_PAIRS:
        left, right = old.splitlines(keepends=True), new.splitlines(keepends=True)
    steps = SequenceMatcher(None, left, right).get_opcodes()

    def pieces(words: list[str], side: int) -> Iterator[Fragment]:
        for tag, *bounds in steps:
            if text := "".join(words[bounds[side] : bounds[side + 1]]):
                yield Fragment(text, tag != "equal")

    return list(pieces(left, 0)), list(pieces(right, 2))
