"""A question as a list of words."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_PIECE = re.compile(
    r"""
    (?<![\w"'`])(?: "(?P<double>[^"]+)" | \u201c(?P<curly>[^\u201d]+)\u201d | `(?P<back>[^`]+)`
                  | ['\u2018](?P<single>[^'\u2019]+)['\u2019](?!\w) )
  | [<>!=]= | [<>=]
  | [A-Z0-9]+(?=-(?:level|tagged)\b) | (?<=[A-Z0-9])-(?P<suffix>level|tagged)\b
  | [^\s<>=]+?(?= [?!.,;:]{0,20}+(?:\s|$) | [<>=] | != | ['\u2019]s\b[?!.,;:]{0,20}+(?:\s|$) )
    """,
    re.X,
)

# These are never taken for a stored value, unless quoted, in capitals or named with their field.
FUNCTION_WORDS = frozenset(
    {"a", "an", "the", "any", "all", "each", "some", "this", "that", "these", "those", "there", "it", "'s"}
    | {"i", "me", "my", "we", "us", "our", "you", "your", "he", "she", "his", "her", "they", "their"}
    | {"is", "are", "was", "were", "be", "been", "do", "does", "did", "has", "have", "had"}
    | {"in", "on", "at", "of", "to", "by", "for", "from", "with", "per", "about", "before", "after"}
    | {"what", "which", "who", "when", "where", "how", "why", "many", "much", "and", "than"}
)
NEGATIONS = frozenset(
    {"no", "not", "never", "none", "nor", "neither", "without", "except", "excluding", "besides", "non"}
)


class Word(NamedTuple):
    """`key` is what the grammar matches: the word in lower case, and nothing for a quotation."""

    text: str
    key: str
    start: int
    end: int

    @property
    def quoted(self) -> bool:
        return not self.key

    @property
    def negates(self) -> bool:
        return self.key in NEGATIONS or self.key.endswith("n't") or self.key.startswith("non-")


def split_words(question: str) -> Iterator[Word]:
    for piece in _PIECE.finditer(question):
        if piece["suffix"]:
            yield Word(piece["suffix"], piece["suffix"], *piece.span("suffix"))
        elif piece.lastgroup:
            yield Word(piece[piece.lastgroup], "", *piece.span())
        elif piece[0].strip("?!.,;:"):
            yield Word(piece[0], piece[0].casefold().replace("\u2019", "'"), *piece.span())


def singulars(word: str) -> list[str]:
    """What `word` could be the plural of."""
    folded = word.casefold()
    if len(word) < 3 or not folded.endswith("s") or folded.endswith("ss"):
        return []
    stems = [word[:-1]]
    if folded.endswith(("ses", "xes", "zes", "ches", "shes")):
        stems.append(word[:-2])
    if folded.endswith("ies"):
        stems.append(word[:-3] + "y")
    return stems


def looks_like_a_code(text: str) -> bool:
    """Whether it is written as no ordinary word is: FATAL, T07, pump-3, login_failed."""
    return text.isupper() or any(character.isdigit() or character == "_" for character in text)


def is_participle(word: str) -> bool:
    return len(word) > 3 and word.casefold().endswith(("ed", "sent", "paid", "sold"))


@lru_cache(maxsize=4_096)
def words_in_name(name: str) -> tuple[str, ...]:
    """The words of `EventId`, `event_id` or `pump-3`, in lower case."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
