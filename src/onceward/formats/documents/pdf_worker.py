"""Reads the PDF on standard input with PDFium, and writes its outline and then each page as a line of JSON.

It runs as a process of its own and imports nothing of Onceward. PDFium is not safe to share between threads,
and only a process can be stopped when a small file unpacks to gigabytes or draws without end.
"""

import ctypes
import json
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

# PDFium puts U+0002 for a hyphen that ends a line, and no line end after it.
_LINE = re.compile(r"\S(?:[^\r\n\x02]*[^\s\x02])?\x02?")
_BOLD = re.compile(rb"bold|black|demi|-medi|cmbx|sfbx", re.IGNORECASE)
_STEPS_A_POINT = 10
_NOT_CONTENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)


def main(memory_bytes: int, characters: int) -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes if hard < 0 else min(memory_bytes, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        pdf = pdfium.PdfDocument(sys.stdin.buffer.read())
        _say({"outline": list(_outline(pdf)), "attachments": pdf.count_attachments()})
        for number in range(len(pdf)):
            page = pdf[number]
            text = page.get_textpage()
            if (characters := characters - text.count_chars()) < 0:
                _say({"error": "long"})
                return
            _say(_page(page, text))
            page.close()
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        _say({"error": "encrypted" if is_locked else "damaged"})


def _say(value: Any) -> None:
    print(json.dumps(value))


def _outline(pdf: Any) -> Iterator[tuple[str, int, int, float | None]]:
    """The title, level and page of each entry, and how far up that page it points, if it says."""
    for entry in pdf.get_toc():
        action = raw.FPDFBookmark_GetAction(entry)
        target = entry.get_dest()
        if target is None and action and (found := raw.FPDFAction_GetDest(pdf, action)):
            target = pdfium.PdfDest(found, pdf)
        if target is not None and (index := target.get_index()) is not None:
            mode, view = target.get_view()
            height = view[1] if mode == raw.PDFDEST_VIEW_XYZ and view[1:] else None
            top = None if not height or index >= len(pdf) else pdf.get_page_size(index)[1] - height
            yield _title(entry), entry.level + 1, index + 1, top


def _title(entry: Any) -> str:
    buffer = ctypes.create_string_buffer(raw.FPDFBookmark_GetTitle(entry, None, 0))
    raw.FPDFBookmark_GetTitle(entry, buffer, len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").replace("\0", "")[:1_000]


def _page(page: Any, text: Any) -> dict[str, Any]:
    width, height = page.get_size()
    pictures, covered, drawings = 0, 0.0, 0
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = item.get_bounds()
            pictures, covered = pictures + 1, covered + (right - left) * (top - bottom)
        drawings += item.type == raw.FPDF_PAGEOBJ_PATH
    annotations = 0
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        annotations += raw.FPDFAnnot_GetSubtype(annotation) not in _NOT_CONTENT
        raw.FPDFPage_CloseAnnot(annotation)
    return {
        "height": height,
        "lines": list(_lines(page, text)),
        "pictures": pictures,
        "is_pictured": covered > width * height / 2,
        "drawings": drawings,
        "annotations": annotations,
    }


def _lines(page: Any, text: Any) -> Iterator[tuple[str, float, bool, float, float]]:
    """Each line's text, its size and whether it is bold, how far down the page it stands, and its width."""
    handle = text.raw
    codes = (raw.FPDFText_GetUnicode(handle, index) for index in range(text.count_chars()))
    characters = "".join(chr(code) if 0 < code <= sys.maxunicode else "\ufffd" for code in codes)
    frame = (page.raw, 0, 0, *(int(side * _STEPS_A_POINT) % 2**31 for side in page.get_size()), 0)
    for line in _LINE.finditer(characters):
        first, last = line.start(), line.end() - 1
        middle = next(
            index for index in range((first + last) // 2, last + 1) if not characters[index].isspace()
        )
        fonts = [_font(handle, index) for index in (first, middle, last)]
        places = [_place(frame, handle, index) for index in (first, middle, last)]
        # The median, since a line may start or end with a footnote's mark.
        size, top = sorted(size for size, _ in fonts)[1], sorted(top for _, top in places)[1]
        whole = line[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield whole, size, all(bold for _, bold in fonts), top, abs(places[2][0] - places[0][0])


def _font(text: Any, index: int) -> tuple[float, bool]:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(256)
    raw.FPDFText_GetMatrix(text, index, matrix)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
    size = abs(raw.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    return round(size, 1) if math.isfinite(size) else 0.0, bool(_BOLD.search(name.value))


def _place(frame: tuple[Any, ...], text: Any, index: int) -> tuple[float, float]:
    """Returns a character's place from the top left corner of the page as it is shown."""
    x, y, left, top = ctypes.c_double(), ctypes.c_double(), ctypes.c_int(), ctypes.c_int()
    raw.FPDFText_GetCharOrigin(text, index, x, y)
    raw.FPDF_PageToDevice(*frame, x, y, left, top)
    return left.value / _STEPS_A_POINT, top.value / _STEPS_A_POINT


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
