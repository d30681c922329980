"""Small numbers as English writes them."""

import re

_CARDINALS = (
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
)
_ORDINALS = (
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
    "fourteenth",
    "fifteenth",
    "sixteenth",
    "seventeenth",
    "eighteenth",
    "nineteenth",
    "twentieth",
)
_WORDS = {"a": 1, "an": 1, "thirty": 30, "sixty": 60, "ninety": 90} | {
    word: number for number, word in enumerate(_CARDINALS, 1)
}
_ORDINAL_IN_DIGITS = re.compile(r"([1-9][0-9]{0,11})(?:st|nd|rd|th)")

# A regular expression for what `cardinal` reads, less the articles.
CARDINAL = rf"(?:[0-9]{{1,6}}|{'|'.join(word for word in _WORDS if word not in ('a', 'an'))})\b"


def cardinal(word: str) -> int:
    """The value of "7", "seven" or "a"."""
    return _WORDS.get(word.casefold()) or int(word)


def ordinal(word: str) -> int | None:
    """The value of "third" or "3rd", in lower case; None for any other word."""
    if word in _ORDINALS:
        return _ORDINALS.index(word) + 1
    match = _ORDINAL_IN_DIGITS.fullmatch(word)
    return int(match[1]) if match else None
