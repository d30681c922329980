"""Finds the time in a line of a plain text log."""

import re
from typing import NamedTuple

from onceward.core.time_spellings import ZONE_HOURS

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_DATE = rf"\d{{1,4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d{{1,4}}|\d{{8}}|\d\d[-.]\d\d"
_CLOCK = r"\d\d?:\d\d?(?::\d\d?(?:[.,]\d{1,9}|:\d{1,3})?)?(?: [AP]M\b)?"
_ZONE = r"(?:Z\b| ?[+-]\d\d:?\d\d\b| (?:UTC|GMT|[ECMP][SD]T|[CEW]ES?T|[BIJK]ST|MSK|AE[SD]T)\b)?"
_TIME = "|".join(
    (
        rf"(?:{_DATE})(?:[T :_-]|, ){_CLOCK}{_ZONE}",
        rf"(?:[A-Z][a-z]{{2}} )?{_MONTH} +\d\d?(?:,? \d{{4}})? {_CLOCK}{_ZONE}(?: (?:19|20)\d\d\b)?",
        r"\d{6} \d{6}(?= )",
        r"(?<=^[IWEF])\d{4} \d\d:\d\d:\d\d\.\d{6}",
        rf"(?:[A-Z][a-z]{{2}}, )?\d\d? {_MONTH} \d{{4}} {_CLOCK}{_ZONE}",
    )
)
_CLOSE = r'[\]"]?(?:[ \t]{1,20}[-|](?= )|[:,|])?'
# At the start, or after a few fields, as in a web server's log. What this takes for the time and for the
# message decides the ids that users have stored, so it must never change. REST adds to it instead.
USUAL = re.compile(
    r"(?!#)(?P<before>(?:\S{1,80} {1,20}){0,3}?|<\d{1,3}>|[IWEF])"
    rf'(?:\[|(?:time|ts|timestamp)="?)?(?P<time>{_TIME}){_CLOSE}'
)
_ZONE_NAMES = "|".join(
    (
        *(name for name in ZONE_HOURS if len(name) > 2),
        "[ACHN][SD]T|[BGIS]ST",
        "(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)(?:/[A-Za-z_]++){1,2}",
    )
)
# What may still belong to a time: the half of the day, a zone, and after those the year.
REST = re.compile(
    r"(?P<rest>(?:\s?(?i:[ap](?:\.\s?m\b\.?|m\b)))?"
    rf"(?:(?: ?(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?(?=[\s\]]|$))|(?: (?:{_ZONE_NAMES})\b))?"
    rf"(?:(?<=[A-Za-z.]) (?:19|20)\d\d(?=\]))?){_CLOSE}"
)
_EPOCH = r"1\d{9}(?:\d{3}|\.\d{1,9})?(?![\d.])"
_LONG_MONTH = rf"{_MONTH}[a-z]{{0,6}}"
_MORE_TIMES = (
    r"\d{4}-\d\d-\d\d[ T_-]\d\d[.-]\d\d[.-]\d\d(?:\.\d{1,9})?|\d{8}T\d{6}Z?"
    rf"|(?:{_LONG_MONTH} \d\d?,?|\d\d? {_LONG_MONTH}) \d{{4}}(?:,| at)? {_CLOCK}{_ZONE}"
)
# Anywhere near the start, but not as a cell of a table.
_ANYWHERE = re.compile(
    rf"(?<![\w,;.])\[?(?P<time>{_TIME}|{_MORE_TIMES}|(?:^|(?<=^\[)|(?<=audit\()){_EPOCH}(?![,;])){_CLOSE}"
)
_IN_JSON = re.compile(rf'"(?:@?timestamp|time|ts|asctime|date)": ?"?(?P<time>{_TIME}|{_EPOCH})')
_CHARACTERS_SEARCHED = 300
_DIRECTIVES = {"Y": r"\d{4}", "f": r"\d{1,6}", "j": r"\d{1,3}", "z": r"(?:Z|[+-]\d\d:?\d\d)", "%": "%"}
_DIRECTIVES |= dict.fromkeys("aAbBpZ", r"[^\W\d]{2,12}")
# Kubernetes and glog write the level as a letter, joined to the month and day.
_LEVEL_LETTERS = {"I": "INFO", "W": "WARNING", "E": "ERROR", "F": "FATAL"}


class Stamp(NamedTuple):
    """A line cut around its time. `beyond` is all that follows it, and `after` that less a bracket."""

    before: str
    time: str
    after: str
    beyond: str

    def with_rest(self) -> "Stamp | None":
        """The same line with more of it taken for the time, if more looks so."""
        found = REST.match(self.beyond)
        if not found or not found["rest"]:
            return None
        rest = found["rest"]
        return Stamp(self.before, self.time + rest, self.beyond[found.end() :], self.beyond[len(rest) :])


def usual_stamp(line: str) -> Stamp | None:
    if not (found := USUAL.match(line)):
        return None
    before, time = found["before"], found["time"]
    if level := _LEVEL_LETTERS.get(before):
        before, time = f"{level} ", re.sub(r"^(\d\d)(\d\d) ", _month_and_day, time)
    return Stamp(before, time, line[found.end() :], line[found.end("time") :])


def _month_and_day(found: re.Match[str]) -> str:
    """Spells the month by its name, so that the order of month and day is not in doubt."""
    month = int(found[1])
    return f"{_MONTHS[month - 1]} {found[2]} " if 1 <= month <= 12 else found[0]


def any_stamp(line: str, pattern: re.Pattern[str] | None = None) -> Stamp | None:
    """A time behind any prefix. One that is a value in JSON stays in the message."""
    if not pattern and '{"' in line and (found := _IN_JSON.search(line)):
        return Stamp(line, found["time"], "", "")
    found = (pattern or _ANYWHERE).search(line, 0, _CHARACTERS_SEARCHED + 100)
    if not found or found.start() > _CHARACTERS_SEARCHED:
        return None
    before = line[: found.start()]
    if before.endswith(('"', "=", "(")):
        return Stamp(line, found["time"], "", "")
    before += " " if before[-1:].strip() else ""
    return Stamp(before, found["time"], line[found.end() :], line[found.end("time") :])


def pattern_of(time_format: str) -> re.Pattern[str]:
    """Finds what a `strptime` pattern would read."""
    parts = (
        _DIRECTIVES.get(directive, r"\d\d?") if directive else r"\s++" if space else re.escape(other)
        for directive, space, other in re.findall(r"%(.)|(\s+)|(.)", time_format)
    )
    return re.compile(rf"(?<!\w)\[?(?P<time>{''.join(parts)})(?!\d){_CLOSE}")
