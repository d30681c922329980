"""Writes a memory out."""

import os
import tempfile
from pathlib import Path
from typing import IO

from onceward.core.errors import InvalidInput
from onceward.formats.archive import write_archive
from onceward.formats.native import write_csv, write_json_lines
from onceward.formats.parsers.sources import PathLike
from onceward.internal import ledger_of
from onceward.memory import Memory

_FORMATS = ("native", "csv", "archive")


def export_file(memory: Memory, target: PathLike | IO[bytes], *, format: str = "native") -> int:
    """Writes a memory out, and returns the number of events written.

    Args:
        memory: The memory.
        target: A binary stream, or a path, which is replaced only once the new file is whole.
        format: "native" JSON Lines, "csv", or a complete "archive".

    Raises:
        InvalidInput: The format is unknown, or the path cannot be written.

    Examples:
        >>> export_file(memory, "shop.csv", format="csv")
        4
    """
    if format not in _FORMATS:
        raise InvalidInput(f"unknown format {format!r}; an export is one of {', '.join(_FORMATS)}")
    if not isinstance(target, str | os.PathLike):
        return _write(memory, target, format)
    path = Path(target).resolve()
    if not path.parent.is_dir() or path.is_dir():
        raise InvalidInput(f"cannot write {target}: it is a folder, or its folder does not exist")
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return _write(memory, device, format)
    _refuse_a_database(path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".onceward-") as folder:
        draft = Path(folder, "export")
        draft.touch(mode=0o600)
        with draft.open("wb") as out:
            count = _write(memory, out, format)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(path)
    return count


def _refuse_a_database(path: Path) -> None:
    # By its name and not its bytes: closing a file drops the locks that SQLite holds on it in this process.
    if path.exists() and (path.suffix in (".db", ".sqlite") or Path(f"{path}-wal").exists()):
        raise InvalidInput(f"{path} looks like a store, which an export must not replace")


def _write(memory: Memory, out: IO[bytes], format: str) -> int:
    if format == "archive":
        return write_archive(ledger_of(memory), out)
    return (write_csv if format == "csv" else write_json_lines)(memory.export(), out)
