"""Chooses the columns that hold an event's time and text, and checks those that the user named."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import dump_json, nearest
from onceward.formats.items import Options
from onceward.formats.logs.spellings import CERTAIN, NO_YEAR, Spelt, is_clock
from onceward.formats.logs.times import spelling_of, unreadable
from onceward.formats.reading.text import Record

Columns = tuple[str, ...]

# A name made only of these words is that of the event's own time, unlike `due_date` or `updated_at`.
_TIME_WORDS = {
    "at",
    "t",
    "ts",
    "dt",
    "time",
    "timestamp",
    "date",
    "datetime",
    "epoch",
    "when",
    "asctime",
    "day",
}
_TIME_WORDS |= {"datum", "zeit", "uhrzeit", "zeitstempel", "fecha", "hora", "heure", "时间", "日期", "日時"}
_PLAIN_WORDS = {
    "utc",
    "gmt",
    "unix",
    "local",
    "iso",
    "event",
    "log",
    "stamp",
    "created",
    "occurred",
    "logged",
}
_PLAIN_WORDS |= {"s", "ms", "ns", "us", "sec", "seconds", "millis", "nano", "realtime", "generated", "and"}
_LABEL_KEYS = ("kind", "role", "actor", "thread", "subject", "tags")
_ZONE_NAMES = {"timezone", "time zone", "tz", "utc offset"}
_CALENDAR_WORDS = ("year", "month", "date", "day")
# From the likeliest to the least.
_TEXT_NAMES = (
    *("text", "message", "msg", "content", "body", "log", "line", "description", "summary", "note", "notes"),
    *("comment", "comments", "details", "detail", "remarks", "title", "event", "m", "mt"),
)


def choose_mapping(sample: Sequence[Record], columns: Columns, options: Options) -> dict[str, Columns]:
    """For each key of an event, the columns that give it."""
    mapping = {key: _named(given, columns, sample[0].file) for key, given in options.mapping.items()}
    free = [column for column in columns if not any(column in used for used in mapping.values())]
    if "at" not in mapping:
        mapping["at"] = _time_columns(sample, free, options)
    if "text" not in mapping:
        mapping["text"] = _text_column(sample, [column for column in free if column not in mapping["at"]])
    if (mapping["at"], mapping["text"]) == (("at",), ("text",)):
        # The file was written with an event's keys in mind.
        mapping = {key: (key,) for key in _LABEL_KEYS if key in free} | mapping
    return {key: mapping[key] for key in dict.fromkeys(("at", "text", *mapping)) if mapping[key]}


def columns_in(value: Mapping[str, Any], prefix: str = "", depth: int = 3) -> Iterator[str]:
    """The keys of a JSON object, and those within it as dotted paths."""
    for key, item in value.items():
        yield prefix + key
        if isinstance(item, dict) and depth:
            yield from columns_in(item, f"{prefix}{key}.", depth - 1)


def cell(row: Mapping[str, Any], column: str) -> Any:
    if column in row:
        return row[column]
    for key, item in row.items():
        if isinstance(item, dict) and column.startswith(f"{key}."):
            return cell(item, column[len(key) + 1 :])
    return None


def joined(row: Mapping[str, Any], columns: Columns) -> str:
    values = [cell(row, column) for column in columns]
    return " ".join(
        v if isinstance(v, str) else dump_json(v, columns[0]) for v in values if v not in (None, "")
    )


def time_text(row: Mapping[str, Any], columns: Columns) -> str:
    text = joined(row, columns).strip()
    # A spreadsheet may write a date as its midnight, though the time of day has a column of its own.
    return re.sub(r"[ T]00?:00(:00)?(?= \d\d?:)", "", text) if columns[1:] else text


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


def _words(column: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column[:200]).lower())


def _time_rank(column: str) -> int:
    """2 for a name that says it is the event's time, 1 for that of some time, else 0."""
    words = set(_words(column))
    if words and words <= _TIME_WORDS | _PLAIN_WORDS and words & (_TIME_WORDS | {"created", "utc", "unix"}):
        return 2
    return int(bool(words & _TIME_WORDS) or column.lower().endswith(("time", "date", "timestamp")))


