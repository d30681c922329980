"""Dotted paths into a turn, such as `calls.*.purpose`, where `*` is any one key or position."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from onceward.core.values import same

Path = tuple[str, ...]


class _Missing:
    def __repr__(self) -> str:
        return "(missing)"


# A field that was never written, which is not the same as one that is null.
MISSING: Final = _Missing()


def split(path: str) -> Path:
    return tuple(path.replace("[", ".").replace("]", "").strip().removeprefix("$.").split("."))


def overlaps(pattern: Path, path: Path) -> bool:
    """Whether one of the two lies within the other."""
    return all(wanted in ("*", step) for wanted, step in zip(pattern, path, strict=False))


def covers(pattern: Path, path: Path) -> bool:
    """Whether `path` is a field that `pattern` names, or lies within one."""
    return len(pattern) <= len(path) and overlaps(pattern, path)


def children(value: Any) -> dict[Path, Any]:
    """What a value holds, by the steps that lead there. A key with dots in it is several steps."""
    if isinstance(value, Mapping):
        return {tuple(key.split(".")): item for key, item in value.items()}
    if isinstance(value, list):
        return {(str(index),): item for index, item in enumerate(value)}
    return {}


def find(value: Any, pattern: Path) -> Iterator[Any]:
    """Every value that the pattern names. A negative position counts from the end."""
    if not pattern:
        yield value
        return
    if isinstance(value, list) and pattern[0].startswith("-") and pattern[0][1:].isdecimal():
        pattern = (str(len(value) + int(pattern[0][:18])), *pattern[1:])
    for steps, item in children(value).items():
        if overlaps(pattern, steps):
            yield from find(item, pattern[len(steps) :])


def equal(left: Any, right: Any) -> bool:
    """Equality as in JSON: 1 is 1.0, and is not true. A NaN that both runs wrote is no difference."""
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(equal(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if left != left and right != right:
        return True
    return same(left, right)
