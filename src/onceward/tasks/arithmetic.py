"""Exact arithmetic on what a model wrote: numbers, four operators and brackets. Nothing is run."""

import operator
import re
from fractions import Fraction

_SPELLINGS = {"\\times": "*", "\\cdot": "*", "\\div": "/", "\\left": "", "\\right": ""}
_SIGNS = str.maketrans("×x·∗÷−–[]", "****/--()")
_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?|\S")
_LEVELS = ({"+": operator.add, "-": operator.sub}, {"*": operator.mul, "/": operator.truediv})
# Bounds the depth of brackets and the size of any number.
_MOST_CHARACTERS = 400
_MOST_BRACKETS = 50


def tokens_of(text: str) -> list[str]:
    for spelling, sign in _SPELLINGS.items():
        text = text.replace(spelling, sign)
    return _TOKEN.findall(text.translate(_SIGNS))


def is_numeral(token: str) -> bool:
    return token[0] in "0123456789"


def value_of(tokens: list[str]) -> Fraction | None:
    """Computes an expression, or returns None if it is none or divides by zero."""
    if sum(map(len, tokens)) > _MOST_CHARACTERS or tokens.count("(") > _MOST_BRACKETS:
        return None
    waiting = tokens[::-1]
    try:
        value = _chain(waiting, 0)
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return None if waiting else value


def _chain(waiting: list[str], level: int) -> Fraction:
    if level == len(_LEVELS):
        return _operand(waiting)
    value = _chain(waiting, level + 1)
    while waiting and (apply := _LEVELS[level].get(waiting[-1])):
        waiting.pop()
        value = apply(value, _chain(waiting, level + 1))
    return value


def _operand(waiting: list[str]) -> Fraction:
    token = waiting.pop()
    if token == "-":
        return -_operand(waiting)
    if is_numeral(token):
        return Fraction(token)
    if token == "(":
        value = _chain(waiting, 0)
        if waiting.pop() == ")":
            return value
    raise ValueError(token)
