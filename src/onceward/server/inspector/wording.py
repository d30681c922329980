"""Values as people read them."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.results import to_plain
from onceward.core.times import parse_time

_TONES = {
    "good": "completed in-force accepted active approved equivalent finished receipt found "
    "resolved-completed verified",
    "wait": "awaiting-approval approval-asked pending unknown no-answer lease-expired lookup-failed "
    "inconclusive unfinished drift warning stale",
    "bad": "refused key-refused rejected denied failed different hard unattributed receipt-rejected "
    "resolved-refused retired",
    "info": "claimed tolerated",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_PERIODS = (("day", 86_400), ("hour", 3_600), ("minute", 60))
# Matching words takes time by the product of the two lengths.
_MOST_WORD_PAIRS = 4_000_000


def tone(word: str | None) -> str:
    """The colour of a status. It is also a class name, so it never holds stored text."""
    return _TONE_OF.get(word or "", "plain")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def figure(number: float | None) -> str:
    return "unknown" if number is None else f"{number:,.0f}"


def short_number(number: float) -> str:
    size, suffix = next((unit for unit in ((1e6, "M"), (1e3, "k")) if number >= unit[0]), (1, ""))
    return f"{number / size:g}{suffix}"


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.4f}"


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
    """A time from an address, as a browser's time field takes it. The page's error names one that is bad."""
    try:
        return (
            parse_time(text, zone, "a time").astimezone(zone).replace(tzinfo=None).isoformat("T", "seconds")
        )
    except (InvalidInput, OverflowError):
        return ""


def day(moment: datetime, zone: tzinfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y}"


def signal_groups(why: Mapping[str, float]) -> list[float]:
    """The lengths of a hit's bar: what words, meaning and all else add to its score."""
    groups = dict.fromkeys(("words", "meaning", "other"), 0.0)
    for name, part in why.items():
        kind = name.rpartition("_")[2]
        groups[kind if kind in groups else "other"] += part
    return [max(total, 0) for total in groups.values()]


class Piece(NamedTuple):
    text: str
    changed: bool


def word_diff(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    """Both texts in pieces, with those marked that the other lacks."""
    left, right = (re.findall(r"\s*\w+|\s*\S|\s+", text) for text in (old, new))
    if len(left) * len(right) > _MOST_WORD_PAIRS:
        left, right = old.splitlines(keepends=True), new.splitlines(keepends=True)
    steps = SequenceMatcher(None, left, right).get_opcodes()

    def pieces(words: list[str], side: int) -> Iterator[Piece]:
        for tag, *bounds in steps:
            if text := "".join(words[bounds[side] : bounds[side + 1]]):
                yield Piece(text, tag != "equal")

    return list(pieces(left, 0)), list(pieces(right, 2))
