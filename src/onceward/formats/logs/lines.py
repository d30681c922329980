"""A plain text log as rows. An entry starts at a line with a time, and runs on to the next such line."""

import re
from collections.abc import Callable, Iterator

from onceward.core import limits
from onceward.formats.logs.line_fields import LEVEL, fields_of
from onceward.formats.reading.text import Record, TextFile, error_at

# The columns that every entry has. Its id is drawn from these alone.
ENTRY_COLUMNS = {"at": "time", "text": "message"}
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
# At the start, or after a few fields, as in a web server's log.
_ENTRY = re.compile(
    r"(?!#)(?P<before>(?:\S{1,80} {1,20}){0,3}?|<\d{1,3}>|[IWEF])"
    rf'(?:\[|(?:time|ts|timestamp)="?)?(?P<time>{_TIME})[\]"]?(?:[ \t]{{1,20}}[-|](?= )|[:,|])?'
)
_DIRECTIVES = ("#Software: ", "#Version: ", "#Date: ", "#Fields: ")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[mK]")
# Kubernetes and glog write the level as a letter, joined to the month and day.
_LEVEL_LETTERS = {"I": "INFO", "W": "WARNING", "E": "ERROR", "F": "FATAL"}


def starts_as_text_log(file: TextFile) -> bool:
    """Whether it is one, though it might split as a table: it has no header, or prose follows its times."""
    for number, line in enumerate(_first_lines(file)):
        found = _ENTRY.match(line)
        if (
            found
            and not found["before"]
            and (not number or re.match(r"\]? +[\w\[]", line[found.end("time") :]))
        ):
            return True
    return False


def is_text_log(file: TextFile) -> bool:
    return any(_ENTRY.match(line) for line in _first_lines(file))


def _first_lines(file: TextFile) -> list[str]:
    return _COLOUR.sub("", file.head).lstrip().split("\n", 5)[:5]


def line_records(file: TextFile, on_skipped: Callable[[str, int], None]) -> Iterator[Record]:
    start, lines, size = None, [], 0
    first = 0
    for number, written in enumerate(file.lines(), 1):
        line = _COLOUR.sub("", written) if "\x1b" in written else written
        found = _ENTRY.match(line)
        # A time in another place than the last entry's is one that a message quotes.
        if found and (not start or start["before"] or not found["before"] or LEVEL.search(found["before"])):
            if start:
                yield _record(file, first, start, lines)
            start, first, lines, size = found, number, [line[found.end() :]], 0
        elif line.startswith(_DIRECTIVES):
            on_skipped("comment", number)
        elif start:
            lines.append(line)
            if (size := size + len(line)) > limits.TEXT_BYTES:
                raise error_at(file.name, first, f"this entry is longer than {limits.TEXT_BYTES:,} bytes")
        elif line.strip():
            on_skipped("title", number)
    if start:
        yield _record(file, first, start, lines)


def _record(file: TextFile, line: int, start: re.Match[str], lines: list[str]) -> Record:
    before, time = start["before"], start["time"]
    if level := _LEVEL_LETTERS.get(before):
        before, time = f"{level} ", re.sub(r"^(\d\d)(\d\d) ", _month_and_day, time)
    message = (before + "".join(lines).lstrip()).rstrip()
    row = {"time": time, "message": message}
    return Record(
        file.name, line, row | {key: value for key, value in fields_of(message).items() if key not in row}
    )


def _month_and_day(found: re.Match[str]) -> str:
    """By the month's name, since this order is not in doubt."""
    month = int(found[1])
    return f"{_MONTHS[month - 1]} {found[2]} " if 1 <= month <= 12 else found[0]
