"""Finds a PDF's headings, paragraphs and running headers, which it has only as lines placed on pages."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from onceward.formats.documents.document import (
    HEADING_CHARACTERS,
    PARAGRAPH,
    Block,
    Document,
    could_be_title,
    ends_sentence,
)

HYPHEN = "\x02"  # one that ends a line
_MARGIN_SHARE = 0.12
_LEAST_REPEATS = 3
_MOST_UNNUMBERED_PAGES = 50
_HEADING_SIZE = 1.15
_PARAGRAPH_GAP = 1.25
_HEADING_LINES = 3
_PAGE_NUMBER = re.compile(
    r"(?:^\W{0,3}|\b(?:page|p\.|seite|página|pagina) )(\d{1,5})\b"
    r"|\b(\d{1,5})(?: of \d{1,5}\b|(?: ?(?:of|/) ?\d{1,5})?\W{0,3}$)",
    re.IGNORECASE,
)
_ONLY_A_NUMBER = re.compile(r"\W*(?:page )?(?:\d+(?: ?(?:of|/) ?\d+)?|[ivx]{1,6})\W*", re.IGNORECASE)
_NUMBERING = re.compile(r"\W*(?:(?:chapter|appendix|part|section) \w{1,4}\b|[a-z]\.[\d.]*|[\d.]+)?")
_BULLET = re.compile(r"[•◦▪●■*–-] |\(?\d{1,3}[.)] ")
# An item of a list, or of a table of contents.
_LISTED = re.compile(r"^[•◦▪●■] |(?:\. ?){5}")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


class Line(NamedTuple):
    """A line of text on a page. Measures are in points. `top` is how far down the page its baseline is."""

    text: str
    size: float
    bold: bool
    top: float
    width: float


class Page(NamedTuple):
    height: float
    lines: list[Line]


class Bookmark(NamedTuple):
    title: str
    level: int
    page: int
    top: float | None


class _Heading(NamedTuple):
    """A heading, which stands in place of so many `lines`."""

    title: str
    level: int
    lines: int


class _Body:
    """The measures of the document's ordinary text."""

    def __init__(self, pages: Sequence[Page]) -> None:
        styles: Counter[tuple[float, bool]] = Counter()
        for page in pages:
            for line in page.lines:
                styles[line.size, line.bold] += len(line.text)
        self.size, self.bold = max(styles, key=styles.__getitem__, default=(0.0, False))
        ordinary = [[line for line in page.lines if line.size == self.size] for page in pages]
        gaps = Counter(
            round(b.top - a.top) for lines in ordinary for a, b in pairwise(lines) if b.top > a.top + 1
        )
        # Where paragraphs are short, the gap between them is commoner than that between lines.
        usual = [gap for gap, times in gaps.items() if 5 * times >= gaps.total()]
        self.pitch = min(min(usual, default=1.3 * self.size), 2.5 * self.size)
        widths = sorted(line.width for lines in ordinary for line in lines)
        self.width = widths[len(widths) * 9 // 10] if widths else 0.0

    def is_gap(self, above: Line, below: Line) -> bool:
        scale = max(1.0, min(above.size, below.size) / (self.size or 1))
        return abs(below.top - above.top) > _PARAGRAPH_GAP * self.pitch * scale


def lay_out(pages: Sequence[Page], outline: Sequence[Bookmark], document: Document) -> None:
    body = _Body(pages)
    pages = _without_running_lines(pages, body, document)
    headings = _from_outline(pages, outline)
    if 2 * (placed := sum(map(len, headings.values()))) <= len(outline):
        headings = _from_type(pages, body) or headings
    document.leave_out("bookmark", len(outline) - placed)
    before: Line | None = None
    for number, page in enumerate(pages, 1):
        taken = 0
        for place in range(len(page.lines) + 1):
            for heading in headings.get((number, place), ()):
                document.add(Block(_plain(heading.title), heading.level, number))
                before, taken = None, max(taken, place + heading.lines)
            if taken <= place < len(page.lines):
                line = page.lines[place]
                joint = _joint(before, line, body, new_page=not place) if before else PARAGRAPH
                if before and before.text.endswith(HYPHEN) and (joint or not line.text[0].islower()):
                    document.blocks[-1] = document.blocks[-1]._replace(text=f"{document.blocks[-1].text}-")
                document.add(Block(_plain(line.text), 0, number, joint))
                before = line
        if not before or not page.lines or before.top < page.height / 2:
            before = None  # a page that ends early ends its paragraph


def _plain(text: str) -> str:
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return text.removesuffix(HYPHEN).replace(HYPHEN, "-") or "-"


def _joint(before: Line, line: Line, body: _Body, *, new_page: bool) -> str:
    """What stands between two lines: at most a space in a sentence, else the end of a line or paragraph."""
    new_column = new_page or line.top < before.top - before.size
    is_resized = abs(line.size - before.size) > 0.12 * body.size
    if is_resized or (not new_column and body.is_gap(before, line)):
        return PARAGRAPH
    if before.text.endswith(HYPHEN):
        return ""
    goes_on = line.text[0].islower()
    is_full = before.width >= (0.6 if goes_on else 0.85) * body.width and len(before.text) >= 20
    if ends_sentence(before.text) and not goes_on and (new_column or not is_full):
        return "\n" if _BULLET.match(line.text) and not new_column else PARAGRAPH
    # A line that ends in a figure is a table's row.
    if is_full and not _BULLET.match(line.text) and (goes_on or not before.text[-1].isdigit()):
        return "" if unicodedata.east_asian_width(before.text[-1]) == "W" else " "
    return PARAGRAPH if new_column else "\n"


def _without_running_lines(pages: Sequence[Page], body: _Body, document: Document) -> list[Page]:
    """Takes out page numbers, and lines that recur in the margin. The first of each opens the document."""
    recurring: dict[tuple[str, int, int], list[tuple[int, int]]] = defaultdict(list)
    doomed = set()
    for number, page in enumerate(pages, 1):
        for place in _in_margins(page, body):
            text, top = page.lines[place].text, round(page.lines[place].top)
            forms = {(text, top, 0)}
            for found in _PAGE_NUMBER.finditer(text):
                start, end = found.span(found.lastindex or 0)
                if abs(offset := int(text[start:end]) - number) <= _MOST_UNNUMBERED_PAGES:
                    forms.add((f"{text[:start]}\n{text[end:]}", top, offset))
                    if not offset and _ONLY_A_NUMBER.fullmatch(text):
                        doomed.add((number, place))
            for form in forms:
                recurring[form].append((number, place))
    kept = set()
    for places in recurring.values():
        if len(places) >= min(_LEAST_REPEATS, max(len(pages), 2)):
            doomed.update(places)
            kept.add(places[0])
    for number, place in sorted(kept):
        if not _ONLY_A_NUMBER.fullmatch(text := pages[number - 1].lines[place].text):
            document.add(Block(_plain(text), 0, number))
    document.leave_out("running", len(doomed) - len(document.blocks))
    return [
        page._replace(lines=[line for place, line in enumerate(page.lines) if (number, place) not in doomed])
        for number, page in enumerate(pages, 1)
    ]


def _in_margins(page: Page, body: _Body) -> Iterator[int]:
    """The places of the lines at the very top and bottom, where a gap parts them from the rest."""
    order = sorted(range(len(page.lines)), key=lambda place: page.lines[place].top)
    for places in (order, order[::-1]):
        for count, (outer, inner) in enumerate(pairwise(page.lines[place] for place in places[:4]), 1):
            is_inside = _MARGIN_SHARE * page.height < outer.top < (1 - _MARGIN_SHARE) * page.height
            if is_inside or outer.size > _HEADING_SIZE * body.size or len(outer.text) > HEADING_CHARACTERS:
                break
            if body.is_gap(outer, inner):
                yield from places[:count]
                break


def _from_outline(
    pages: Sequence[Page], outline: Sequence[Bookmark]
) -> dict[tuple[int, int], list[_Heading]]:
    """Finds the headings from the PDF's bookmarks.

    A bookmark takes the place of the lines that spell its title, or else stands where it points.

    Several of one level that point at one place tell nothing, as when pages were cut from under them.
    """
    targets = Counter(bookmark[1:] for bookmark in outline)
    by_page = defaultdict(list)
    for bookmark in outline:
        if 1 <= bookmark.page <= len(pages) and any(map(str.isalnum, bookmark.title)):
            by_page[bookmark.page].append(bookmark)
    headings = defaultdict(list)
    for number, bookmarks in by_page.items():
        lines = pages[number - 1].lines
        spelt = defaultdict(list)
        for place in range(len(lines)):
            for end in range(place + 1, min(place + _HEADING_LINES, len(lines)) + 1):
                spelt[_bare(" ".join(line.text for line in lines[place:end]))].append((place, end))
        lowest = list(accumulate((line.top for line in lines), max))
        done = 0
        for title, level, _, top in bookmarks:
            spans = spelt.get(_bare(title), []) if _bare(title) else []
            pointed = max(done, bisect_left(lowest, top or 0))
            # Some programs point at the line before a heading, and some at the line after it.
            nearest = bisect_left(spans, (max(done, pointed - _HEADING_LINES), 0))
            if span := spans[nearest : nearest + 1] or spans[bisect_left(spans, (done, 0)) :][-1:]:
                start, done = span[0]
                written = " ".join(line.text for line in lines[start:done]).replace(f"{HYPHEN} ", "")
                headings[number, start].append(_Heading(written, level, done - start))
            elif targets[level, number, top] == 1:
                headings[number, (done := pointed)].append(_Heading(title, level, 0))
    return headings


def _bare(title: str) -> str:
    """Its letters and digits, without any number before them."""
    folded = unicodedata.normalize("NFKC", title).casefold()
    return "".join(filter(str.isalnum, _NUMBERING.sub("", folded, count=1)))


def _from_type(pages: Sequence[Page], body: _Body) -> dict[tuple[int, int], list[_Heading]]:
    """Finds the headings by their type: a few larger lines, the larger the higher, or a lone bold line."""
    found = {}
    for number, page in enumerate(pages, 1):
        lines = page.lines
        starts = [
            place
            for place, line in enumerate(lines)
            if not place or line[1:3] != lines[place - 1][1:3] or body.is_gap(lines[place - 1], line)
        ]
        for start, end in pairwise([*starts, len(lines)]):
            first, title = lines[start], " ".join(line.text for line in lines[start:end])
            is_large = first.size >= _HEADING_SIZE * body.size and end - start <= _HEADING_LINES
            stands_apart = end - start == 1 and (not start or body.is_gap(lines[start - 1], first))
            is_bold = first.bold and not body.bold and first.size >= body.size and stands_apart
            if _LISTED.search(title):
                continue
            if (is_large and sum(map(str.isalpha, title)) > 1) or (is_bold and could_be_title(title)):
                found[number, start] = (title.replace(f"{HYPHEN} ", ""), round(first.size), end - start)
    levels = {size: level for level, size in enumerate(sorted({each[1] for each in found.values()})[::-1], 1)}
    return {place: [_Heading(title, levels[size], lines)] for place, (title, size, lines) in found.items()}
