"""A lesson, and the results that a playbook returns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from onceward.core.causes import Cause
from onceward.core.results import Note

# A withdrawal is a request to withdraw the lessons that it `replaces`. It is never shown to a model.
Kind = Literal["strategy", "warning", "withdrawal"]
Trust = Literal["unverified", "verified", "approved"]
Status = Literal[
    "active", "pending", "rejected", "replaced", "withdrawn", "retired", "applied", "rolled-back", "forgotten"
]


@dataclass(frozen=True, slots=True)
class Lesson:
    """One piece of advice. `version` is the playbook version that last changed it, and `reason` says why."""

    id: str
    text: str
    kind: Kind
    status: Status
    trust: Trust
    reason: str
    version: int
    helped: int = 0
    harmed: int = 0
    expires_at: datetime | None = None
    replaces: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    def expired(self, now: datetime) -> bool:
        """Tells whether it has expired by `now`."""
        return self.expires_at is not None and self.expires_at <= now

    def __str__(self) -> str:
        return f"{self.id} ({self.status}, {self.trust} {self.kind}) {self.text}"


@dataclass(frozen=True, slots=True)
class Lessons:
    """Lessons as of one version of the playbook, oldest first."""

    version: int
    lessons: tuple[Lesson, ...]
    notes: tuple[Note, ...] = ()

    def __iter__(self) -> Iterator[Lesson]:
        return iter(self.lessons)

    def __len__(self) -> int:
        return len(self.lessons)

    def __str__(self) -> str:
        return "\n".join(map(str, self.lessons))


@dataclass(frozen=True, slots=True)
class Selection:
    """The lessons chosen for a task, best first. `text` is for a prompt, and empty if there are none."""

    text: str
    ids: tuple[str, ...]
    tokens: int
    version: int
    notes: tuple[Note, ...] = ()

    def cited_in(self, output: str) -> tuple[str, ...]:
        """Returns those of the ids that a model's `output` cites, as in `[L3]` or `[L3, L7]`."""
        groups = re.findall(r"\[(L\d+(?:[,;] ?L\d+)*)\]", output)
        cited = set(re.findall(r"L\d+", " ".join(groups)))
        return tuple(lesson for lesson in self.ids if lesson in cited)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Ruling:
    """What became of one proposed change. `cause` says why it was rejected or held."""

    outcome: Literal["admitted", "pending", "merged", "withdrawn", "rejected"]
    lesson: str | None = None
    cause: Cause | None = None
    message: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.outcome, self.lesson, self.cause and f"({self.message})")))


@dataclass(frozen=True, slots=True)
class Proposal:
    """A ruling for each change, in order, and the playbook's version afterwards."""

    version: int
    rulings: tuple[Ruling, ...] = ()
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return f"version {self.version}: {'; '.join(map(str, self.rulings)) or 'no change'}"


@dataclass(frozen=True, slots=True)
class Difference:
    """How one lesson differs between two versions. `before` is None where it did not exist."""

    lesson: str
    text: str
    before: Status | None
    after: Status | None
    trust: Trust
    reason: str

    def __str__(self) -> str:
        why = f" ({self.reason})" if self.reason else ""
        move = f"{self.before or 'absent'} -> {self.after or 'absent'}"
        return f"{self.lesson}: {move}, {self.trust}{why}: {self.text}"


@dataclass(frozen=True, slots=True)
class Diff:
    """The `changes` between the versions `old` and `new`."""

    old: int
    new: int
    changes: tuple[Difference, ...]
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return "\n".join(map(str, self.changes)) or f"versions {self.old} and {self.new} do not differ"


@dataclass(frozen=True, slots=True)
class Version:
    """One version of the playbook: who made it, when, why, and what it changed."""

    version: int
    at: datetime
    by: str
    action: str
    reason: str
    changes: tuple[Difference, ...]


@dataclass(frozen=True, slots=True)
class History:
    """Versions, newest first."""

    versions: tuple[Version, ...]
    notes: tuple[Note, ...] = ()

    def __iter__(self) -> Iterator[Version]:
        return iter(self.versions)
