"""A request's body in JSON, or in the form encoding of Stripe's version 1."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from onceward.core.errors import InvalidInput
from onceward.core.times import iso
from onceward.core.values import canonical_json


def as_json(body: Any) -> str:
    """Encodes a body as JSON. Times are RFC 3339, and decimals are text, so that no digit is lost."""
    return "" if body is None else canonical_json(_plain(body))


def as_form(body: Any) -> str:
    """Encodes a body as a form, as in `metadata[order]=A-7&items[0][price]=p1`. Times are Unix seconds."""
    if not isinstance(body, Mapping | None):
        raise InvalidInput(f"a form body must be a mapping, not {type(body).__name__}")
    return urlencode(list(_fields("", body)))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, datetime):
        return iso(_aware(value))
    if isinstance(value, Decimal):
        return _digits(value)
    return value.isoformat() if isinstance(value, date) else value


def _fields(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name in sorted(value):
            yield from _fields(f"{path}[{name}]" if path else name, value[name])
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _fields(f"{path}[{index}]", item)
    elif isinstance(value, datetime):
        yield path, str(int(_aware(value).timestamp()))
    elif isinstance(value, float):
        yield path, _digits(Decimal(canonical_json(value)))
    elif value is not None:
        plain = _plain(value)
        yield path, plain if isinstance(plain, str) else canonical_json(plain)


def _aware(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise InvalidInput(
            "a datetime in a body needs a time zone, or another machine would resend another time"
        )
    return moment


def _digits(number: Decimal) -> str:
    """Writes a decimal with no exponent, which Stripe would refuse."""
    if not number.is_finite():
        raise InvalidInput(f"a body cannot hold the number {number}")
    return format(number, "f")
