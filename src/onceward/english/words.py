"""A question as a list of words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from onceward.core.values import folded

_PIECE = re.compile(
    r"""
    (?<![\w"'`])(?: "(?P<double>[^"]+)" | \u201c(?P<curly>[^\u201d]+)\u201d | `(?P<back>[^`]+)`
                  | ['\u2018](?P<single>[^'\u2019]+)['\u2019](?!\w) )
  | [<>!=]= | [<>=] | n['\u2019]t\b
  | [A-Z0-9]+(?=-(?:level|tagged)\b) | (?<=[A-Z0-9])-(?P<suffix>level|tagged)\b | \b(?P<prefix>[Nn]on)-
  | [^\s<>=()]+?(?= [?!.,;:]{0,20}+(?:[\s()]|$) | [<>=] | !=
                  | (?:['\u2019](?:s|d|ve)?|n['\u2019]t)[?!.,;:]{0,20}+(?:\s|$) )
    """,
    re.X,
)


class Word(NamedTuple):
    """One word of a question. `key` is the word in lower case, and nothing for a quotation."""

    text: str
    key: str
    start: int
    end: int

    @property
    def quoted(self) -> bool:
        return not self.key


def split_words(question: str) -> Iterator[Word]:
    for piece in _PIECE.finditer(question):
        if affix := piece["suffix"] or piece["prefix"]:
            yield Word(affix, affix.lower(), *piece.span(piece.lastgroup or 0))
        elif piece.lastgroup:
            yield Word(piece[piece.lastgroup], "", *piece.span())
        elif piece[0].strip("?!.,;:'\u2019"):
            yield Word(piece[0], folded(piece[0]).replace("\u2019", "'"), *piece.span())


def singulars(word: str) -> list[str]:
    """What `word` could be the plural of."""
    ending = word[-4:].casefold()
    if len(word) < 3 or not ending.endswith("s") or ending.endswith(("ss", "tus")):
        return []
    stems = [word[:-1]]
    if ending.endswith(("ses", "xes", "zes", "ches", "shes")):
        stems.append(word[:-2])
    if ending.endswith("ies"):
        stems.append(word[:-3] + "y")
    return stems


def forms(word: str) -> list[str]:
    """A word, and its singular."""
    return [word, *singulars(word)]


@lru_cache(maxsize=8_192)
def stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


def looks_like_a_code(text: str) -> bool:
    """Whether it is written as no ordinary word is: FATAL, T07, pump-3, login_failed, /login."""
    return text.isupper() or any(character.isdigit() or character in "_/.#@" for character in text)
