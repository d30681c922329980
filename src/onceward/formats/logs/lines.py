"""A plain text log as rows. An entry starts at a line with a time, and runs on to the next such line."""

import re
from collections.abc import Callable, Iterator

from onceward.core import limits
from onceward.formats.reading.text import Record, TextFile, error_at

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = rf"\d{{1,4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d{{1,4}}|\d{{8}}|\d\d[-.]\d\d"
_CLOCK = r"\d\d?:\d\d?(?::\d\d?(?:[.,]\d{1,9}|:\d{1,3})?)?(?: [AP]M\b)?"
_ZONE = r"(?:Z\b| ?[+-]\d\d:?\d\d\b| (?:UTC|GMT|[ECMP][SD]T|[CEW]ES?T|[BIJK]ST|MSK|AE[SD]T)\b)?"
_TIME = "|".join(
    (
        rf"(?:{_DATE})(?:[T :_-]|, ){_CLOCK}{_ZONE}",
        rf"(?:[A-Z][a-z]{{2}} )?{_MONTH} +\d\d?(?:,? \d{{4}})? {_CLOCK}{_ZONE}(?: (?:19|20)\d\d\b)?",
        r"\d{6} \d{6}(?= )",
        rf"(?:[A-Z][a-z]{{2}}, )?\d\d? {_MONTH} \d{{4}} {_CLOCK}{_ZONE}",
    )
)
# At the start, or after a few fields, as in a web server's log.
_ENTRY = re.compile(
    r"(?P<before>(?:\S{1,80} {1,20}){0,3}?)"
    rf'(?:\[|(?:time|ts|timestamp)="?)?(?P<time>{_TIME})[\]"]?(?:[ \t]{{1,20}}[-|](?= )|[:,|])?'
)
_LEVEL = re.compile(r"\b(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL)\b")


def starts_as_text_log(file: TextFile) -> bool:
    """Whether it is one, though it might split as a table: it has no header, or prose follows its times."""
    for number, line in enumerate(file.head.lstrip().split("\n", 5)[:5]):
        found = _ENTRY.match(line)
        if (
            found
            and not found["before"]
            and (not number or re.match(r"\]? +[\w\[]", line[found.end("time") :]))
        ):
            return True
    return False


def is_text_log(file: TextFile) -> bool:
    return any(_ENTRY.match(line) for line in file.head.split("\n", 5)[:5])


def line_records(file: TextFile, on_skipped: Callable[[str, int], None]) -> Iterator[Record]:
    start, lines, size = None, [], 0
    first = 0
    for number, line in enumerate(file.lines(), 1):
        found = _ENTRY.match(line)
        # A time in another place than the last entry's is one that a message quotes.
        if found and (not start or start["before"] or not found["before"] or _LEVEL.search(found["before"])):
            if start:
                yield _record(file, first, start, lines)
            start, first, lines, size = found, number, [line[found.end() :]], 0
        elif start:
            lines.append(line)
            if (size := size + len(line)) > limits.TEXT_BYTES:
                raise error_at(file.name, first, f"this entry is longer than {limits.TEXT_BYTES:,} bytes")
        elif line.strip():
            on_skipped("title", number)
    if start:
        yield _record(file, first, start, lines)


def _record(file: TextFile, line: int, start: re.Match[str], lines: list[str]) -> Record:
    message = (start["before"] + "".join(lines).lstrip()).rstrip()
    row = {"time": start["time"], "message": message}
    if level := _LEVEL.search(" ".join(message[:200].split()[:4])):
        row["level"] = level[0]
    return Record(file.name, line, row)
