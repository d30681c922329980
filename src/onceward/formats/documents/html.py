"""HTML as the text that a reader of the page sees, with its headings, lists and tables."""

from collections.abc import Iterator
from itertools import count, repeat

from lxml import etree

from onceward.core.errors import InvalidInput
from onceward.formats import limits
from onceward.formats.documents.document import PARAGRAPH, Block, Document, could_be_title

Element = etree._Element
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_NAMES = """
address article aside blockquote body button caption center dd details div dl dt fieldset figcaption figure
footer form header hr legend li main menu ol option p pre section summary table td th tr ul
"""
_BLOCKS = {*_HEADINGS, *_BLOCK_NAMES.split()}
_LISTS = ("ol", "ul", "menu")
_BOLD = ("b", "strong")
_UNREAD = {
    **dict.fromkeys(("script", "style", "template"), "script"),
    **dict.fromkeys(("img", "svg", "canvas"), "picture"),
    **dict.fromkeys(("audio", "embed", "frame", "iframe", "object", "video"), "embedded"),
    "nav": "navigation",
}
_WIDEST_SPAN = 100


def read_html(html: str, document: Document, *, converted: bool = False) -> None:
    """Reads HTML into a document.

    If it was `converted` from another format, its lines and list numbers are not the file's.
    """
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(html.encode("utf-8", "replace"), parser) if html.strip() else None
    # At a fatal error the parser keeps what it has, and drops the rest of the page.
    if fatal := [error for error in parser.error_log if error.level_name == "FATAL"]:
        raise InvalidInput(
            f"{document.name} cannot be read past line {fatal[0].line}: {fatal[0].message.strip()}"
        )
    page = _Page(document, converted)
    # What follows `</html>` stands beside the root.
    for top in () if root is None else (root, *root.itersiblings()):
        page.walk(top)
    page.finish()


class _Table:
    """Rows of cells. A cell that spans rows is repeated in each, so that a row can be read alone."""

    def __init__(self) -> None:
        self.rows: list[str] = []
        self.cell: list[str] | None = None
        self._row: list[str] = []
        self._spanning: dict[int, tuple[str, int]] = {}

    def end_cell(self, element: Element) -> None:
        text, self.cell = " ".join(self.cell or ()), None
        self._fill_from_above()
        below = _number(element, "rowspan", _WIDEST_SPAN) - 1
        for cell in (text, *repeat("", _number(element, "colspan", _WIDEST_SPAN) - 1)):
            if below:
                self._spanning[len(self._row)] = (cell, below)
            self._row.append(cell)

    def end_row(self) -> int:
        """Returns how many cells and characters the row came to."""
        self._fill_from_above()
        row, self._row = self._row, []
        if any(row):
            self.rows.append(f"| {' | '.join(row)} |")
        return len(row) + sum(map(len, row))

    def _fill_from_above(self) -> None:
        while above := self._spanning.pop(len(self._row), None):
            if above[1] > 1:
                self._spanning[len(self._row)] = (above[0], above[1] - 1)
            self._row.append(above[0])


