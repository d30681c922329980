"""Tests each promise on the mechanism chosen for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats.parsers.sources import PathLike
from onceward.lab.collisions import Collision
from onceward.lab.collisions.perturbations import MOST_ADDED
from onceward.lab.collisions.search import SIZE, Search
from onceward.lab.histories import Stream
from onceward.lab.mechanisms import MECHANISMS, built_in
from onceward.lab.protocol import Factory
from onceward.lab.questions import FAMILIES
from onceward.lab.review.bounds import Classes
from onceward.lab.review.design_file import GIVEN_SYSTEM, DesignFile, TemporalObject
from onceward.lab.review.promises import INVARIANTS, KINDS, UPDATES, Promise, limit_of, promises

LONGEST_HISTORY = 2_000
_SHRINK_ATTEMPTS = 100


@dataclass(frozen=True, slots=True)
class Verdict:
    """The result of testing one promise.

    `kept` means that none of the questions `asked` broke the promise, which is no proof.
    """

    object: str
    mechanism: str
    promise: str
    kept: bool
    reason: str | None
    asked: int
    collisions: tuple[Collision, ...]


@dataclass(frozen=True, slots=True)
class MissingInvariant:
    object: str
    invariant: str
    consequence: str


@dataclass(frozen=True, slots=True)
class Review:
    passed: bool
    promises: tuple[Verdict, ...]
    missing_invariants: tuple[MissingInvariant, ...]
    classes: tuple[Classes, ...]
    attention_cache_bytes: int | None
    notes: tuple[Note, ...]


def review(path: PathLike, system: Factory | None = None, *, seed: int = 0) -> Review:
    """Tests each promise in a review file.

    `system` stands for the mechanism "system". The file itself never names code to run.
    """
    file = DesignFile.read(path)
    if any(each.mechanism == GIVEN_SYSTEM for each in file.objects) != (system is not None):
        raise InvalidInput(f"{path}: the mechanism {GIVEN_SYSTEM!r} and the option --system need each other")
    verdicts: list[Verdict] = []
    notes: list[Note] = []
    for each in file.objects:
        factory = (
            system if system and each.mechanism == GIVEN_SYSTEM else built_in(each.mechanism, each.design)
        )
        untested = dict.fromkeys(update for update in each.updates if UPDATES[update])
        for promise in promises(each.reads, each.updates, each.never):
            if verdict := _judge(each, promise, factory, seed):
                verdicts.append(verdict)
                untested.pop(promise.update or "", None)
        notes += [
            Note(
                "not-tested",
                f"{each.name}: {update} changes none of its reads, or cannot be done to {each.mechanism}",
            )
            for update in untested
        ]
        notes += [
            Note("short-history", f"{each.name}: {read} was tested on {LONGEST_HISTORY:,} events")
            for read in each.reads
            if read.horizon and read.horizon > LONGEST_HISTORY
        ]
    missing = tuple(found for each in file.objects for found in _missing_invariants(each))
    passed = all(verdict.kept for verdict in verdicts)
    return Review(passed, tuple(verdicts), missing, file.classes, file.attention_cache_bytes, tuple(notes))


def _judge(each: TemporalObject, promise: Promise, factory: Factory, seed: int) -> Verdict | None:
    """Tests one promise, or returns None if the update has no bearing on the read."""
    read = promise.read
    size = min(read.horizon, LONGEST_HISTORY) if read.horizon else _past_capacity(each)
    search = Search(factory, shrink_attempts=_SHRINK_ATTEMPTS, tolerance=read.tolerance)
    found = search.run(list(Stream(size - MOST_ADDED, seed)), [read.family], promise.perturbations, seed)
    if (tally := found.families.get(read.family)) is None:
        return None
    needs = f"this read needs {FAMILIES[read.family].needs}"
    limit = limit_of(each.mechanism, each.design, promise)
    reason = None
    if limit and (not promise.negative or tally.collided or tally.wrong):
        reason = f"{limit}; {needs}"
    elif found.collisions:
        reason = "it answers two histories alike"
    elif search.first_wrong:
        reason = search.first_wrong
    elif search.first_withheld and not promise.negative:
        reason = f"it gave no answer to {search.first_withheld.text!r}, which has one; {needs}"
    return Verdict(
        each.name, each.mechanism, promise.wording, not reason, reason, tally.asked, found.collisions
    )


def _past_capacity(each: TemporalObject) -> int:
    capacity = each.design.window if each.mechanism == "window" else 0
    return min(max(SIZE, capacity + 2 * MOST_ADDED), LONGEST_HISTORY)


def _missing_invariants(each: TemporalObject) -> Iterator[MissingInvariant]:
    """A real system declares none, so there only the promises can show one missing."""
    if each.mechanism in MECHANISMS:
        held = MECHANISMS[each.mechanism].invariants_of(each.design)
        for invariant in KINDS[each.kind]:
            if invariant not in held:
                yield MissingInvariant(each.name, invariant, INVARIANTS[invariant])
