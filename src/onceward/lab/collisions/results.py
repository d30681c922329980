"""What a search for collisions found, and how it prints."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.lab.collisions.pairs import Steps
from onceward.lab.mechanisms.base import line
from onceward.lab.questions import Question

_SHOWN_STEPS = 5


@dataclass(frozen=True, slots=True)
class Collision:
    """Two histories that a system confused.

    The histories are `before + a + after` and `before + b + after`. `right` has their right answers.

    `pairs` is how many pairs of this perturbation collided in this family; this is one of them, shrunk.
    `minimal` says that no one shared step can be removed.
    """

    perturbation: str
    question: Question
    before: Steps
    a: Steps
    b: Steps
    after: Steps
    right: tuple[Any, Any]
    answered: Any
    repair: str
    pairs: int
    minimal: bool

    def __str__(self) -> str:
        parts = (("both", self.before), ("A", self.a or ("nothing",)), ("B", self.b or ("nothing",)))
        a, b = map(quoted, self.right)
        return "\n".join(
            [
                f"{self.perturbation}: {self.question.text}",
                *(
                    f"  {side:5} {text}"
                    for side, steps in (*parts, ("both", self.after))
                    for text in _lines(steps)
                ),
                f"  The right answers are {a} and {b}; it gave {quoted(self.answered)} for both.",
                f"  {self.repair}",
            ]
        )


def _lines(steps: Steps) -> Iterator[str]:
    if len(steps) > _SHOWN_STEPS:
        steps = (*steps[:2], f"... {len(steps) - 4:,} more ...", *steps[-2:])
    for step in steps:
        yield step if isinstance(step, str) else f"{step['at'][:19]} {' '.join(line(step).split())[:100]}"


@dataclass(slots=True)
class Tally:
    """Questions of one family, each put to both histories of a pair. `wrong` is without colliding."""

    asked: int = 0
    collided: int = 0
    wrong: int = 0
    abstained: int = 0


@dataclass(frozen=True, slots=True)
class Collisions:
    """One collision for each perturbation and family that had any."""

    collisions: tuple[Collision, ...]
    pairs: int
    families: Mapping[str, Tally]
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        asked = sum(tally.asked for tally in self.families.values())
        collided = sum(tally.collided for tally in self.families.values())
        summary = f"{collided or 'None'} of {asked} questions collided, on {self.pairs} pairs of histories."
        return "\n\n".join([*map(str, self.collisions), summary])
