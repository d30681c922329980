"""Checks that a text log's lines and times were read as they were meant."""

import re
from collections import Counter

from onceward.formats.items import Remarks
from onceward.formats.logs.line_fields import LEVEL
from onceward.formats.logs.line_times import Stamp, any_stamp
from onceward.formats.parsers.text import error_at

_STARTS_LIKE_A_TIME = re.compile(r"\W?(\d{1,4}[-/.]\d\d?[-/. ]\d|\d\d?:\d\d:\d\d|1\d{9}\b)")
_HOUR = re.compile(r"(?<![\d:])(\d\d?):\d")
_MOST_LINES_AN_ENTRY = 50
_REMEDY = "--time-format takes the pattern of its times, and --format text reads the file as it is"


class Fit:
    """Call `entry` or `other` with every line, then `check`."""

    def __init__(self, file: str, remarks: Remarks) -> None:
        self._file, self._remarks = file, remarks
        self._counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self._day, self._hour, self._latest_hour = "", 0, 0
        self._next_words: set[str] = set()

    def _count(self, what: str, line: int) -> None:
        self._counts[what] += 1
        self._first_lines.setdefault(what, line)

    def entry(self, line: int, stamp: Stamp) -> None:
        self._counts["entries"] += 1
        if re.match(r"[.:]\d", stamp.beyond) and not re.search(r":\d\d?:\d|\.\d+$|^\d+$", stamp.time):
            self._count("cut", line)
        if self._latest_hour <= 12 and len(self._next_words) <= 2 and (found := _HOUR.search(stamp.time)):
            day, hour = stamp.time[: found.start()], int(found[1])
            word = "".join(stamp.beyond.split(maxsplit=1)[:1])
            if (
                day == self._day
                and hour < self._hour
                and word not in self._next_words
                and not LEVEL.search(word)
            ):
                self._count("half", line)
            self._next_words.add(word)
            is_whole = not hour or re.search(r"(?i)[ap]\.?\s?m\b", stamp.time)
            self._day, self._hour, self._latest_hour = (
                day,
                hour,
                24 if is_whole else max(hour, self._latest_hour),
            )

    def other(self, line: int, text: str) -> None:
        if text[:1].strip():
            self._count("unindented", line)
            stamp = any_stamp(text)
            if starts_with_time := _STARTS_LIKE_A_TIME.match(text) or (stamp and not stamp.before):
                self._count("timed", line)
            if starts_with_time or stamp:
                self._remarks.note("lines-joined", line)

    def check(self, *, is_forced: bool) -> None:
        counts, entries = self._counts, self._counts["entries"]
        if not entries and counts["unindented"]:
            raise error_at(
                self._file,
                self._first_lines["unindented"],
                "no line has a time. --time-format takes the pattern of its times, "
                "and --format text --map at= stores each line without one",
            )
        misfits = {
            "timed": (
                counts["timed"] > entries,
                "this starts like a time that is not read, as do most lines",
            ),
            "unindented": (
                counts["unindented"] > _MOST_LINES_AN_ENTRY * entries,
                f"{counts['unindented']:,} lines from here on have no time, and only {entries:,} have one",
            ),
            "cut": (
                2 * counts["cut"] > entries,
                "the time is followed by more digits, which would be left over",
            ),
            "half": (
                counts["half"] and self._latest_hour <= 12 and len(self._next_words) == 2,
                "the clock turns back here, so the word after the time may name the half of the day",
            ),
        }
        for what, (is_found, reason) in misfits.items():
            if is_found and not is_forced:
                raise error_at(self._file, self._first_lines[what], f"{reason}. {_REMEDY}")
