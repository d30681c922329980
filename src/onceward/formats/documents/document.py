"""A document as the reader of any format gives it: blocks of text in reading order, and what it left out."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onceward.core.causes import Cause
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.items import Skipped
from onceward.formats.parsers.sources import Source
from onceward.formats.parsers.text import TextFile

PARAGRAPH = "\n\n"
# A longer line is a paragraph, whatever its style.
HEADING_CHARACTERS = 200
_LEFT_OUT = {
    "picture": "pictures, whose content is not read",
    "embedded": "charts, media and embedded files",
    "equation": "equations",
    "comment": "comments",
    "annotation": "comments and form fields",
    "deleted": "deletions in tracked changes",
    "running": "page numbers, and headers and footers of pages",
    "numbering": "automatic numbers and bullets of paragraphs",
    "bookmark": "bookmarks whose place in the text cannot be found",
    "navigation": "menus",
    "script": "scripts, styles and templates",
    "address": "addresses of links, whose words are kept",
    "blank-page": "blank pages",
}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SENTENCE_END = re.compile(r"[.!?。！？:][\"'”’)\]]?$")


class Block(NamedTuple):
    """A paragraph, a table, a line of one, or with a `level` a heading.

    `joint` is what stands between it and the block before. `header` is the first row of a table.
    """

    text: str
    level: int = 0
    page: int | None = None
    joint: str = PARAGRAPH
    header: str = ""


@dataclass(slots=True)
class Document:
    """A document's blocks of text. `properties` are what it says of itself, such as its front matter."""

    name: str
    blocks: list[Block] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    _left_out: dict[str, list[int]] = field(default_factory=dict)
    _characters: int = 0

    def add(self, block: Block) -> None:
        text = block.text
        if _UNSTORABLE.search(text):
            text = _UNSTORABLE.sub("\ufffd", text)
            self.note("characters-replaced", "a NUL or half a character was replaced by U+FFFD")
        if not text.strip():
            return
        self.count(len(text))
        if block.level and len(title := " ".join(text.split())) <= HEADING_CHARACTERS:
            self.blocks.append(block._replace(text=title))
        else:
            self.blocks.append(block._replace(text=text, level=0))

    def count(self, characters: int) -> None:
        """Adds to the document's length, and refuses it once that passes the limit."""
        self._characters += characters
        if self._characters > limits.DOCUMENT_CHARACTERS:
            raise too_much_text(self.name)

    def leave_out(self, cause: str, count: int = 1, line: int = 0) -> None:
        if count:
            self._left_out.setdefault(cause, [0, line])[0] += count

    def note(self, cause: Cause, message: str) -> None:
        if (note := Note(cause, f"{self.name}: {message}")) not in self.notes:
            self.notes.append(note)

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(Skipped(cause, _LEFT_OUT[cause], *counted) for cause, counted in self._left_out.items())


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-2:]))


def could_be_title(line: str) -> bool:
    """Whether a line that stands out, as by bold type, reads like a heading."""
    return len(line) <= 80 and line[-1:] not in ".,;!。" and any(map(str.isalpha, line))


def too_much_text(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is longer than the limit of {limits.DOCUMENT_CHARACTERS:,} characters")


def text_of(file: TextFile) -> str:
    with file.open() as stream:
        text = stream.read(limits.DOCUMENT_CHARACTERS + 1)
    if len(text) > limits.DOCUMENT_CHARACTERS:
        raise too_much_text(file.name)
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def bytes_of(source: Source) -> bytes:
    with source.open() as stream:
        content = stream.read(limits.DOCUMENT_BYTES + 1)
    if len(content) > limits.DOCUMENT_BYTES:
        raise InvalidInput(f"{source.name} is larger than the limit of {limits.DOCUMENT_BYTES // 2**20} MiB")
    return content
