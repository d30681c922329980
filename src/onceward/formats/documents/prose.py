"""Plain text: paragraphs between blank lines, pages between form feeds, and headings by their look."""

import re

from onceward.formats.documents.document import Block, Document, could_be_title

_BLANK_LINES = re.compile(r"\n(?>[^\S\n]*+\n)++")
_RULE = re.compile(r"([-=~*^#])\1{2,}")
_NUMBERED = re.compile(r"(\d{1,2}(?:\.\d{1,2}){0,5})\.? {1,4}(\w)")
_RULE_LEVELS = "#*=-~^"
_CAPITALS_LEVEL = _RULE_LEVELS.index("=") + 1


def read_prose(text: str, document: Document) -> None:
    pages = text.split("\f")
    for place, page in enumerate(pages, 1):
        number = place if len(pages) > 1 else None
        for paragraph in _BLANK_LINES.split(page):
            lines = [line.rstrip() for line in paragraph.strip("\n").split("\n")]
            level, title, taken = _heading_of([line.strip() for line in lines[:3]])
            document.add(Block(title, level, number))
            document.add(Block("\n".join(lines[taken:]), 0, number))


def _heading_of(lines: list[str]) -> tuple[int, str, int]:
    """The level and text of the heading that opens a paragraph, and how many of its lines that takes."""
    overlined = bool(_RULE.fullmatch(lines[0]))
    match lines[overlined:]:
        case [title, rule, *_] if _RULE.fullmatch(rule) and could_be_title(title):
            return _RULE_LEVELS.index(rule[0]) + 1, title, overlined + 2
        case [title] if not overlined and could_be_title(title):
            if (numbered := _NUMBERED.match(title)) and numbered[2].isupper():
                return len(_RULE_LEVELS) + 1 + numbered[1].count("."), title, 1
            if title.isupper() and len(title) > 3:
                return _CAPITALS_LEVEL, title, 1
    return 0, "", 0
