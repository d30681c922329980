"""What all results share: notes, and one conversion to JSON."""

import dataclasses
import enum
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from onceward.core.causes import Cause
from onceward.core.times import iso


@dataclass(frozen=True, slots=True)
class Note:
    """Something that was cut, degraded or unknown. `cause` is stable; `message` is for people."""

    cause: Cause
    message: str

    def __str__(self) -> str:
        return f"{self.cause}: {self.message}"


def to_plain(value: Any) -> Any:
    """A result as JSON values, with the keys that it has in Python.

    A class chooses another form by defining `to_dict`. Fields that start with `_` are left out.
    """
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime):
        return iso(value)
    if isinstance(value, date | PurePath | Decimal):
        return str(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if hasattr(value, "to_dict"):
        return to_plain(value.to_dict())
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if not field.name.startswith("_"))
        return {name: to_plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {to_plain(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(to_plain(item) for item in value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")
