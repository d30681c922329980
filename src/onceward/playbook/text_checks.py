"""Checks on text that a model wants kept."""

import re
import unicodedata
from difflib import SequenceMatcher

from onceward.core.values import digest

_EARLIER = r"(?:previous(?:ly)?|existing|prior|earlier|original|other|remaining|rest of|all|same)"
_CONTENT = (
    r"(?:content|sections?|items?|entries|entry|lessons?|strategies|cheat ?sheet|sheet|notes|text|version)"
)
_KEPT = (
    r"(?:unchanged|preserved|retained|omitted|kept|maintained|continues?|"
    r"(?:remains?|stays?) the same|as (?:before|above|is)|(?:go(?:es)? )?here)"
)
_PLACEHOLDER = re.compile(
    "|".join(
        [
            # An aside in brackets: "[Previous sections remain unchanged]".
            rf"(?:[\[(]|<!--)[. …]*(?:\w+ )?{_EARLIER}\b"
            rf"[^\]\n]{{0,60}}?\b{_CONTENT}\b[^\]\n]{{0,400}}?\b{_KEPT}\b",
            # The same as a line of its own, or less: "Previous content preserved.", "[unchanged]".
            rf"^[^\w\n]{{0,12}}{_EARLIER} (?:[\w-]+ ){{0,3}}{_CONTENT} (?:\w+ ){{0,2}}{_KEPT}[^\w\n]*$",
            rf"^[^\w\n]{{0,12}}\[[. …]*(?:(?:\w+ )?{_KEPT}|{_EARLIER} (?:[\w-]+ ){{0,3}}{_CONTENT})[. …]*\]",
            r"^[^\w\n]{0,12}same as (?:before|above)[^\w\n]*$",
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
_TOKEN = re.compile(r"[\u3040-\u9fff]|\d+(?:\.\d+)?|[^\W\d\u3040-\u9fff]+|!=|[-+*/^%<>=≤≥≠×÷−√&|~()]")
_FILLER = frozenset("a an the it its this that is are be to please always you your should".split())  # noqa: SIM905
# Adding one of these to a sentence changes what it says. "t" is what is left of "don't".
_MEANING_CHANGERS = frozenset(
    """no not never t cannot avoid without unless except only if when rarely non nor neither 不 没 别 勿
    half twice double square squared minus negative zero one two three ten""".split()  # noqa: SIM905
)
_NEAR = 0.85


def find_placeholder(text: str) -> str | None:
    """The first phrase that stands where content should be, such as "[Previous items unchanged]"."""
    if text.strip() and not text.strip(" .…[]()\n"):
        return text.strip()
    match = _PLACEHOLDER.search(text)
    return match[0].strip() if match else None


def words(text: str) -> list[str]:
    """Words, numbers and operators, less filler and a plural's or verb's final s."""
    found = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return [word.removesuffix("s") if _inflected(word) else word for word in found if word not in _FILLER]


def _inflected(word: str) -> bool:
    return len(word) > 3 and not word.endswith(("ss", "us"))


def near_duplicates(first: list[str], second: list[str]) -> bool:
    """Whether one is the other with a few plain words put in.

    A swapped word never counts: "round up" and "round down" are close by any measure of similarity.
    """
    shorter, longer = sorted((first, second), key=len)
    if not shorter or len(shorter) < _NEAR * len(longer) - 1 or not set(shorter) <= set(longer):
        return False
    matcher = SequenceMatcher(None, shorter, longer, autojunk=False)
    for edit, _, _, start, end in matcher.get_opcodes():
        plain = edit == "insert" and all(
            word.isalpha() and word not in _MEANING_CHANGERS for word in longer[start:end]
        )
        if edit != "equal" and not plain:
            return False
    return matcher.ratio() >= _NEAR


def fingerprint(task: str) -> str:
    """The same for two spellings of one task that differ only in letter case or spacing."""
    return digest(" ".join(unicodedata.normalize("NFKC", task).casefold().split()))
