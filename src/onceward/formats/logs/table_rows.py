"""Turns a table's rows into events: one pass to learn what its columns hold, and one to read them.

Both passes work on a block's columns, not on its rows, so that most of the work is done in C.
"""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from onceward.core.results import Note
from onceward.formats.items import Item, ItemBlock, Reading, is_storable, repaired
from onceward.formats.logs.cells import CellColumn, settle_columns
from onceward.formats.logs.columns import Columns, joined_cells, tags_in, time_texts
from onceward.formats.logs.mapping import caveats_for, choose_mapping, sample_of
from onceward.formats.logs.margins import Margins, check_header
from onceward.formats.logs.time_choice import lack_of_date, may_be_attribute
from onceward.formats.logs.times import TimeColumn
from onceward.formats.parsers.tables import Block, Grid
from onceward.formats.parsers.text import Record


def read_table(reading: Reading, table: Grid) -> Iterator[Item | ItemBlock]:
    return _TableReader(reading, table).items()


class _TableReader:
    def __init__(self, reading: Reading, table: Grid) -> None:
        self._reading = reading
        self._table = table
        sample = sample_of(table.rows())
        if reading.options.header is None:
            check_header(table, sample)
        self._margins = Margins(table, sample)
        sample = [record for record in sample if not self._margins.may_hold(record)] or sample
        self._mapping = self._choose_mapping(sample) if sample else {}
        self._at: Columns = self._mapping.get("at", ())
        self._times = TimeColumn("+".join(self._at), reading.options)
        mapped = {column for used in self._mapping.values() for column in used}
        # The columns behind each field of `data`. Several give a list.
        self._fields: dict[str, Columns] = {name: (name,) for name in table.columns if name not in mapped}
        for run in (run for run in table.runs() if mapped.isdisjoint(run)):
            self._fields = {name: self._fields[name] for name in self._fields if name not in run[1:]}
            self._fields[run[0]] = run
        self._cells = {name: CellColumn(name) for name in self._fields}
        if sample:
            reading.notes += [*caveats_for(self._mapping, table.columns, reading), *self._renamings()]

    def _choose_mapping(self, sample: list[Record]) -> dict[str, Columns]:
        options, table = self._reading.options, self._table
        mapping = choose_mapping(sample, table.columns, options, table.runs())
        at = mapping.get("at", ())
        if not may_be_attribute(sample, at, options):
            return mapping
        blocks = self._margins.body(at, lambda cause, line: None)
        cells = chain.from_iterable(zip(block.lines, block.cells[at[0]], strict=True) for block in blocks)
        if note := lack_of_date(table.name, at[0], cells):
            self._reading.notes.append(note)
            del mapping["at"]
        return mapping

    def _renamings(self) -> Iterator[Note]:
        names = dict(zip(self._table.columns, self._table.header, strict=True))
        for field, columns in self._fields.items():
            where = f"{self._table.name}: "
            if columns[1:]:
                yield Note("repeated-column", f"{where}the {len(columns)} columns named {field} are one list")
            elif names[field] and field != " ".join(names[field].split()):
                yield Note(
                    "repeated-column", f"{where}a second column is named {names[field]}, and is {field}"
                )

    def items(self) -> Iterator[Item | ItemBlock]:
        self._learn()
        remarks = self._reading.remarks
        self._reading.start_last_pass()
        for block in self._margins.body(self._at, remarks.skip):
            if not self._at:
                remarks.note("undated", block.lines[0], len(block.lines))
            yield from self._items_in(block)

    def _learn(self) -> None:
        reading = self._reading
        for block in self._margins.body(self._at, reading.remarks.skip):
            if self._at:
                self._times.observe_all(block, time_texts(block.cells, self._at))
            for field, columns in self._fields.items():
                for column in columns:
                    self._cells[field].observe(block, column)
        reading.mapping = {key: "+".join(columns) for key, columns in self._mapping.items()}
        reading.times = self._times.settle()
        settle_columns(self._cells.values(), self._table, reading.options.decimal)
        reading.numbers = tuple(name for name, column in self._cells.items() if column.mark)
        reading.notes += [note for column in self._cells.values() for note in column.notes(self._table.name)]

    def _items_in(self, block: Block) -> Iterator[Item | ItemBlock]:
        remarks, own_id = self._reading.remarks, "id" in self._mapping
        columns = {key: self._values(block, key, used) for key, used in self._mapping.items()}
        columns["data"] = self._data(block)
        texts = columns.get("text") or repeat("")
        have_content = all(columns["data"]) or all(map(any, zip(columns["data"], texts, strict=False)))
        are_whole = have_content and all(columns.get("id", ()))
        if are_whole and all(map(is_storable, map("".join, [*block.cells.values(), block.cells]))):
            ids = self._reading.ids.of_rows(block.cells) if not own_id else columns["id"]
            yield ItemBlock(block.lines, columns | {"id": ids}, own_id)
            return
        for index, (line, event, *_) in enumerate(ItemBlock(block.lines, columns, own_id).items()):
            if event.keys() <= {"at"}:
                remarks.skip("empty", line)
                continue
            if "id" not in event:
                row = block.record(index).value
                event["id"] = self._reading.ids.of({name: cell for name, cell in row.items() if cell})
            yield Item(line, repaired(event, line, remarks), own_id)

    def _values(self, block: Block, key: str, columns: Columns) -> list[Any]:
        if key == "at":
            return self._times.read_all(block, time_texts(block.cells, columns), self._reading.remarks)
        if key == "tags":
            return list(map(tags_in, zip(*map(block.cells.__getitem__, columns), strict=True)))
        cells = joined_cells(block.cells, columns)
        return cells if all(cells) else [cell or None for cell in cells]

    def _data(self, block: Block) -> list[dict[str, Any]]:
        if not self._fields:
            return [{} for _ in block.lines]
        fields = {field: self._field(block, field, columns) for field, columns in self._fields.items()}
        rows = list(map(dict, map(zip, repeat(tuple(fields)), zip(*fields.values(), strict=True))))
        for field, values in fields.items():
            if self._may_lack(block, field) and None in values:
                for row, value in zip(rows, values, strict=True):
                    if value is None:
                        del row[field]
        return rows

    def _may_lack(self, block: Block, field: str) -> bool:
        return self._cells[field].has_missing or not all(block.cells[field])

    def _field(self, block: Block, field: str, columns: Columns) -> list[Any]:
        read = [self._cells[field].read(block.cells[column]) for column in columns]
        if not columns[1:]:
            return read[0]
        return [[value for value in row if value is not None] or None for row in zip(*read, strict=True)]
