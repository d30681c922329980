"""A Word file, which Mammoth turns into HTML. What Mammoth passes over is counted here."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping

import mammoth
from lxml import etree

from onceward.core.errors import InvalidInput
from onceward.formats import limits
from onceward.formats.documents.document import Document
from onceward.formats.documents.html import read_html

_XML = (".xml", ".rels")
_COUNTED = {
    "deleted": rb"<w:del\s[^<>]*+(?<!/)>",
    "comment": rb"<w:commentReference\b",
    "equation": rb"<m:oMath[\s>]",
    "embedded": rb"<c:chart\s|<dgm:relIds\s|<o:OLEObject\s|<w:altChunk\s",
    "numbering": rb"<w:numPr>",
}
_BODY = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_HAS_TEXT = re.compile(rb"<w:t[\s>]")
_IGNORED = re.compile(r"An unrecognised element was ignored: (?:\{.*\})?(.*)")
# These are counted above, or hold no text.
_ACCOUNTED_FOR = re.compile(r"(\w+:)?(oMath.*|OLEObject|altChunk|.*Pr|.*PrEx|perm.*)|(v|office-word):.*")
_NOTES = re.compile(r'<ol><li id="(?:foot|end)note-')
_LINK_BACK = re.compile(r'<a href="#(?:foot|end)note-ref-[^"]*">↑</a>')
_NOTE = re.compile(r'<li id="(?:foot|end)note-[^"]*">(?:<p>)?')


def read_word(content: bytes, document: Document) -> None:
    parts = _xml_parts(content, document.name)
    try:
        converted = mammoth.convert_to_html(
            _packed(parts),
            style_map="\n".join(_heading_styles(parts.get("word/styles.xml"))),
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda image: {}),
        )
    except Exception as error:  # Mammoth has no errors of its own: a faulty file raises whatever it trips
        raise InvalidInput(f"{document.name} is damaged, or is no Word file: {error!r}") from error
    read_html(_with_notes_headed(converted.value), document, converted=True)
    for name, xml in parts.items():
        if _BODY.fullmatch(name):
            for cause, mark in _COUNTED.items():
                document.leave_out(cause, len(re.findall(mark, xml)))
        elif _MARGIN.fullmatch(name) and _HAS_TEXT.search(xml):
            document.leave_out("running")
    ignored = {found[1] for message in converted.messages if (found := _IGNORED.match(message.message))}
    if unknown := sorted(name for name in ignored if not _ACCOUNTED_FOR.fullmatch(name)):
        document.note("parts-not-read", f"any text in these elements was not read: {', '.join(unknown[:10])}")


def _xml_parts(content: bytes, name: str) -> dict[str, bytes]:
    """Reads the XML parts of a Word file. Pictures and embedded files are never unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(_XML)]
            if sum(member.file_size for member in members) > limits.WORD_XML_BYTES:
                most = limits.WORD_XML_BYTES // 2**20
                raise InvalidInput(f"{name} unpacks to more than the limit of {most} MiB of XML")
            # zipfile unpacks the other methods without regard to the size that a member declares.
            if any(
                member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members
            ):
                raise InvalidInput(f"{name} is packed by another method than deflate, as no Word file is")
            parts = {member.filename: archive.open(member).read(member.file_size) for member in members}
    except InvalidInput:
        raise
    except Exception as error:  # zipfile raises a dozen kinds for a damaged archive
        raise InvalidInput(f"{name} is damaged, or is no Word file: {error}") from error
    if any(b"<!ENTITY" in xml.replace(b"\0", b"") for xml in parts.values()):
        raise InvalidInput(f"{name} declares XML entities, as no Word file does")
    return parts


def _packed(parts: Mapping[str, bytes]) -> io.BytesIO:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, xml in parts.items():
            # Mammoth drops the text of a simple field, such as a date, and keeps that of a smart tag.
            archive.writestr(name, re.sub(rb"(</?w:)fldSimple\b", rb"\1smartTag", xml))
    return packed


def _heading_styles(xml: bytes | None) -> Iterator[str]:
    """Mammoth knows Word's own heading styles. Others have an outline level, or rest on one that has."""
    yield "p[style-name='Title'] => h1:fresh"
    if xml is None:
        return
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    prefix = root.tag[: root.tag.find("}") + 1]

    def value(style: etree._Element, path: str) -> str | None:
        found = style.find(path.replace("w:", prefix))
        return None if found is None else found.get(f"{prefix}val")

    styles = {style.get(f"{prefix}styleId"): style for style in root.iterfind(f"{prefix}style")}
    for style in styles.values():
        base = styles.get(value(style, "w:basedOn"), style)
        level = value(style, "w:pPr/w:outlineLvl") or value(base, "w:pPr/w:outlineLvl")
        if level in tuple("012345") and re.fullmatch(r"[\w .-]+", name := value(style, "w:name") or ""):
            yield f"p[style-name='{name}'] => h{int(level or 0) + 1}:fresh"


def _with_notes_headed(html: str) -> str:
    """Footnotes and endnotes come last, where they would pass for a part of the last section."""
    if not (found := _NOTES.search(html)):
        return html
    numbers = iter(range(1, len(html)))
    notes = _NOTE.sub(lambda note: f"{note[0]}[{next(numbers)}] ", _LINK_BACK.sub("", html[found.start() :]))
    return f"{html[: found.start()]}<h1>Notes</h1>{notes}"
