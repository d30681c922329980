"""A task, and reading a list of them."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, TypeVar

from onceward.core.errors import InvalidInput
from onceward.core.values import check_name, check_text
from onceward.formats.parsers import read_records
from onceward.playbook.text_checks import fingerprint


@dataclass(frozen=True)
class Task:
    """One task: its `input`, and the `target` that is its right answer, which no prompt ever holds.

    `id` is what `forget` takes. Without one, it is made from the input.
    """

    input: str
    target: str | None = None
    id: str = ""

    def __post_init__(self) -> None:
        if not check_text(self.input, "a task's input").strip():
            raise InvalidInput("a task's input is empty")
        if self.target is not None:
            check_text(self.target, "a task's target")
        object.__setattr__(self, "id", check_name(self.id or f"task-{self.fingerprint[:12]}", "a task's id"))

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.input)


# A JSON Lines or CSV file, or its rows.
Source = str | PathLike[str] | Iterable[Mapping[str, Any]]
TaskSource = Source | Iterable[Task]
_Item = TypeVar("_Item")


def read_each(source: TaskSource, parse: Callable[[Any], _Item], what: str) -> list[_Item]:
    """Every row, parsed. The error for a bad row of a file names its line."""
    if not isinstance(source, str | PathLike):
        if isinstance(source, bytes | Mapping) or not isinstance(source, Iterable):
            raise InvalidInput(f"{what} must be a list or a file's path, not {type(source).__name__}")
        return list(map(parse, source))
    items = []
    for record in read_records(source):
        try:
            items.append(parse(record.value))
        except InvalidInput as error:
            raise record.error(error) from None
    if not items:
        raise InvalidInput(f"{source} holds no {what}")
    return items


def read_tasks(source: TaskSource) -> list[Task]:
    """Each has `input`, and optionally `target` and `id`. Other fields are ignored."""
    return read_each(source, _as_task, "tasks")


def _as_task(given: Task | Mapping[str, Any]) -> Task:
    if isinstance(given, Task):
        return given
    if not isinstance(given, Mapping):
        raise InvalidInput(f"a task is a Task or a mapping with `input`, not {type(given).__name__}")
    fields = {str(key).strip().casefold(): value for key, value in given.items()}
    if "input" not in fields:
        raise InvalidInput(f"a task needs `input`; this one has {', '.join(map(repr, given)) or 'nothing'}")
    text, target, task_id = (as_text(fields.get(key), key) for key in ("input", "target", "id"))
    return Task(text or "", target, task_id or "")


def as_text(value: object, what: str) -> str | None:
    """A field that a file may give as a number. None if it is blank."""
    if isinstance(value, int | float):
        return json.dumps(value)
    if value is None or isinstance(value, str):
        return value if value and value.strip() else None
    raise InvalidInput(f"`{what}` must be text or a number, not a {type(value).__name__}")
