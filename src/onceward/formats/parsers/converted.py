"""A table in a binary format, decoded once into a temporary file of JSON lines that each pass then reads."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from onceward.core.errors import InvalidInput, StorageError
from onceward.core.results import Note
from onceward.formats import limits
from onceward.formats.parsers.sources import Source

XLSX, PARQUET = "xlsx", "parquet"


@dataclass
class Converted(Source):
    """A binary table that has been decoded into a temporary file.

    `whole` names the workbook or dataset that it is from.

    Of a sheet, `width` is the most cells in a row, and `numbers_as_text` has the places of the columns in
    which somebody typed text such as 1.200.
    """

    format: str = ""
    notes: tuple[Note, ...] = ()
    width: int = 0
    whole: str = ""
    numbers_as_text: frozenset[int] = frozenset()


def converted(
    original: Source, name: str, format: str, lines: Iterable[bytes], cleanup: ExitStack
) -> Converted:
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="onceward-")), "rows")
    size = 0
    try:
        with path.open("wb") as file:
            for line in lines:
                size += file.write(line + b"\n")
                check_decoded_size(original, size)
    except OSError as error:
        raise StorageError(f"a temporary file could not be written: {error}") from error
    return Converted(name, size, lambda: path.open("rb"), format=format, whole=original.name)


def check_decoded_size(original: Source, size: int) -> None:
    if size > max(limits.DECODED_ALWAYS_ALLOWED_BYTES, limits.DECODED_RATIO * original.size):
        raise InvalidInput(
            f"{original.name} decodes to more than {limits.DECODED_RATIO:,} times its size, "
            "which is the limit; if you trust it, save it as CSV"
        )
