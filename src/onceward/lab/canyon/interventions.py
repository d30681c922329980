"""Tries each intervention on the mechanism that it is meant to help."""

from dataclasses import dataclass, replace
from typing import Any

from onceward.lab.canyon.exam import Exam
from onceward.lab.canyon.scoring import Score, score
from onceward.lab.mechanisms import Design, built_in

# The field of a design, its mechanism, and the settings to try.
INTERVENTIONS: tuple[tuple[str, str, tuple[Any, ...]], ...] = (
    ("window", "window", (128, 512, 1024, 2048, 4096)),
    ("slots", "summary", (1, 2, 4, 8, 32)),
    ("k", "retrieval", (8, 16, 64)),
    ("commit_filter", "retrieval", (False, True)),
    ("counter", "state", (False, True)),
)


@dataclass(frozen=True, slots=True)
class Point:
    intervention: str
    setting: int | bool
    score: Score

    @property
    def label(self) -> str:
        return ("off", "on")[self.setting] if isinstance(self.setting, bool) else f"{self.setting:,}"

    def to_dict(self) -> dict[str, Any]:
        return {"intervention": self.intervention, "setting": self.setting, **self.score.to_dict()}


def sweep(exam: Exam, design: Design) -> list[Point]:
    """Changes one field of the design at a time."""
    return [
        Point(field, setting, score(built_in(name, replace(design, **{field: setting})), exam, name=name))
        for field, name, settings in INTERVENTIONS
        for setting in settings
    ]
