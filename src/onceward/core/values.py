"""Checks on names, text and JSON, and JSON's stored and canonical forms."""

import difflib
import hashlib
import json
import math
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from onceward.core import limits
from onceward.core.errors import InvalidInput

# orjson would turn these into JSON unasked, and they would not come back as they went in.
_ONLY_JSON = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def check_text(value: object, what: str, limit: int = limits.TEXT_BYTES) -> str:
    """Returns `value`, or raises `InvalidInput` unless both databases can store it unchanged."""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be text, not {type(value).__name__}")
    if "\0" in value:
        raise InvalidInput(f"{what} holds a NUL character at position {value.index(chr(0))}")
    size = len(value) if value.isascii() else _utf8_size(value, what)
    if size > limit:
        raise InvalidInput(f"{what} is {size:,} bytes long; the limit is {limit:,}")
    return value


def check_name(value: object, what: str) -> str:
    """Returns `value`, or raises `InvalidInput` unless it can serve as an id, kind or other key."""
    if type(value) is str and 0 < len(value) <= limits.NAME_BYTES // 4 and value.isprintable():
        return value
    if value == "":
        raise InvalidInput(f"{what} must not be empty")
    return check_text(value, what, limits.NAME_BYTES)


def check_whole(value: object, what: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**63:
        raise InvalidInput(f"{what} must be a whole number of at least {least}, not {value!r}")
    return value


def _utf8_size(text: str, what: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"{what} holds a lone surrogate (half of an emoji or other character) at position {error.start}"
        ) from None


def dump_json(value: Any, what: str) -> str:
    """Returns `value` as JSON text to store, and refuses what would not come back the same."""
    try:
        encoded = orjson.dumps(value, default=_as_dict, option=_ONLY_JSON)
    except orjson.JSONEncodeError as error:
        _check_json(value, what, 0)
        raise InvalidInput(f"{what} is not JSON: {error}") from error
    if len(encoded) > limits.JSON_BYTES:
        raise InvalidInput(f"{what} is {len(encoded):,} bytes of JSON; the limit is {limits.JSON_BYTES:,}")
    text = encoded.decode()
    # orjson writes NaN as null and a UUID as text, and allows deep nesting. The walk that says so is slow.
    may_be_deep = len(text) > 2 * limits.JSON_DEPTH and text.count("[") + text.count("{") > limits.JSON_DEPTH
    if may_be_deep or "\\u0000" in text or orjson.loads(encoded) != value:
        _check_json(value, what, 0)
    return text


load_json = orjson.loads


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


def _check_json(value: Any, what: str, depth: int) -> None:
    if isinstance(value, str):
        if not value.isascii():
            _utf8_size(value, what)
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise InvalidInput(f"{what} is a whole number past 64 bits; store it as text")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(f"{what} is {value}, which JSON cannot hold")
    elif value is None:
        return
    elif not isinstance(value, dict | list | tuple | Mapping):
        raise InvalidInput(f"{what} is a {type(value).__name__}, which is not JSON; convert it first")
    elif depth >= limits.JSON_DEPTH:
        raise InvalidInput(f"{what[:80]} is nested deeper than the limit of {limits.JSON_DEPTH}")
    elif isinstance(value, list | tuple):
        for item in value:
            _check_json(item, what, depth + 1)
    else:
        for key, item in value.items():
            check_text(key, f"a key of {what}")
            _check_json(item, f"{what}.{key}", depth + 1)


def canonical_json(value: Any) -> str:
    """One spelling for equal JSON values. Unlike orjson's, it is the same in every release."""
    return _CANONICAL.encode(_whole_floats_as_ints(value))


def _whole_floats_as_ints(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, Mapping):
        return {key: _whole_floats_as_ints(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_floats_as_ints(item) for item in value]
    return value


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, in hex."""
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()


def composed(text: str) -> str:
    """The one form in which text is compared: an accent and its letter as a single character."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Text as it is compared when letter case is set aside."""
    return text.lower() if text.isascii() else composed(composed(text).casefold())


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name that is spelt most like `name`."""
    spellings = {folded(candidate): candidate for candidate in known}
    match = difflib.get_close_matches(folded(name)[:200], spellings, n=1, cutoff=cutoff)
    return spellings[match[0]] if match else None


def check_keys(given: Iterable[object], allowed: Iterable[str], what: str) -> None:
    """Refuses a key that is not allowed, naming the one that was probably meant."""
    allowed = tuple(allowed)
    for key in given:
        if key not in allowed:
            guess = nearest(str(key), allowed, cutoff=0.6)
            hint = f"did you mean {guess!r}?" if guess else f"the keys are {', '.join(allowed)}"
            raise InvalidInput(f"{what} has no key {key!r}; {hint}")


Scalar = str | int | float | bool
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def quoted(value: Any) -> str:
    """A stored value on one line, so that it cannot pass for anything around it."""
    text = str(value) if type(value) is int else _as_json(value)
    return text if text.isprintable() else json.dumps(value)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(left: Scalar, right: Scalar) -> bool:
    """Equality as in JSON: 1 is 1.0, and is not true. How an accent is encoded makes no difference."""
    if isinstance(left, str) and isinstance(right, str):
        return composed(left) == composed(right)
    return left == right and isinstance(left, bool) == isinstance(right, bool)
