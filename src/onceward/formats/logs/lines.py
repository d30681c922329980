"""A plain text log as rows. An entry starts at a line with a time, and runs on to the next such line."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from onceward.core import limits as event_limits
from onceward.formats import limits
from onceward.formats.items import Options, Remarks
from onceward.formats.logs.line_fields import LEVEL, SYSLOG, fields_of, syslog_header
from onceward.formats.logs.line_fit import Fit
from onceward.formats.logs.line_times import USUAL, Stamp, any_stamp, pattern_of, usual_stamp
from onceward.formats.parsers.text import Record, TextFile, error_at

# The columns that every entry has.
ENTRY_COLUMNS = {"at": "time", "text": "message"}
_DIRECTIVES = ("#Software: ", "#Version: ", "#Date: ", "#Fields: ")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[mK]")
# What Docker Compose and kubectl put before every line, to say whose it is.
_SOURCE = re.compile(rf"(?!{LEVEL.pattern})(?:([A-Za-z][\w.-]{{0,80}}+) ++\| ?|\[(pod/[^\s\]]++)\] )")
_SAMPLE_LINES = 200


class LogEntry(dict[str, Any]):
    """A row. Its id is drawn from `identity`, which stays the same when more is made of the line."""

    identity: dict[str, str]


def starts_as_text_log(file: TextFile) -> bool:
    """Whether it is one, though it might split as a table: it has no header, or prose follows its times."""
    lines = _first_lines(file)
    for number, line in enumerate(lines[:5]):
        found = USUAL.match(line)
        if (
            found
            and not found["before"]
            and (not number or re.match(r"\]? +[\w\[]", line[found.end("time") :]))
        ):
            return True
    if not _has_sources(lines):
        return False
    # The first cell of a header is neither followed by a time nor repeated below it.
    sources = [_source(line) for line in lines]
    return not sources[0] or sources[0] in sources[1:] or bool(any_stamp(lines[0]))


def is_text_log(file: TextFile, time_format: str | None = None) -> bool:
    lines = _first_lines(file)
    if any(map(USUAL.match, lines[:5])):
        return True
    pattern = _pattern(time_format)
    return _most([any_stamp(line, pattern) for line in lines if line[:1].strip()])


def _first_lines(file: TextFile) -> list[str]:
    return _COLOUR.sub("", file.head).strip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]


def _most(tests: Sequence[object], share: float = 0.5) -> bool:
    return sum(map(bool, tests)) > share * len(tests)


def _pattern(time_format: str | None) -> re.Pattern[str] | None:
    return pattern_of(time_format) if time_format and "%" in time_format else None


def _source(line: str) -> str | None:
    return (found[1] or found[2]) if (found := _SOURCE.match(line)) else None


def _has_sources(lines: list[str]) -> bool:
    return _most([_source(line) for line in lines if line.strip()], 0.7)


class TextLog:
    """The first lines settle how all are read."""

    def __init__(self, file: TextFile, options: Options) -> None:
        self._file = file
        self._is_forced = options.format == "text"
        self._pattern = _pattern(options.time_format)
        lines = _first_lines(file)
        self._has_sources = _has_sources(lines)
        usual = sum(map(bool, map(USUAL.match, lines)))
        found = sum(bool(any_stamp(line, self._pattern)) for line in lines if line[:1].strip())
        # A few times further into their lines are ones that messages quote.
        self._looks_further = self._has_sources or found > 2 * usual
        is_pattern_longer = self._pattern and _most(
            [self._is_cut_short(line) for line in lines if USUAL.match(line)]
        )
        self._is_usual = not is_pattern_longer
        self._by_line = options.mapping.get("at") == "" and not usual and not found
        stamps = [stamp for line in lines if (stamp := self._stamp(line))]
        self._has_rest = not self._pattern and _most([stamp.with_rest() for stamp in stamps])
        self._is_syslog = _is_syslog([self._whole(stamp) for stamp in stamps])
        self._names: set[str] = set()

    def _is_cut_short(self, line: str) -> bool:
        usual, given = usual_stamp(line), any_stamp(line, self._pattern)
        return bool(usual and given and len(given.time) > len(usual.time))

    def _stamp(self, line: str) -> Stamp | None:
        if self._by_line:
            return Stamp("", "", line, "") if line.strip() else None
        if not self._is_usual:
            return any_stamp(line, self._pattern)
        if (stamp := usual_stamp(line)) or not self._looks_further:
            return stamp
        own = _SOURCE.sub("", line, 1) if self._has_sources and _source(line) else line
        return any_stamp(line, self._pattern) if own[:1].strip() and own[0] != "#" else None

    def _whole(self, stamp: Stamp) -> Stamp:
        return (self._has_rest and stamp.with_rest()) or stamp

    def records(self, remarks: Remarks) -> Iterator[Record]:
        fit = Fit(self._file.name, remarks)
        start: Stamp | None = None
        first, lines, size = 0, [""], 0
        for number, written in enumerate(self._file.lines(), 1):
            line = _COLOUR.sub("", written) if "\x1b" in written else written
            if stamp := self._start_of_entry(line, number, start, remarks):
                if start:
                    yield self._record(first, start, lines, remarks)
                start, first, lines, size = stamp, number, [], 0
                fit.entry(number, self._whole(stamp))
            elif line.startswith(_DIRECTIVES):
                remarks.skip("comment", number)
            elif start:
                lines.append(line)
                fit.other(number, line)
                if (size := size + len(line)) > event_limits.TEXT_BYTES:
                    message = f"this entry is longer than {event_limits.TEXT_BYTES:,} bytes"
                    raise error_at(self._file.name, first, message)
            elif line.strip():
                remarks.skip("title", number)
                fit.other(number, line)
        fit.check(is_forced=self._is_forced)
        if start:
            yield self._record(first, start, lines, remarks)

    def _start_of_entry(self, line: str, number: int, last: Stamp | None, remarks: Remarks) -> Stamp | None:
        stamp = self._stamp(line)
        if not last:
            return stamp
        if stamp:
            # A time in another place than the last entry's is one that a message quotes.
            is_quoted = stamp.before and not last.before and not LEVEL.search(stamp.before)
            return None if is_quoted and not self._looks_further else stamp
        if self._has_sources and _source(line) not in (None, _source(last.before)):
            remarks.note("time-borrowed", number)
            return Stamp(line, self._whole(last).time, "", "")
        return None

    def _record(self, line: int, start: Stamp, lines: list[str], remarks: Remarks) -> Record:
        whole = self._whole(start)
        if whole is start and not self._pattern and start.with_rest():
            remarks.note("time-left-over", line)
        row = LogEntry(time=whole.time, message=(message := _message(whole, lines)))
        identity = {"time": start.time, "message": message if whole is start else _message(start, lines)}
        row.identity = {key: value for key, value in identity.items() if value}
        if self._has_sources and (prefix := _SOURCE.match(message)):
            row["source"], message = prefix[1] or prefix[2], message[prefix.end() :].lstrip()
        header, body = syslog_header(message, is_expected=self._is_syslog)
        for name, value in (*header.items(), *fields_of(body).items()):
            if name in self._names or len(self._names) < limits.LINE_FIELDS:
                self._names.add(name)
                row.setdefault(name, value)
            else:
                remarks.note("too-many-fields", line)
        return Record(self._file.name, line, row)


def _message(start: Stamp, lines: list[str]) -> str:
    rest = start.after + "".join(lines)
    return (start.before + (rest.lstrip() if start.after else rest)).rstrip()


def _is_syslog(stamps: list[Stamp]) -> bool:
    """Tells whether a log is syslog.

    `ERROR db: lost` has that shape too, so times or a process id must agree.
    """
    headers = [SYSLOG.match(stamp.before + stamp.after.lstrip()) for stamp in stamps]
    headers = [
        None if header and LEVEL.match((header["host"] or header["program"]).upper()) else header
        for header in headers
    ]
    if not _most(headers):
        return False
    return stamps[0].time[:1].isalpha() or any(
        header and any(header.group("pid", "priority")) for header in headers
    )
