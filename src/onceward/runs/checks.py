"""A script's expectations of a turn."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from onceward.core.conditions import RANGES, Condition, leaves
from onceward.core.errors import InvalidInput
from onceward.core.values import is_number, nearest, quoted
from onceward.runs.paths import equal, find, split
from onceward.tracing.turn import Check


def _contains(actual: Any, wanted: Any) -> bool:
    if isinstance(actual, str):
        return str(wanted).casefold() in actual.casefold()
    return isinstance(actual, list) and any(equal(item, wanted) for item in actual)


def _range(name: str) -> Callable[[Any, Any], bool]:
    return lambda actual, bound: Condition("", name, bound).passes(actual)


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": equal,
    "ne": lambda actual, other: not equal(actual, other),
    "in": lambda actual, choices: any(equal(actual, choice) for choice in choices),
    "contains": _contains,
    "lacks": lambda actual, unwanted: isinstance(actual, str | list) and not _contains(actual, unwanted),
    "matches": lambda actual, pattern: isinstance(actual, str) and re.search(pattern, actual) is not None,
    **{name: _range(name) for name in RANGES},
}


def _tests(expected: Any) -> Mapping[str, Any]:
    are_operators = isinstance(expected, Mapping) and expected and expected.keys() <= _OPERATORS.keys()
    return expected if are_operators else {"eq": expected}


def validate(path: str, expected: Any) -> None:
    """Refuses an expectation that could never be judged, before any model is paid for."""
    if not all(split(path)):
        raise InvalidInput(f"{path!r} is not a dotted path, such as reading.op")
    for operator, operand in _tests(expected).items():
        if (operator in RANGES and not is_number(operand)) or (
            operator == "in" and not isinstance(operand, list)
        ):
            raise InvalidInput(f"{operator} on {path} takes {'a list' if operator == 'in' else 'a number'}")
        if operator in ("contains", "matches") and operand == "":
            raise InvalidInput(f"{operator} on {path} is empty, so the check could not fail")
        if operator == "matches":
            try:
                re.compile(operand)
            except (re.error, TypeError) as error:
                raise InvalidInput(f"matches on {path} takes a regular expression: {error}") from None


def check(line: Mapping[str, Any], path: str, expected: Any) -> Check:
    """Tests one expectation on a turn.

    A path with `*` gives the list of its values. A field that was never written always fails.
    """
    found = list(find(line, split(path)))
    if not found:
        guess = nearest(path, {*line, *(name[1:] for name, _ in leaves("", line))} - {path}, cutoff=0.75)
        hint = f"; the nearest is {guess!r}" if guess else ""
        return Check(path, expected, False, f"the field was never written{hint}")
    actual = found if "*" in split(path) else found[0]
    if all(_OPERATORS[operator](actual, operand) for operator, operand in _tests(expected).items()):
        return Check(path, expected, True)
    return Check(path, expected, False, f"expected {quoted(expected)[:200]}, found {quoted(actual)[:200]}")
