"""The signals by which readings are ranked. `benchmarks/fit_reader_weights.py` fits their weights."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Name = Literal[
    "unknown_word",  # a word with no link
    "unknown_name",  # one that is written as a name or a number, and so surely narrows the question
    "minor_word",  # one that is a verb, a pronoun or a particle, and seldom does
    "unused",  # a link with no part in the plan
    "guessed_rows",  # an unknown noun taken for what the rows are called
    "partial_name",  # words that are part of a column's name, by the share of the name that they lack
    "phrase",  # words found in a log's lines
    "partial_value",  # words found inside a table's values
    "common_word",  # such words that are written as no name is
    "absent",  # a word looked for in the text, which has none like it
    "meaning",  # a link by meaning alone, by how far apart the two are
    "implied",  # a column or an event that the question does not name
    "links",  # each link, so that a longer one wins over its parts
    "second_choice",  # the less usual sense of a wording
    "no_rows",  # the tests together match nothing
]

WEIGHTS: dict[Name, float] = {
    "unknown_word": -0.9,
    "unknown_name": -2.86,
    "minor_word": -0.39,
    "unused": -2.14,
    "guessed_rows": -0.1,
    "partial_name": -2.26,
    "phrase": -0.12,
    "partial_value": -0.33,
    "common_word": -2.51,
    "absent": -0.96,
    "meaning": -2.88,
    "implied": -0.77,
    "links": -0.23,
    "second_choice": -2.12,
    "no_rows": -3.22,
}
# A reading that scores below this is not offered.
LEAST_SCORE = -4.19


class Signal(NamedTuple):
    name: Name
    amount: float = 1


IMPLIED, SECOND_CHOICE = Signal("implied"), Signal("second_choice")


def score(signals: Iterable[Signal]) -> float:
    return sum(WEIGHTS[name] * amount for name, amount in signals)


def are_sure(signals: Iterable[Signal]) -> bool:
    """Whether none of them marks a guess, or a word that was left out."""
    return all(name in ("links", "second_choice", "no_rows") for name, _ in signals)