class _Page:
    def __init__(self, document: Document, converted: bool) -> None:
        self._document = document
        self._converted = converted
        self._words: list[str] = []
        self._is_all_bold = True
        self._bold_lines: list[int] = []  # their places among the blocks
        self._bold = self._verbatim = 0  # how many such elements are open
        self._level = 0
        self._lists: list[Iterator[str]] = []
        self._marker = ""
        self._joint = PARAGRAPH
        self._table: _Table | None = None
        self._table_size = 0

    def walk(self, top: Element) -> None:
        walker = etree.iterwalk(top, events=("start", "end"))
        for event, element in walker:
            cause = "navigation" if element.get("role") == "navigation" else _UNREAD.get(element.tag)
            if event == "end":
                if not cause:
                    self._close(element)
                self._write(element.tail)
            elif cause:
                self._leave_out(cause, element)
                self._write(f" [picture: {alt}] " if (alt := element.get("alt", "").strip()) else None)
                walker.skip_subtree()
            elif element.tag == "title":
                if title := " ".join((element.text or "").split()):
                    self._document.properties["title"] = title[: limits.FRONT_MATTER_CHARACTERS]
            else:
                self._open(element)
                self._write(element.text)

    def finish(self) -> None:
        """Ends the page. If at most its title is marked as a heading, lines in bold become the headings."""
        self._flush()
        blocks = self._document.blocks
        if sum(bool(block.level) for block in blocks) <= 1:
            for place in self._bold_lines:
                blocks[place] = blocks[place]._replace(level=len(_HEADINGS) + 1)

    def _leave_out(self, cause: str, element: Element) -> None:
        self._document.leave_out(cause, line=0 if self._converted else element.sourceline or 0)  # type: ignore[arg-type]

    def _open(self, element: Element) -> None:
        tag = element.tag
        if tag in _BLOCKS:
            self._flush()
        if tag in _HEADINGS:
            self._level = _HEADINGS[tag]
        elif tag in _BOLD:
            self._bold += 1
        elif tag == "pre":
            self._verbatim += 1
        elif tag == "br":
            self._words.append("\n")
        elif tag == "sup" and (element.text or "").isdigit():
            self._words.append("^")  # or 10 to the 6th would read as 106
        elif tag in ("s", "del", "strike"):
            self._words.append("~~")  # or a price that is struck out would read as one that holds
        elif tag == "input" and element.get("type") == "checkbox":
            self._words.append("[ ]" if element.get("checked") is None else "[x]")
        elif tag == "a" and not element.get("href", "#").startswith("#"):
            self._leave_out("address", element)
        elif tag in _LISTS:
            numbers = (f"{number}. " for number in count(_number(element, "start", 10**9)))
            self._lists.append(numbers if tag == "ol" and not self._converted else repeat("- "))
        elif tag == "li":
            self._marker = next(self._lists[-1]) if self._lists else "- "
        elif tag == "table" and _holds_data(element):
            self._table, self._table_size = _Table(), 0
        elif tag in ("td", "th") and self._table:
            self._table.cell = self._table.cell or []

    def _close(self, element: Element) -> None:
        tag, table = element.tag, self._table
        if tag in _BLOCKS:
            self._flush()
        if tag in _HEADINGS:
            self._level = 0
        elif tag in _BOLD:
            self._bold -= 1
        elif tag == "pre":
            self._verbatim -= 1
        elif tag in ("s", "del", "strike"):
            self._words.append("~~")
        elif tag == "li":
            self._marker = ""
        elif tag in _LISTS:
            self._lists.pop()
            self._joint = self._joint if self._lists else PARAGRAPH
        elif table and tag in ("td", "th"):
            table.end_cell(element)
        elif table and tag in ("tr", "table"):
            self._table_size += table.end_row()
            if self._table_size > limits.DOCUMENT_CHARACTERS:  # spans can make much of little
                self._document.count(self._table_size)
            if tag == "table":
                self._document.add(Block("\n".join(table.rows), header="".join(table.rows[:1])))
                self._table = None

    def _write(self, text: str | None) -> None:
        if text:
            self._words.append(text if self._verbatim else text.replace("\n", " "))
            self._is_all_bold &= bool(self._bold) or text.isspace()

    def _flush(self) -> None:
        """Ends a run of text."""
        written, is_bold = "".join(self._words), self._is_all_bold
        self._words, self._is_all_bold = [], True
        lines = (line.rstrip() if self._verbatim else " ".join(line.split()) for line in written.split("\n"))
        if not (text := "\n".join(lines).strip("\n")):
            return
        if self._table and self._table.cell is not None:
            self._table.cell.append(" ".join(text.split()))
        elif self._level:
            # Generators of manuals end a heading with a link to itself.
            self._document.add(Block(text.rstrip("¶§\u200b "), self._level))
            self._level = 0
        else:
            if is_bold and not self._lists and "\n" not in text and could_be_title(text):
                self._bold_lines.append(len(self._document.blocks))
            indent = "  " * min(len(self._lists) - 1, 8) if self._marker else ""
            self._document.add(Block(indent + self._marker + text, joint=self._joint))
            self._joint = "\n" if self._lists else PARAGRAPH
        self._marker = ""


def _holds_data(table: Element) -> bool:
    """A table that holds headings or other tables, or has a single cell, only lays out the page."""
    cells = table.iterdescendants("td", "th")
    is_layout = next(table.iterdescendants("table", *_HEADINGS), None) is not None
    return not is_layout and next(cells, None) is not None and next(cells, None) is not None


def _number(element: Element, name: str, most: int) -> int:
    given = element.get(name, "").strip()
    return max(1, min(int(given), most)) if given.isdecimal() and len(given) < 12 else 1
