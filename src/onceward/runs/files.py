"""Reading traces, as people save them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.formats.parsers import Record, as_object, read_json_lines
from onceward.tracing.turn import Turn

PathLike = str | os.PathLike[str]
Trace = PathLike | Iterable[Turn | Mapping[str, Any]]


def read_lines(trace: Trace) -> list[Mapping[str, Any]]:
    """The turns of anyone's trace, as JSON. A file holds JSON Lines, or one JSON list."""
    if isinstance(trace, str | os.PathLike):
        return [record.value for record in _records(trace)]
    lines = [turn.to_dict() if isinstance(turn, Turn) else turn for turn in trace]
    if not all(isinstance(line, Mapping) for line in lines):
        raise InvalidInput("a trace is a file's path, or a list of turns or mappings")
    return lines


def read_turns(trace: Trace) -> list[Turn]:
    """The turns of one of Onceward's own traces."""
    if not isinstance(trace, str | os.PathLike):
        return [turn if isinstance(turn, Turn) else Turn.parse(turn) for turn in trace]
    turns = []
    for record in _records(trace):
        try:
            turns.append(Turn.parse(record.value))
        except InvalidInput as error:
            raise record.error(error) from None
    return turns


def _records(path: PathLike) -> list[Record]:
    records = list(read_json_lines(path))
    if len(records) == 1 and isinstance(records[0].value, list):
        records = [records[0]._replace(value=item) for item in records[0].value]
    if not records:
        raise InvalidInput(f"{path} holds no turns")
    for record in records:
        if _too_deep(as_object(record).value):
            raise record.error(f"this is nested deeper than the limit of {2 * limits.JSON_DEPTH}")
    return records


def _too_deep(value: Any) -> bool:
    # Twice an event's depth, since a turn holds events.
    level = [value]
    for _ in range(2 * limits.JSON_DEPTH):
        inner = (item for held in level for item in (held.values() if isinstance(held, dict) else held))
        if not (level := [item for item in inner if isinstance(item, dict | list)]):
            return False
    return True
