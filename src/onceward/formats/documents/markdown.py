"""Markdown, kept as it is written. The parser only says where its headings and blocks are."""

import json
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from onceward.core.errors import InvalidInput
from onceward.core.values import dump_json
from onceward.formats import limits
from onceward.formats.documents.document import Block, Document
from onceward.formats.parsers.yaml_documents import load_yaml

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_SETS_A_KEY = re.compile(r"^[\w-]+[^\S\n]*[:=]", re.MULTILINE)
# Found here, since the parser would make three tokens of every cell.
_TABLE_HEADER = re.compile(r"^.*+\n(?=.*\|)(?=.*-)[-|: \t]++$", re.MULTILINE)
_PICTURE = re.compile(r"!\[[^\[\]\n]*+\][(\[]|!\[\[|<img\s", re.IGNORECASE)
_INLINE_FILE = re.compile(r"(data:[\w/+.-]{1,100};base64,)[A-Za-z0-9+/=]{64,}")
_LONGEST_MARKED_HEADING_CHARACTERS = 2_000


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark")
    return parser if inline else parser.disable("inline")


def read_markdown(text: str, document: Document) -> None:
    text = _INLINE_FILE.sub(r"\1", _without_front_matter(text, document))
    if text.count("\n") > limits.DOCUMENT_PARTS:
        raise InvalidInput(f"{document.name} has more lines than the limit of {limits.DOCUMENT_PARTS:,}")
    lines = text.split("\n")
    tokens = _parser(inline=False).parse(text)
    done = 0
    for place, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        start, end = token.map
        # The definitions of links and footnotes have no token.
        document.add(Block(_joined(lines[done:start])))
        written, done = _joined(lines[start:end]), end
        if token.type not in ("fence", "code_block"):
            document.leave_out("picture", len(_PICTURE.findall(written)), start + 1)
        if token.type == "heading_open":
            document.add(Block(_plain(tokens[place + 1].content), int(token.tag[1])))
        elif token.type == "paragraph_open" and (header := _TABLE_HEADER.search(written)):
            document.add(Block(written[: header.start()].rstrip()))
            document.add(Block(written[header.start() :], header=header[0]))
        elif token.type == "html_block" and _is_comment(written.strip()):
            document.leave_out("comment", line=start + 1)
        elif token.type != "hr":
            document.add(Block(written))
    document.add(Block(_joined(lines[done:])))


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def _is_comment(html: str) -> bool:
    return html.startswith("<!--") and html.find("-->") == len(html) - 3


def _plain(heading: str) -> str:
    """A heading's words, without its emphasis and links."""
    if len(heading) > _LONGEST_MARKED_HEADING_CHARACTERS:
        return heading
    parts: list[Token] = _parser(inline=True).parseInline(heading)[0].children or []
    words = (
        " " if part.type.endswith("break") else part.content for part in parts if part.type != "html_inline"
    )
    return "".join(words)


def _without_front_matter(text: str, document: Document) -> str:
    """Front matter becomes the document's properties, and blank lines, so that the rest keeps its numbers."""
    found = _FRONT_MATTER.match(text)
    if not found or not _SETS_A_KEY.search(found[2]):
        return text
    try:
        document.properties = _properties(found[2], toml=found[1] == "+++")
    except (ValueError, TypeError, RecursionError) as error:
        document.note("front-matter", f"its front matter is kept as text, since it cannot be read: {error}")
        document.add(Block(found[2].strip()))
    return "\n" * found[0].count("\n") + text[found.end() :]


def _properties(written: str, *, toml: bool) -> dict[str, Any]:
    # Every passage carries them, so they must be short, also once YAML's aliases are expanded.
    too_long = ValueError(f"it is longer than the limit of {limits.FRONT_MATTER_CHARACTERS:,} characters")
    if len(written) > limits.FRONT_MATTER_CHARACTERS:
        raise too_long
    value = tomllib.loads(written) if toml else load_yaml(written)
    if not isinstance(value, dict):
        raise ValueError("it is no list of keys and values")
    as_json = json.dumps(value, default=str, ensure_ascii=False)  # TOML has dates
    if len(as_json) > 2 * limits.FRONT_MATTER_CHARACTERS:
        raise too_long
    properties = {key: item for key, item in json.loads(as_json).items() if item is not None}
    dump_json(properties, "it")
    return properties
