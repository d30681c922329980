"""The `fact` key of an event."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from onceward.core.errors import InvalidInput


def parse_fact(given: object, zone: tzinfo) -> dict[str, Any]:
    """Checks a `fact` and returns it as it is stored."""
    if not isinstance(given, Mapping):
        raise InvalidInput(f"fact must be a mapping, not {type(given).__name__}")
    return dict(given)