def _time_columns(sample: Sequence[Record], columns: list[str], options: Options) -> Columns:
    merits = {
        candidate: merit
        for candidate in _time_candidates(sample, columns, options)
        if (merit := _merit(sample, candidate, options))
    }
    best = max(merits, key=merits.__getitem__, default=())
    # Passing over a column named as the time, for a lesser one or for none, would misdate every event.
    if not best or merits[best][0] < 2:
        for column, record in product((c for c in columns if _time_rank(c) == 2), sample):
            text = time_text(record.value, (column,))
            if re.search(r"\d", text) and not (best and re.fullmatch(r"[\d.]{1,4}|\d{1,3}\.\d+", text)):
                raise record.error(
                    f"{unreadable(column, text, options)}. --map at=COLUMN names another column, "
                    "and --map at= imports without times"
                )
    return best


def _time_candidates(sample: Sequence[Record], columns: list[str], options: Options) -> Iterator[Columns]:
    """Single columns, and those that spell a date and a time of day between them."""
    filled = {column: texts for column in columns if (texts := _texts(sample[:20], column))}
    by_name = {" ".join(_words(column)): column for column in reversed(filled)}
    named = [column for column in filled if _time_rank(column)][:8]
    clocks = [column for column in filled if _mostly([is_clock(text) for text in filled[column]])]
    clocks = [column for column in clocks if column in named or ":" in filled[column][0]][:8]
    dates: list[Columns] = [(column,) for column in filled]
    calendar = tuple(by_name[word] for word in _CALENDAR_WORDS if word in by_name)
    if calendar[1:]:
        dates.append(calendar)
    zones = [(by_name[name],) for name in sorted(_ZONE_NAMES & by_name.keys())]
    for date in dates:
        may_pair = date[1:] or date[0] in named or spelling_of(filled[date[0]][0], options)
        for clock in [(), *((clock,) for clock in clocks if may_pair and clock not in date)]:
            yield from (date + clock + zone for zone in [(), *zones])


def _texts(sample: Sequence[Record], column: str) -> list[str]:
    values = (cell(record.value, column) for record in sample)
    return [str(value)[:200] for value in values if value != "" and type(value) in (str, int, float)]


def _mostly(tests: Sequence[object]) -> bool:
    return 2 * sum(map(bool, tests)) >= len(tests) > 0


def _merit(sample: Sequence[Record], columns: Columns, options: Options) -> tuple[int, ...] | None:
    """Higher for the better choice, and None for columns that do not hold times."""
    rank = max(map(_time_rank, columns))
    if any(isinstance(cell(sample[0].value, column), dict | list) for column in columns):
        return None
    texts = [text for record in sample if (text := time_text(record.value, columns))]
    spellings: list[Spelt | None] = [spelling_of(text, options) for text in texts]
    if not _mostly(spellings):
        return None
    text, spelt = next((text, spelt) for text, spelt in zip(texts, spellings, strict=True) if spelt)
    # Without a name to go by, an order number or a version must not pass for a time.
    if (
        not rank
        and not options.time_format
        and not re.search(r"\d:\d\d|\d{4}[-/.]\d\d?[-/.]|[-/. ]\d{4}$", text)
    ):
        return None
    moment = next(iter(spelt.readings.values()))
    is_complete = len(texts) == len(sample)
    if rank < 2 and 2 * len(texts) < len(sample):
        return None
    has_year, is_instant = moment.year != NO_YEAR, moment.tzinfo is not None
    return rank, is_complete, has_year, spelt.has_clock, is_instant, CERTAIN in spelt.readings


def _text_column(sample: Sequence[Record], columns: list[str]) -> Columns:
    merits = {}
    for column in columns:
        values = [
            value for record in sample if isinstance(value := cell(record.value, column), str) and value
        ]
        if not any(re.search(r"[^\W\d]", value) for value in values):
            continue
        words = _words(column)
        spaces = sum(value.count(" ") for value in values) / len(sample)
        if words and words[-1] in _TEXT_NAMES and (len(words) == 1 or spaces >= 1):
            merits[column] = (2 if len(words) == 1 else 1, -_TEXT_NAMES.index(words[-1]), spaces)
        elif spaces >= 1 and not _time_rank(column):
            merits[column] = (0, 0, spaces)
    return (max(merits, key=merits.__getitem__),) if merits else ()
