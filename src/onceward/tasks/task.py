"""A task, and reading a list of them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import check_name, check_text
from onceward.formats.reading import read_records
from onceward.playbook.guards import fingerprint


@dataclass(frozen=True)
class Task:
    """`id` is what `forget` takes. Without one, it is made from the input."""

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


TaskLike = Task | Mapping[str, Any]


def read_tasks(path: str | PathLike[str]) -> list[Task]:
    """From JSON Lines or CSV, with `input` and optionally `target` and `id`. Other fields are ignored."""
    tasks = []
    for record in read_records(path):
        try:
            tasks.append(_from_fields(record.value))
        except InvalidInput as error:
            raise record.error(error) from None
    if not tasks:
        raise InvalidInput(f"{path} holds no tasks")
    return tasks


def as_tasks(given: Iterable[TaskLike]) -> list[Task]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput("tasks must be a list; read_tasks(path) reads one from a file")
    return [item if isinstance(item, Task) else _from_fields(item) for item in given]


def _from_fields(given: Mapping[str, Any]) -> Task:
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
