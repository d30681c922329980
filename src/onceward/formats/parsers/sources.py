"""Where bytes come from: files, pipes, folders, zips and gzip. Each can be read more than once."""

import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from onceward.core.errors import InvalidInput, NotFound
from onceward.formats import limits

PathLike = str | os.PathLike[str]
STANDARD_INPUT = "-"
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
# An account's export from OpenAI or Anthropic holds its chats in zips of their own.
_ZIPPED_CHATS = re.compile(r"conversations[-_].*\.zip")
_SPREADSHEET_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}


@dataclass
class Source:
    """One file. `position` is how much of its `size` the latest reader has taken."""

    name: str
    size: int
    _open: Callable[[], IO[bytes]]
    position: int = 0

    @property
    def path(self) -> PurePosixPath:
        """Its name for telling what it holds: in lower case, and without `.gz`."""
        return PurePosixPath(self.name.replace("\\", "/").lower().removesuffix(".gz"))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._open() as stored:
            counted = io.BufferedReader(_Guarded(stored, self.name, self._reached), 2**16)
            if counted.peek(2)[:2] == _GZIP:
                unpacked = _Guarded(gzip.GzipFile(fileobj=counted), self.name, self._check_expansion)
                yield io.BufferedReader(unpacked, 2**16)
            else:
                yield counted

    def _reached(self, position: int) -> None:
        self.position = position

    def _check_expansion(self, unpacked: int) -> None:
        check_expansion(self.name, self.position, unpacked)


class _Guarded(io.RawIOBase):
    """Tells `watch` how much was read, and names the file when unpacking it fails."""

    def __init__(self, stream: Any, name: str, watch: Callable[[int], None]) -> None:
        self._stream, self._name, self._watch, self._count = stream, name, watch, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _unpacking(self._name):
            count: int = self._stream.readinto(buffer)
        self._count += count
        self._watch(self._count)
        return count


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInput(f"{name} is damaged or cut off, and cannot be unpacked: {error}") from error


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(limits.EXPANSION_ALWAYS_ALLOWED_BYTES, limits.EXPANSION_RATIO * packed):
        raise InvalidInput(
            f"{name} unpacks to more than {limits.EXPANSION_RATIO} times its size, which is the limit; "
            "if you trust it, unpack it first"
        )


def file_source(path: PathLike, cleanup: ExitStack) -> Source:
    """A file, or `-`. What can be read only once is copied to a temporary file that `cleanup` removes."""
    name = os.fspath(path)
    file = Path(name)
    if name == STANDARD_INPUT:
        name, file = "standard input", _copy_of(sys.stdin.buffer, cleanup)
    elif not file.exists():
        raise NotFound(f"{name}: no such file")
    elif file.is_dir():
        raise InvalidInput(f"{name} is a folder, not a file")
    elif not file.is_file():
        with _open_file(file) as pipe:
            file = _copy_of(pipe, cleanup)
    return Source(name, file.stat().st_size, partial(_open_file, file))


def _open_file(file: Path) -> IO[bytes]:
    try:
        return file.open("rb")
    except OSError as error:
        raise InvalidInput(f"{file}: {error.strerror}") from error


def _copy_of(stream: IO[bytes], cleanup: ExitStack) -> Path:
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="onceward-")), "input")
    with copy.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return copy


def seekable_copy(source: Source, cleanup: ExitStack) -> Path:
    with source.open() as stream:
        return _copy_of(stream, cleanup)


def is_workbook(source: Source) -> bool:
    """Tells an xlsx file from any other zip."""
    with source._open() as stream:
        if stream.read(4) not in _ZIP:
            return False
        if source.path.suffix in (".xlsx", ".xlsm"):
            return True
        with suppress(zipfile.BadZipFile):  # the reader of zips will say so
            return "xl/workbook.xml" in zipfile.ZipFile(stream).namelist()
    return False


def contents(path: PathLike, cleanup: ExitStack) -> Source | list[Source]:
    """The file at `path`, or the files within it if it is a folder or a zip."""
    if os.fspath(path) != STANDARD_INPUT and Path(path).is_dir():
        return _in_folder(Path(path), cleanup)
    source = file_source(path, cleanup)
    with source._open() as stream:
        is_zip = stream.read(4) in _ZIP
    return (
        _in_zip(source, cleanup) if is_zip and not (is_word_file(source) or is_workbook(source)) else source
    )


def is_word_file(source: Source) -> bool:
    """Tells a Word file from any other zip."""
    if source.path.suffix:
        return source.path.suffix in (".docx", ".docm", ".doc")
    with source._open() as stream, suppress(zipfile.BadZipFile):
        return "word/document.xml" in zipfile.ZipFile(stream).namelist()
    return False


def _in_folder(folder: Path, cleanup: ExitStack) -> list[Source]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"{error.filename}: {error.strerror}") from error

    found: list[Source] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _hidden(name)]
        for file in (Path(parent, name) for name in names if not _hidden(name)):
            if file.is_file():
                source = file_source(file, cleanup)
                found += _in_zip(source, cleanup) if file.suffix.lower() == ".zip" else [source]
                _check_count(str(folder), len(found))
    return sorted(found, key=_natural_order)


def _in_zip(source: Source, cleanup: ExitStack, outer: Source | None = None) -> list[Source]:
    with _unpacking(source.name):
        stream: AbstractContextManager[IO[bytes]] = source._open()
        archive = cleanup.enter_context(zipfile.ZipFile(cleanup.enter_context(stream)))
    members = archive.infolist()
    _check_count(source.name, len(members))
    # zipfile never gives more than the size that a member declares, so this bounds overlapping members too.
    check_expansion(source.name, (outer or source).size, sum(member.file_size for member in members))
    if _SPREADSHEET_PARTS.intersection(archive.namelist()):
        raise InvalidInput(f"{source.name} is a spreadsheet or other office file; save it as CSV")
    found = [
        Source(
            f"{source.name}/{member.filename}",
            member.file_size,
            partial(_open_member, source, archive, member),
        )
        for member in members
        if not member.filename.endswith("/") and not any(map(_hidden, member.filename.split("/")))
    ]
    for inner in [file for file in found if not outer and _ZIPPED_CHATS.fullmatch(file.path.name)]:
        with inner.open() as stream:  # a zip is read by seeking, which is slow within another
            copy = Source(inner.name, inner.size, partial(_open_file, _copy_of(stream, cleanup)))
        found.remove(inner)
        found += _in_zip(copy, cleanup, outer=source)
        _check_count(source.name, len(found))
    return sorted(found, key=_natural_order)


def _open_member(source: Source, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise InvalidInput(f"{source.name} is encrypted; unpack it first")
    # zipfile unpacks a block of the other methods whole, however large it grows.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InvalidInput(f"{source.name} is packed by another method than deflate; unpack it first")
    with _unpacking(source.name):
        return archive.open(member)


def _hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name == "__MACOSX"


def _check_count(name: str, count: int) -> None:
    if count > limits.FILES:
        raise InvalidInput(f"{name} holds more than {limits.FILES:,} files, which is the limit")


def _natural_order(source: Source) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), source.name)
