"""Tells a document from a log, a table or JSON, and which files of a folder are documents."""

import re
from collections import Counter
from collections.abc import Sequence

from onceward.core.errors import InvalidInput
from onceward.formats.documents.document import ends_sentence
from onceward.formats.histories.whatsapp import is_whatsapp
from onceward.formats.items import Options
from onceward.formats.logs.lines import is_text_log, starts_as_text_log
from onceward.formats.parsers.json_stream import is_json
from onceward.formats.parsers.sources import Source, is_word_file
from onceward.formats.parsers.text import TextFile

DOCUMENT_FORMATS = ("prose", "markdown", "html", "pdf", "docx")
_BY_SUFFIX = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".docx", ".docm", ".doc"), "docx"),
    ".pdf": "pdf",
}
# These may hold anything, as may a file with no suffix.
_TEXT_SUFFIXES = (".txt", ".text", ".rst", ".adoc", ".org")
_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|copying|notice)\b.*")
_VERSIONED = re.compile(r"[^.]*\d(\.\d+)+")  # such as Apache-2.0, whose ".0" is no suffix
_WORD_LOCK = "~$"  # starts the name of what Word keeps beside a file that is open
_SYSTEM_LOGS = ("syslog", "messages")
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b", re.IGNORECASE)
_MARKDOWN = re.compile(r"(?:\A|\n\n)#{1,6} \S|\A---\n\w+:")  # a heading, or front matter
_MARKDOWN_TABLE = re.compile(r"^\|? ?:?-{3,}+:? ?\| ?:?-{3}", re.MULTILINE)
_TIME = re.compile(r"\d:\d\d:\d\d|\d[-/.]\d\d?[-/.]\d+\D{1,3}\d\d?[:.]\d\d|^\W?(?:\d{10}|\d{6} \d{6})")
_WORD = re.compile(r"[(\"“‘']?[^\W\d_]++(?>['’-][^\W\d_]++)*+[.,;:!?)\"”’]*")
_GROUPED_NUMBER = re.compile(r"(?<=[ $£€])\d{1,3}(?:,\d{3})+\b")
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2_000
_LONGEST_NAME_WORDS = 4


def document_format(source: Source, options: Options, *, in_folder: bool = False) -> str | None:
    """Returns a document's format, or None for any other file. In a folder, options for logs are ignored."""
    if in_folder:
        options = Options(options.format, encoding=options.encoding)
    if options.format:
        return options.format if options.format in DOCUMENT_FORMATS else None
    with source.open() as stream:
        start = stream.read(8)
    suffix = "" if _VERSIONED.fullmatch(source.path.name) else source.path.suffix
    if start.startswith(b"%PDF-"):
        return "pdf"
    if start.startswith(b"PK") and is_word_file(source):
        return "docx"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    reads_as_log = options.mapping or options.time_format or options.year or source.path.name in _SYSTEM_LOGS
    if suffix not in (*_TEXT_SUFFIXES, "") or reads_as_log or options.header is not None:
        return None
    try:
        file = TextFile(source, options.encoding)
    except InvalidInput:  # the reader of logs and tables will say what it is, or read it
        return None
    return _text_format(file)


def documents_among(found: Sequence[Source], records: Sequence[Source], options: Options) -> list[Source]:
    """The documents in a folder. A lone README beside logs or exports, the `records`, is only about those."""
    taken = {file.name for file in records}
    named = [f for f in found if f.name not in taken and f.path.suffix in (*_BY_SUFFIX, *_TEXT_SUFFIXES)]
    documents = [f for f in named if not f.path.name.startswith(_WORD_LOCK) and _is_document(f, options)]
    only_about = records and all(_ABOUT_THE_FOLDER.fullmatch(file.path.name) for file in documents)
    return [] if only_about else documents


def _is_document(file: Source, options: Options) -> bool:
    try:
        return document_format(file, options, in_folder=True) is not None
    except InvalidInput:  # it cannot be opened, and the report lists it among the files not read
        return False


def _text_format(file: TextFile) -> str | None:
    head = file.head
    if not (lines := _sample(head)):
        return "prose" if file.source.path.suffix in _TEXT_SUFFIXES else None  # a note that was emptied
    if _HTML.match(head):
        return "html"
    if (
        is_json(file)
        or head.startswith(("{\\rtf", "<?xml", "%!"))
        or is_whatsapp(file)
        or _is_log(file, lines)
    ):
        return None
    if _MARKDOWN_TABLE.search(head):
        return "markdown"
    if any(_is_table(head, separator) for separator in ",\t;|") or _is_mostly_figures(lines):
        return None
    return "markdown" if _MARKDOWN.search(head) and file.source.path.suffix != ".rst" else "prose"


def _is_log(file: TextFile, lines: list[str]) -> bool:
    """Lines that start with times are a log. A letter has a time too, but then goes on in words."""
    untimed = [line for line in lines if not _TIME.search(line[:80])]
    timed = len(lines) - len(untimed)
    if timed > 1 and (3 * timed >= len(lines) or starts_as_text_log(file)):
        return True
    if not is_text_log(file):
        return False
    tokens = " ".join(untimed).split()
    return len(untimed) < 2 or 4 * sum(bool(_WORD.fullmatch(token)) for token in tokens) <= 3 * len(tokens)


def _is_table(head: str, separator: str) -> bool:
    """Tells whether most lines have the same number of cells, and those are not the clauses of prose."""
    edge = re.escape(separator) + "\n"
    unquoted = re.sub(rf'(?<![^{edge}]) ?"(?>[^"]++|"")*+"(?![^{edge}])', "cell", head)
    lines = _sample(_GROUPED_NUMBER.sub("0", unquoted))
    rows = [cells for line in lines if (cells := line.strip().split(separator))[1:]]
    if not rows:
        return False
    width, regular = Counter(map(len, rows)).most_common(1)[0]
    header = next(cells for cells in rows if len(cells) == width)
    following = [cells[1] for cells in rows if cells[1]]
    if separator in "\t|" or 2 * sum(cell.startswith(" ") for cell in following) < len(following):
        # A header may stand alone, or under a title.
        return len(lines) == 1 or (regular > 1 and 2 * len(rows) >= len(lines))
    are_names = bool(header[1]) and all(
        len(name.split()) <= _LONGEST_NAME_WORDS and not ends_sentence(name) for name in header
    )
    has_figures = all(any(cell.strip().isdigit() for cell in cells) for cells in rows[1:])
    return (are_names or has_figures) and regular > 1 and 5 * regular >= 4 * len(lines)


def _sample(head: str) -> list[str]:
    return [line[:_SAMPLE_CHARACTERS] for line in head.split("\n") if line.strip()][:_SAMPLE_LINES]


def _is_mostly_figures(lines: list[str]) -> bool:
    text = "".join(lines)
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))
