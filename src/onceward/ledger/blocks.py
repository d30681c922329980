"""The stored form of the catalog: runs of consecutive events, turned into columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from onceward.core.conditions import NAME_COLUMNS, leaves
from onceward.core.events import FACT_KIND, Entry
from onceward.core.messages import ORIGINAL
from onceward.core.values import Scalar, digest
from onceward.ledger.arrays import Mask
from onceward.ledger.columns import chunk_without, decode_chunk, encode_chunk

BLOCK_EVENTS = 4_096
FAMILY = "catalog"
OUTLINE = "outline-3"
# A column that no query names. It has each event's own columns and containers, as JSON, so that those of a
# block are still known once some of its events are removed.
SHAPE = "shape"
GONE, ORDINARY, FACT = 0, 1, 2
# What a path of the data has held besides plain values, as bits.
LIST, OBJECT, LIST_IN_LIST = 1, 2, 4


class Outline(NamedTuple):
    """What every read needs of a block. The columns are loaded only when a query names them."""

    at: NDArray[np.int64]
    status: NDArray[np.uint8]  # GONE, ORDINARY or FACT
    corrections: list[list[int]]  # the offset of each, and the seq that it replaces
    columns: list[str]
    containers: dict[str, int]

    def encode(self) -> bytes:
        header = orjson.dumps([len(self.at), self.corrections, self.columns, self.containers])
        return header + b"\n" + self.at.astype("<i8").tobytes() + self.status.tobytes()

    @classmethod
    def decode(cls, stored: bytes) -> "Outline":
        header, _, arrays = stored.partition(b"\n")
        count, *lists = orjson.loads(header)
        at = np.frombuffer(arrays, "<i8", count)
        return cls(at, np.frombuffer(arrays, np.uint8, count, at.nbytes), *lists)


def segment_name(column: str) -> str:
    # A data path can be longer than an index allows.
    return digest(column)[:24]


def segments_of(outline: Outline, chunks: Mapping[str, bytes]) -> dict[str, bytes]:
    return {OUTLINE: outline.encode()} | {segment_name(name): chunk for name, chunk in chunks.items()}


def build_block(entries: Sequence[Entry], first_seq: int, last_seq: int) -> tuple[Outline, dict[str, bytes]]:
    offsets = [entry.seq - first_seq for entry in entries]
    at = np.zeros(last_seq - first_seq + 1, np.int64)
    at[offsets] = [entry.at for entry in entries]
    status = np.full(len(at), GONE, np.uint8)
    status[offsets] = [FACT if entry.kind == FACT_KIND else ORDINARY for entry in entries]
    columns = _cells(entries, offsets)
    chunks = {name: encode_chunk(*cells) for name, cells in columns.items() if cells[0]}
    corrections = [[entry.seq - first_seq, entry.replaces_seq] for entry in entries if entry.replaces_seq]
    return Outline(at, status, corrections, *layout(dict.fromkeys(columns[SHAPE][1]))), chunks


def without(stored: Mapping[str, bytes], first_seq: int, gone: Mask) -> dict[str, bytes]:
    """A block's segments without these events."""
    old = Outline.decode(stored[OUTLINE])
    names = (*old.columns, SHAPE)
    chunks = {name: chunk for name in names if (chunk := chunk_without(stored[segment_name(name)], gone))}
    outline = Outline(
        np.where(gone, 0, old.at),
        np.where(gone, np.uint8(GONE), old.status),
        [correction for correction in old.corrections if not gone[correction[0]]],
        *layout(decode_chunk(chunks[SHAPE])[0] if chunks else ()),
    )
    return segments_of(outline, chunks)


def layout(shapes: Iterable[Any]) -> tuple[list[str], dict[str, int]]:
    """The columns and the containers of events with these shapes."""
    columns: dict[str, None] = {}
    containers: dict[str, int] = {}
    for names, held in map(orjson.loads, shapes):
        columns |= dict.fromkeys(names)
        for path, bits in held:
            containers[path] = containers.get(path, 0) | bits
    named = [name for name in NAME_COLUMNS if name in columns]
    return [*named, *(name for name in columns if name not in named)], containers


def _cells(entries: Sequence[Entry], offsets: list[int]) -> dict[str, tuple[list[int], list[Scalar]]]:
    cells: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for name in NAME_COLUMNS:
        index = Entry._fields.index(name)
        values = [entry[index] for entry in entries]
        held = [offset for offset, value in zip(offsets, values, strict=True) if value is not None]
        cells[name] = held, [value for value in values if value is not None]
    shapes = []
    written: dict[tuple[Any, ...], str] = {}
    for offset, entry in zip(offsets, entries, strict=True):
        paths: list[str] = []
        containers: dict[str, int] = {}
        if entry.tags and (tags := orjson.loads(entry.tags)):
            cells["tags"][0].extend([offset] * len(tags))
            cells["tags"][1].extend(tags)
            paths.append("tags")
        if entry.data:
            data = orjson.loads(entry.data)
            if entry.role:
                data.pop(ORIGINAL, None)  # it is no field to ask about, and may hold whole images
            if "[" in entry.data or "{" in entry.data[1:]:
                _note_containers("data", data, containers)
            for path, value in leaves("data", data):
                column = cells[path]
                column[0].append(offset)
                column[1].append(value)
                paths.append(path)
        lacks = (entry.role is None, entry.actor is None, entry.thread is None, entry.subject is None)
        key = (lacks, *paths, *containers.items())
        shapes.append(written.get(key) or written.setdefault(key, _shape(entry, paths, containers)))
    cells[SHAPE] = offsets, shapes
    return cells


def _shape(entry: Entry, paths: list[str], containers: dict[str, int]) -> str:
    named = [name for name in NAME_COLUMNS if getattr(entry, name) is not None]
    return orjson.dumps([[*named, *dict.fromkeys(paths)], list(containers.items())]).decode()


def _note_containers(path: str, value: Any, containers: dict[str, int]) -> None:
    if type(value) is dict:
        containers[path] = containers.get(path, 0) | OBJECT
        for key, item in value.items():
            _note_containers(f"{path}.{key}", item, containers)
    elif type(value) is list:
        types = set(map(type, value))
        containers[path] = containers.get(path, 0) | LIST | (LIST_IN_LIST if list in types else 0)
        if types & {dict, list}:
            for item in value:
                _note_containers(path, item, containers)
