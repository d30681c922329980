"""Stores what a transcript has gained since it was last read.

Ids alone keep a turn from being stored twice, or after it was forgotten. The saved position only spares
reading the file again, so it is safe to lose, and two processes may read the same lines.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import BinaryIO

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import digest
from onceward.formats import limits
from onceward.formats.batch_writer import Tally, store_batch
from onceward.formats.items import Item, Remarks
from onceward.formats.transcripts.claude_code import ClaudeCode
from onceward.formats.transcripts.codex import Codex, is_codex
from onceward.formats.transcripts.lines import record_in
from onceward.formats.transcripts.reader import Session, fields_of
from onceward.internal import ledger_of
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import Records
from onceward.ledger.transaction import Transaction
from onceward.memory import Memory

_POSITIONS = "transcripts"
_BYTES_A_WRITE = 2**19
_CHECKED_BYTES = 4_096
_LINES_TO_KNOW_BY = 5
_LOSSES = ("damaged", "unknown-type")


@dataclass
class _Position:
    """How far a transcript has been read.

    `checksum` is of the bytes before `offset`. They differ if the file was cut or written anew.
    """

    offset: int = 0
    line: int = 0
    checksum: str = ""
    session: Session = field(default_factory=Session)


def store_new_turns(memory: Memory, path: Path, has_time: Callable[[], bool]) -> list[Note]:
    """Stores them a part at a time, while there is time. The notes say what could not be stored."""
    ledger, key = ledger_of(memory), digest(str(path))
    with ledger.read() as tx:
        saved = Records(tx, _POSITIONS).get(key)
    position = _Position(**saved | {"session": Session(**saved["session"])}) if saved else _Position()
    tally, faults, notes = Tally(path.name, Remarks()), list[str](), list[Note]()
    with path.open("rb") as file:
        if position.checksum != _checksum(file, position.offset):
            position = _Position()
        while True:
            start = position.offset
            items = list(_read_part(file, position, tally, faults))
            if position.offset == start:
                break
            is_last = position.offset - start < _BYTES_A_WRITE
            position.checksum = _checksum(file, position.offset)
            with ledger.write() as tx:
                _store(ledger, _not_erased(tx, items), tally, faults)
                Records(tx, _POSITIONS).put(key, asdict(position))
            if is_last:
                break
            if not has_time():
                notes.append(Note("behind", f"{path.name} is stored up to line {position.line:,} so far"))
                break
    faults += (f"{path.name}: {each}" for each in tally.remarks.skipped() if each.cause in _LOSSES)
    if position.line >= _LINES_TO_KNOW_BY and position.session.thread is None:
        notes.append(Note("unrecognised", f"{path.name} is not a transcript of Claude Code or Codex"))
    if faults:
        notes.append(Note("not-stored", f"some lines were not stored, such as {faults[0]}"))
    return notes


def _read_part(file: BinaryIO, position: _Position, tally: Tally, faults: list[str]) -> Iterator[Item]:
    """Moves the position over whole lines. One that cannot be read must not hold up those after it."""
    end = position.offset + _BYTES_A_WRITE
    file.seek(position.offset)
    while position.offset < end and (line := file.readline(limits.RECORD_CHARACTERS + 1)):
        number, text = position.line + 1, line.decode("utf-8-sig", "replace")
        try:
            record = record_in(text, tally.file, number, tally.remarks)
            if record is None and not line.endswith(b"\n") and len(line) <= limits.RECORD_CHARACTERS:
                return  # it is still being written
            if record:
                reader = Codex if is_codex(record.value) else ClaudeCode
                yield from reader(position.session, tally.remarks).read(fields_of(record))
        except InvalidInput as error:
            faults.append(str(error))
        position.offset += len(line)
        position.line += line.endswith(b"\n")


def _store(ledger: Ledger, items: list[Item], tally: Tally, faults: list[str]) -> None:
    try:
        store_batch(ledger, items, tally)
    except InvalidInput as error:
        if len(items) == 1:
            faults.append(str(error))
        else:
            for item in items:
                _store(ledger, [item], tally, faults)


def _checksum(file: BinaryIO, offset: int) -> str:
    file.seek(start := max(0, offset - _CHECKED_BYTES))
    return hashlib.sha256(file.read(offset - start)).hexdigest()[:16] if offset else ""


def _not_erased(tx: Transaction, items: list[Item]) -> list[Item]:
    """Drops the turns of a memory that was erased.

    Erasing takes tombstones too, so their time is kept outside it.
    """
    name = digest(tx.name)
    row = tx.row("SELECT memory_key, newest_at, erased_until FROM ow_followed WHERE name_hash = ?", name)
    key, newest_at, erased_until = row or (tx.memory, 0, 0)
    if key != tx.memory:
        erased_until = newest_at
    times = [to_micros(item.event.get("at", tx.now)) for item in items]
    # A turn with a wrong date in the future must not shut out those that follow an erasure.
    newest_at = max(newest_at, min(max(times, default=0), to_micros(tx.now)))
    tx.execute("DELETE FROM ow_followed WHERE name_hash = ?", name)
    tx.execute("INSERT INTO ow_followed VALUES (?, ?, ?, ?)", name, tx.memory, newest_at, erased_until)
    return [item for item, at in zip(items, times, strict=True) if at > erased_until]
