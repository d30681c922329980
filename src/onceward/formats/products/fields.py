"""Checked access to an export's JSON, so that one of another shape is an error with a file and line."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from onceward.core.time_spellings import CERTAIN, EPOCH, NO_YEAR, read_spelling, read_style
from onceward.formats.items import Reading
from onceward.formats.parsers.text import Record

_Value = TypeVar("_Value", str, list[Any], dict[str, Any])
_NAMES = {str: "text", list: "a list", dict: "an object"}


class Fields:
    """One JSON object of a record. A key that is missing or null reads as empty."""

    def __init__(self, record: Record, value: Any, what: str) -> None:
        if not isinstance(value, dict):
            raise record.error(f"{what} must be a JSON object, not {str(value)[:40]!r}")
        self.record = record
        self.raw: Mapping[str, Any] = value
        self._what = what

    def _get(self, key: str, empty: _Value) -> _Value:
        value = self.raw.get(key)
        if value is not None and not isinstance(value, type(empty)):
            raise self.record.error(
                f"{key} of {self._what} must be {_NAMES[type(empty)]}, not {str(value)[:40]!r}"
            )
        return empty if value is None else value

    def text(self, key: str) -> str:
        return self._get(key, "")

    def name(self, key: str) -> str:
        """An id, which some writers give as a number."""
        value = self.raw.get(key)
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        return str(int(self.raw[key])) if is_whole else self.text(key)

    def items(self, key: str) -> list[Any]:
        return self._get(key, [])

    def object(self, key: str) -> "Fields":
        return Fields(self.record, self._get(key, {}), f"{key} of {self._what}")

    def objects(self, key: str) -> list["Fields"]:
        return [Fields(self.record, item, f"an item of {key}") for item in self.items(key)]

    def require(self, key: str) -> None:
        if key not in self.raw:
            raise self.record.error(f"{self._what} has no {key!r}")

    def time(self, key: str, reading: Reading) -> datetime | None:
        value = self.raw.get(key)
        if not value:
            return None
        zone = reading.options.zone
        readings = read_spelling(value, zone) if isinstance(value, str) else read_style(str(value), EPOCH)
        moment = readings.get(CERTAIN)
        if not moment or moment.year == NO_YEAR:
            message = (
                f"{key} of {self._what} is {str(value)[:40]!r}, not an ISO 8601 time or seconds since 1970"
            )
            raise self.record.error(message)
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)
