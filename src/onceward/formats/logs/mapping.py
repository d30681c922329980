"""Chooses the columns that hold an event's time and text, and checks those that the user named."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.values import nearest
from onceward.formats.items import Options, Reading
from onceward.formats.logs.columns import Columns, cell, words_of
from onceward.formats.logs.time_choice import time_columns, time_rank
from onceward.formats.parsers.text import Record

_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 2**22
# Chinese and Japanese have no spaces, and about two characters a word.
_WORD_BREAK = re.compile(" +|[\u3040-\u9fff]{3}")
_LABEL_KEYS = ("kind", "role", "actor", "thread", "subject", "tags")
# From the likeliest to the least.
_TEXT_NAMES = (
    "text",
    "message",
    "msg",
    "content",
    "body",
    "log",
    "description",
    "summary",
    "note",
    "notes",
    "comment",
    "comments",
    "details",
    "detail",
)
# These name a label as often as a text, and a label is of more use in `data`, where it can be counted.
_DOUBTFUL_NAMES = ("line", "title", "event", "remarks", "m", "mt")


def sample_of(rows: Iterable[Record]) -> list[Record]:
    """The first rows, and fewer if they are long."""
    sample, size = [], 0
    for record in islice(rows, _SAMPLE_ROWS):
        sample.append(record)
        if (size := size + len(str(record.value))) > _SAMPLE_CHARACTERS:
            break
    return sample


def choose_mapping(
    sample: Sequence[Record], columns: Columns, options: Options, runs: Sequence[Columns] = ()
) -> dict[str, Columns]:
    """Chooses the columns that give each key of an event. The first column of a run stands for all of it."""
    mapping = {key: _named(given, columns, sample[0].file) for key, given in options.mapping.items()}
    run_of = {run[0]: run for run in runs}
    for key in mapping.keys() & {"text", "tags"}:
        mapping[key] = tuple(dict.fromkeys(c for name in mapping[key] for c in run_of.get(name, (name,))))
    free = [column for column in columns if not any(column in used for used in mapping.values())]
    if "at" not in mapping:
        mapping["at"] = time_columns(sample, free, options)
    if "text" not in mapping:
        taken = {*mapping["at"], *chain.from_iterable(runs)}
        mapping["text"] = _text_column(sample, [column for column in free if column not in taken])
    if (mapping["at"], mapping["text"]) == (("at",), ("text",)):
        # The file was written with an event's keys in mind.
        mapping = {key: (key,) for key in _LABEL_KEYS if key in free} | mapping
    return {key: mapping[key] for key in dict.fromkeys(("at", "text", *mapping)) if mapping[key]}


def _named(given: str, columns: Columns, file: str) -> Columns:
    by_folded = {column.casefold(): column for column in columns}
    found = []
    for name in [given] if given in columns else filter(None, map(str.strip, given.split("+"))):
        if name not in columns and name.casefold() not in by_folded:
            guess = nearest(name, columns, cutoff=0.6)
            hint = f"did you mean {guess!r}?" if guess else f"its columns are {', '.join(columns[:40])}"
            raise InvalidInput(f"{file} has no column {name!r}; {hint}")
        found.append(name if name in columns else by_folded[name.casefold()])
    return tuple(found)


def _text_column(sample: Sequence[Record], columns: list[str]) -> Columns:
    """Chooses the text's column by its name, or else the one that reads most like sentences."""
    merits = {}
    for column in columns:
        values = [value for record in sample if isinstance(value := cell(record.value, column), str)]
        if not any(re.search(r"[^\W\d]", value) for value in values):
            continue
        *qualifiers, name = words_of(column) or [""]
        spaces = sum(len(_WORD_BREAK.findall(value[:1_000])) for value in values) / len(sample)
        if name in _TEXT_NAMES and not qualifiers:
            merits[column] = (2, -_TEXT_NAMES.index(name), spaces)
        elif name in _TEXT_NAMES + _DOUBTFUL_NAMES and spaces >= 1:
            merits[column] = (1, 0, spaces)
        elif spaces >= 2 and not time_rank(column) and name not in ("agent", "useragent"):
            merits[column] = (0, 0, spaces)
    return (max(merits, key=merits.__getitem__),) if merits else ()


def caveats_for(mapping: Mapping[str, Columns], columns: Columns, reading: Reading) -> Iterator[Note]:
    """What the user may want to map otherwise."""
    name, given, at = reading.file.name, reading.options.mapping, mapping.get("at", ())
    if "text" not in mapping and "text" not in given:
        yield Note(
            "no-text", f"{name}: no column reads as text, so all is in data; --map text=COLUMN names one"
        )
    if not at and "at" not in given:
        for column in (column for column in columns if time_rank(column) == 2):
            yield Note(
                "time-unused",
                f"{name}: {column} does not give each row a whole date, and is in data; "
                "--time-format gives a pattern by which to read it",
            )
    if len(at) == 1 and words_of(at[0]) == ["date"] and "at" not in given:
        for column in (column for column in columns if words_of(column) == ["time"]):
            yield Note(
                "time-unused", f"{name}: {column} does not read as a time of day on {at[0]}, and is in data"
            )
