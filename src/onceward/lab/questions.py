"""The families of questions that the lab asks, and what a memory must keep apart to answer each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from onceward.core.errors import InvalidInput


class Family(NamedTuple):
    about: tuple[str, ...]
    wording: str
    needs: str


FAMILIES = {
    "last": Family((), "What was the last event?", "the newest event"),
    "note": Family(("subject",), "What does {subject} say?", "every note's text, under its subject"),
    "relation": Family(
        ("first", "then"),
        "How many times did {first} come immediately before {then}?",
        "a count for every ordered pair of tags, and the newest event's tags",
    ),
    "count": Family(("tag",), "How many events are tagged {tag}?", "a running total for every tag"),
    "absence": Family(
        ("tag", "subject"),
        "Were there any events tagged {tag} on {subject}?",
        "every tag that each subject has ever had",
    ),
    "state": Family(
        ("subject", "field"),
        "What is the current {field} of {subject}?",
        "the last committed value of every subject's field",
    ),
    "past": Family(
        ("subject", "field", "time"),
        "What was the {field} of {subject} as of {time}?",
        "every committed value, with the time from which it held",
    ),
    "proposal": Family(
        ("subject", "field"),
        "Which {field} is proposed for {subject}, and not yet decided?",
        "pending proposals, apart from committed values",
    ),
    "operation": Family(
        ("operation",),
        "What became of the operation {operation}?",
        "a record of each operation from before it is sent until its receipt",
    ),
}


@dataclass(frozen=True, slots=True)
class Question:
    """One question, in words as `text` and in parts as `family` and `about`. A system may read either."""

    family: str
    about: tuple[str, ...]
    text: str

    @classmethod
    def of(cls, family: str, *about: str) -> "Question":
        """Makes the question of a `family`, `about` these parts, with its words."""
        check_families([family])
        names, wording, _ = FAMILIES[family]
        if len(about) != len(names):
            raise InvalidInput(
                f"a {family} question is about [{', '.join(names)}], but this is about {list(about)}"
            )
        return cls(family, about, wording.format(**dict(zip(names, about, strict=True))))


def check_families(families: Iterable[str]) -> tuple[str, ...]:
    families = (families,) if isinstance(families, str) else tuple(families)
    for family in families:
        if family not in FAMILIES:
            raise InvalidInput(f"{family!r} is no family of questions; choose from {', '.join(FAMILIES)}")
    return families
