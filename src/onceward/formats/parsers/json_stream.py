"""Streams the values of JSON Lines, of a JSON list, or of a list wrapped in an object, with their lines."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Protocol

from onceward.core.errors import InvalidInput
from onceward.formats import limits
from onceward.formats.parsers.text import Record, TextFile, check_record, error_at, json_parts

# A file that is one object holds its records in a list under one of these keys.
_WRAPPERS = frozenset(
    "results memories records events data items logs entries rows conversations tasks".split()  # noqa: SIM905
)
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["\'}/]|\{\s*$|\[\s*[\[{\]])')
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff\x1e\x1a]")
_BLOCK_CHARACTERS = 2**18


def _whole_number(digits: str) -> int | str:
    """Parses a whole number. One past 64 bits stays text, with every digit."""
    return (
        int(digits) if len(digits) < 19 or (len(digits) < 21 and -(2**63) <= int(digits) < 2**64) else digits
    )


_DECODER = json.JSONDecoder(parse_int=_whole_number)


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        inside = (
            node.values() if type(node) is dict else node if type(node) is list else () for node in level
        )
        if not (level := [item for items in inside for item in items if type(item) in (dict, list)]):
            return False
    return True


def json_hint(error: json.JSONDecodeError) -> str:
    """What stands where the parser stopped, which its own message does not say."""
    found = error.doc[error.pos : error.pos + 30].partition("\n")[0]
    if found.startswith("```"):
        return "; take away the Markdown fence (```)"
    if found.startswith(("//", "/*", "#")):
        return "; JSON has no comments"
    if found.startswith(("}", "]")) and error.doc[max(0, error.pos - 200) : error.pos].rstrip().endswith(","):
        return f"; take away the comma before {found[0]}"
    return f"; found {found!r}" if found else ""


def is_json(file: TextFile) -> bool:
    return bool(_STARTS_AS_JSON.match(file.head))


def json_values(
    file: TextFile,
    *,
    flatten: bool = True,
    on_ignored_key: Callable[[Record], None] = lambda key: None,
) -> Iterator[Record]:
    """Streams a file's JSON values.

    With `flatten`, a file that is one list gives its items, and holds only one at a time in memory.
    """
    with file.open() as text:
        scanner = Scanner(file.name, text)
        if flatten and scanner.peek() in ("[", "{") and not scanner.holds_several():
            yield from scanner.items() if scanner.peek() == "[" else _unwrapped(scanner, on_ignored_key)
        while scanner.peek():
            yield scanner.value()


def _unwrapped(scanner: "Scanner", on_ignored_key: Callable[[Record], None]) -> Iterator[Record]:
    whole = Record(scanner.file, scanner.line, {})
    wrapped, characters, parts = False, 0, 0
    for key in scanner.names():
        if key.lower() in _WRAPPERS and scanner.at_list_of_objects():
            wrapped = True
            yield from scanner.items()
        else:
            whole.value[key] = scanner.value().value
            text = scanner.last_text()
            characters, parts = characters + len(text), parts + json_parts(text)
            check_record(whole.file, whole.line, characters, parts)
            if len(whole.value) > limits.COLUMNS:
                raise whole.error(f"an object has more than {limits.COLUMNS:,} keys, which is the limit")
    if not wrapped:
        yield whole
        return
    for name, value in whole.value.items():
        if value:
            on_ignored_key(whole._replace(value={name: value}))


class _Readable(Protocol):
    def read(self, size: int, /) -> str: ...


class Scanner:
    """Finds where each value starts, and leaves the parsing of it to `json`."""

    def __init__(self, file: str, text: _Readable) -> None:
        self.file = file
        self.line = 1
        self._text = text
        self._buffer = ""
        self._place = self._last_start = 0

    def _read_more(self) -> bool:
        rest = self._buffer[self._place :]
        check_record(self.file, self.line, len(rest), json_parts(rest))
        more = self._text.read(
            min(max(_BLOCK_CHARACTERS, len(rest)), limits.RECORD_CHARACTERS + 1 - len(rest))
        )
        if more:
            self._buffer, self._place = rest + more, 0
        return bool(more)

    def _move_to(self, place: int) -> None:
        self.line += self._buffer.count("\n", self._place, place)
        self._place = place

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._place)):
            self._move_to(len(self._buffer))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, expected: str) -> str:
        found = self.peek()
        if not found or found not in expected:
            problem = f"expected {' or '.join(map(repr, expected))}" if found else "the file is cut off"
            raise error_at(self.file, self.line, f"this is not valid JSON: {problem}")
        self._place += 1
        return found

    def holds_several(self) -> bool:
        """Whether another value follows the first, as far as one block shows."""
        try:
            _, end = _DECODER.raw_decode(self._buffer, self._place)
        except (ValueError, RecursionError):
            return False  # a long value, or a fault that reading it will report
        return bool(_NOT_SPACE.search(self._buffer, end))

    def at_list_of_objects(self) -> bool:
        if self.peek() != "[":
            return False
        if len(self._buffer) - self._place < 2**10:
            self._read_more()
        following = _NOT_SPACE.search(self._buffer, self._place + 1)
        return following is not None and following[0] in "{]"

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of a list or object. A comma after the last one is let pass."""
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.take("," + closing) == closing:
                return
        self.take(closing)

    def names(self) -> Iterator[str]:
        """The keys of an object. The caller reads each one's value before it asks for the next."""
        for _ in self.members("{", "}"):
            key = self.value()
            if not isinstance(key.value, str):
                raise key.error("this is not valid JSON: a key must be in double quotes")
            self.take(":")
            yield key.value

    def items(self) -> Iterator[Record]:
        return (self.value() for _ in self.members("[", "]"))

    def value(self) -> Record:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._place)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16
                if not (cut and self._read_more()):
                    raise self._invalid(error) from None
            except RecursionError:
                raise self._too_deep() from None
            else:
                # A number at the end of the block may go on in the next.
                if end < len(self._buffer) - 2 or not self._read_more():
                    if end - self._place > 2 * limits.JSON_DEPTH and _is_too_deep(value):
                        raise self._too_deep()
                    record = Record(self.file, self.line, value)
                    self._last_start = self._place
                    self._move_to(end)
                    return record

    def last_text(self) -> str:
        """How the value that was just read is written."""
        return self._buffer[self._last_start : self._place]

    def _too_deep(self) -> InvalidInput:
        return error_at(self.file, self.line, f"this is nested deeper than the limit of {limits.JSON_DEPTH}")

    def _invalid(self, error: json.JSONDecodeError) -> InvalidInput:
        line = self.line + self._buffer.count("\n", self._place, error.pos)
        problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        if not _NOT_SPACE.search(self._buffer, error.pos):
            problem = "the file is cut off"
        else:
            problem += (f" on line {line}" if line > self.line else "") + json_hint(error)
        return error_at(self.file, self.line, f"this is not valid JSON: {problem}")
