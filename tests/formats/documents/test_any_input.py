"""Seeded fuzzing: any document is read or refused, and cutting it loses and moves nothing."""

from contextlib import suppress
from datetime import UTC
from random import Random

import onceward
from onceward import InvalidInput
from onceward.core.events import parse_event
from onceward.formats import import_files, read_events
from onceward.formats.documents.document import Block, Document
from onceward.formats.documents.html import read_html
from onceward.formats.documents.markdown import read_markdown
from onceward.formats.documents.passages import LONGEST_CHARACTERS, passages_in
from onceward.formats.documents.pdf_layout import Bookmark, Line, Page, lay_out
from onceward.formats.documents.prose import read_prose
from onceward.formats.documents.reader import events_of
from onceward.formats.items import Options
from tests.support.documents import docx, paragraph, write

WORD = "\u0436"  # no markup has this letter, so each one that goes in must come out
SPACES = ["\n", "\n\n", " ", "    ", "\t", "\f", "\xa0", "\u2028", "\0"]
PLAIN = [*SPACES, "===", "---", "1.2 A", "TITLE", ". ", ", ", '"', ";", "2026-03-01 10:00:00 ", "x" * 300]
MARKDOWN = [
    *PLAIN,
    "# ",
    "### ",
    "```",
    "> ",
    "- ",
    "|",
    "|---|---|",
    "*",
    "<div>",
    "+++",
    "tags: ",
    "date: ",
    "[a]",
]
TAGS = [
    "p",
    "h1",
    "h3",
    "ol start=x",
    "li",
    "table",
    "tr",
    "td",
    "td colspan=3 rowspan=2",
    "th",
    "b",
    "pre",
    "br",
]
HTML = [*SPACES, "&#0;", "</html>", *(f"<{tag}>" for tag in TAGS), *(f"</{tag.split()[0]}>" for tag in TAGS)]


def texts(parts, count):
    random = Random(0)
    for _ in range(count):
        yield "".join(random.choices([*parts, *[WORD] * (len(parts) // 3)], k=random.randint(0, 60)))


def checked_events(document):
    events = events_of(document, Options())
    for event in events:
        parse_event(event, UTC)
    return events


def test_the_readers_of_text_lose_no_word():
    for read, parts in ((read_prose, PLAIN), (read_markdown, MARKDOWN), (read_html, HTML)):
        for text in texts(parts, 700):
            read(text, document := Document("fuzz"))
            checked_events(document)
            kept = "".join(block.text for block in document.blocks) + str(document.properties)
            assert kept.count(WORD) >= text.count(WORD), repr(text)


def test_any_txt_file_is_read_or_refused(tmp_path):
    read = 0
    for text in texts(MARKDOWN, 200):
        with suppress(InvalidInput):
            read += bool(list(read_events(write(tmp_path, "a.txt", text))))
    assert read > 50


def test_a_damaged_word_file_is_read_or_refused(tmp_path):
    random, refused = Random(0), 0
    body = paragraph("Title", "Heading1") + f"<w:tbl><w:tr><w:tc>{paragraph('Cell')}</w:tc></w:tr></w:tbl>"
    for _ in range(100):
        content = bytearray(docx(body))
        content[random.randrange(len(content))] = random.randrange(256)
        try:
            assert list(read_events(write(tmp_path, "a.docx", bytes(content))))
        except InvalidInput:
            refused += 1
    assert 0 < refused < 100


def test_a_folder_that_keeps_changing_is_stored_as_a_first_import_would_store_it(tmp_path):
    def held(name):
        events = store.memory(name).events()
        return sorted((e.data["file"], e.data.get("heading", ""), e.text, e.tags) for e in events)

    random = Random(0)
    parts = ["# A\n", "## B\n", "One.\n\n", "Two.\n\n", "## B\nOne.\n"]
    write(tmp_path, "kept.md", "Kept.")
    with onceward.open(":memory:", embedder=None) as store:
        for step in range(40):
            path, other = (tmp_path / f"{name}.md" for name in random.sample("abc", 2))
            if not path.exists() or random.random() < 0.7:
                front = random.choice(("", "---\ntags: [x]\n---\n"))
                path.write_text(front + "".join(random.choices(parts, k=random.randint(0, 6))))
            else:
                path.replace(other)
            import_files(store, "revised", tmp_path)
            import_files(store, f"first-{step}", tmp_path)
            assert held("revised") == held(f"first-{step}")
        assert store.memory("revised").verify().ok


def test_passages_hold_each_character_once_in_order_and_on_its_page():
    random = Random(0)
    for _ in range(300):
        blocks, page = [], 1
        for _ in range(random.randint(1, 12)):
            page += random.random() < 0.3
            parts = [chr(0x400 + page) * random.choice((1, 9, 200)), " ", ". ", ", ", "\n"]
            text = parts[0] + "".join(random.choices(parts, k=random.randint(0, 30)))
            blocks.append(Block(text, 0, page, random.choice(("", " ", "\n", "\n\n"))))
        found = list(passages_in(blocks))
        assert "".join("".join(p.text for p in found).split()) == "".join(
            "".join(b.text for b in blocks).split()
        )
        for passage in found:
            pages = {ord(letter) - 0x400 for letter in passage.text if letter.isalpha()}
            assert len(passage.text) <= LONGEST_CHARACTERS
            assert pages <= set(range(passage.page, (passage.last_page or passage.page) + 1))


def test_each_line_of_a_pdf_is_kept_or_counted():
    random = Random(0)
    pick, measures = random.choice, [0.0, 11.0, 11.0, 18.0, 40.0, 54.0, 400.0, 760.0]
    words = [f"{WORD} ends.", f"{WORD} hy\x02", "\x02", "1", "Page 2", "Title", "a " * 150 + WORD, "• b"]

    def some(make, most):
        return [make() for _ in range(random.randint(0, most))]

    def line():
        return Line(pick(words), pick(measures), pick([True, False]), pick(measures) - 5, pick(measures))

    def bookmark():
        return Bookmark(pick(["Title", "", "1"]), pick(range(1, 9)), pick(range(5)), pick([None, *measures]))

    for _ in range(1_000):
        pages = some(lambda: Page(792.0, some(line, 6)), 4)
        lay_out(pages, some(bookmark, 3), document := Document("fuzz"))
        checked_events(document)
        given = sum(each.text.count(WORD) for page in pages for each in page.lines)
        lost = given - sum(block.text.count(WORD) for block in document.blocks)
        assert 0 <= lost <= sum(skipped.count for skipped in document.skipped)
