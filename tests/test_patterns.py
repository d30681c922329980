"""The source's regular expressions must match alike on every Python that is supported.

Before 3.11.5, as in Debian 12, a possessive repeat of a group keeps what its last, failed round consumed:
`(?:ab?c)*+` takes all of "aca". An atomic group gives it back, so the source writes `(?>ab?c)*+`.
"""

import ast
import re
from pathlib import Path

import pytest

import onceward

TOKEN = re.compile(
    r"""\\. | \[(?:\\.|[^\]\\])+\]
      | (?P<opens>\((?:\?>)?)
      | (?P<closes>\)) (?P<possessively>(?:[*+?]|\{[\d,]+\})\+)?""",
    re.VERBOSE,
)


def repeats_a_plain_group_possessively(pattern):
    opened = []
    for token in TOKEN.finditer(pattern):
        if token["opens"]:
            opened.append(token["opens"])
        elif token["closes"]:
            opening = opened.pop() if opened else None
            if token["possessively"] and opening != "(?>":
                return True
    return False


def strings_in(node):
    """Each string literal with its line. What an f-string inserts stands as a digit."""
    if isinstance(node, ast.JoinedStr):
        yield node.lineno, "".join(p.value if isinstance(p, ast.Constant) else "1" for p in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        yield node.lineno, node.value if isinstance(node.value, str) else node.value.decode("latin-1")
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


@pytest.mark.parametrize(
    ("pattern", "is_found"),
    [
        (r"(?:ab?c)*+", True),
        (r"(?>(a[)]\)){0,9}+)", True),
        (r"(?>a(?:b|c))++", False),
        (r"(?:ab)+\)++[)]*+", False),
    ],
)
def test_the_check_tells_a_plain_group_from_an_atomic_one(pattern, is_found):
    assert repeats_a_plain_group_possessively(pattern) is is_found


def test_every_group_that_is_repeated_possessively_is_atomic():
    found = [
        f"{path}:{line}"
        for path in sorted(Path(onceward.__file__).parent.rglob("*.py"))
        for line, text in strings_in(ast.parse(path.read_bytes()))
        if repeats_a_plain_group_possessively(text)
    ]
    assert found == []
