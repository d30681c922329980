"""Plays every pair to a system, and judges its replies."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.values import check_whole
from onceward.lab.collisions.pairs import Pair, names_in
from onceward.lab.collisions.perturbations import PERTURBATIONS, Probe, places
from onceward.lab.collisions.results import Collision, Collisions, Tally
from onceward.lab.collisions.shrinking import shrink
from onceward.lab.histories import Stream, checked
from onceward.lab.protocol import Event, Factory, Reply, SystemFailed, trial
from onceward.lab.questions import FAMILIES, Question, check_families
from onceward.lab.tolerance import EXACT, Tolerance
from onceward.lab.truth import in_order, is_beyond_the_oracle, same

SIZE = 300
SHRINK_ATTEMPTS = 400


def find_collisions(
    factory: Factory,
    history: Iterable[Mapping[str, Any]] | None = None,
    *,
    families: Iterable[str] | None = None,
    perturbations: Iterable[str] | None = None,
    seed: int = 0,
    shrink_attempts: int = SHRINK_ATTEMPTS,
) -> Collisions:
    """Looks for two histories whose right answers differ, and that a system answers alike.

    Args:
        factory: Takes a folder and returns a `System`. The same folder again means that memory, restarted.
        history: The events at whose start, middle and end each change is made. By default a seeded stream.
        families: Only these families of questions.
        perturbations: Only these changes.
        seed: Of the stream.
        shrink_attempts: Bounds the work of cutting each counter-example down.

    Raises:
        Error: The system raised. The code is "system-failed".

    Examples:
        >>> class Forgetful:
        ...     def __init__(self, folder): ...
        ...     def add(self, events): ...
        ...     def answer(self, question):
        ...         return 0
        >>> bool(find_collisions(Forgetful, families=["count"], perturbations=["exception"]).collisions)
        True
    """
    events = list(Stream(SIZE, seed)) if history is None else in_order(checked(history))
    plain = [_unconditional(event) for event in events if not is_beyond_the_oracle(event)]
    search = Search(factory, shrink_attempts=check_whole(shrink_attempts, "the number of shrink attempts"))
    if left_out := len(events) - len(plain):
        message = f"{left_out:,} events that correct, retract, expire or decide something were left out"
        search.notes.append(Note("not-modelled", message))
    found = search.run(
        plain,
        check_families(FAMILIES if families is None else families),
        _check_perturbations(PERTURBATIONS if perturbations is None else perturbations),
        seed,
    )
    if not found.pairs:
        reasons = "".join(f"; {note.message}" for note in found.notes)
        raise InvalidInput(
            f"nothing was tested: these perturbations change no answer in these families{reasons}"
        )
    return found


def assert_no_collisions(
    factory: Factory, history: Iterable[Mapping[str, Any]] | None = None, **options: Any
) -> Collisions:
    """Raises `AssertionError`, with the counter-examples, if `find_collisions` finds any.

    `factory`, `history` and `options` are passed on to it.

    Examples:
        >>> from onceward.lab.product import Onceward
        >>> _ = assert_no_collisions(Onceward, families=["count"], perturbations=["duplicate"])
    """
    __tracebackhide__ = True
    found = find_collisions(factory, history, **options)
    if found.collisions:
        raise AssertionError(f"the system merges histories whose answers differ\n\n{found}")
    return found


class Search:
    def __init__(self, factory: Factory, *, shrink_attempts: int, tolerance: Tolerance = EXACT) -> None:
        self._factory = factory
        self._shrink_attempts = shrink_attempts
        self._tolerance = tolerance
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._collided: dict[tuple[str, str], dict[int, tuple[Pair, Question]]] = defaultdict(dict)
        self._played = 0
        self.first_wrong: str | None = None
        self.first_withheld: Question | None = None
        self.notes: list[Note] = []

    def run(
        self, history: Sequence[Event], families: Sequence[str], perturbations: Sequence[str], seed: int
    ) -> Collisions:
        if "drop" in perturbations and not self._can_lose_chunk():
            perturbations = [name for name in perturbations if name != "drop"]
            self.notes.append(Note("not-tested", "no chunk was dropped, as the system has no lose_chunk()"))
        for name, pair, questions in _pairs(history, perturbations, seed):
            self._try(name, pair, [question for question in questions if question.family in families])
        tallies = {family: self._tallies[family] for family in families if family in self._tallies}
        if silent := [family for family, tally in tallies.items() if tally.abstained == tally.asked]:
            self.notes.append(Note("unanswered", f"it abstained on every pair for: {', '.join(silent)}"))
        if self.first_wrong:
            self.notes.append(
                Note("wrong-answers", f"it was also wrong without colliding: {self.first_wrong}")
            )
        collisions = tuple(
            self._shrunk(name, *next(iter(pairs.values())), len(pairs))
            for (name, _), pairs in self._collided.items()
        )
        return Collisions(collisions, self._played, tallies, tuple(self.notes))

    def _can_lose_chunk(self) -> bool:
        with trial(self._factory) as system:
            return system.can_lose_chunk

    def _try(self, name: str, pair: Pair, questions: list[Question]) -> None:
        rights = zip(questions, pair.right_answers(questions), strict=True)
        telling = {question: right for question, right in rights if not same(*right)}
        if not telling:
            return
        self._played += 1
        played = pair.replies(self._factory, list(telling))
        for (question, right), replies in zip(telling.items(), played, strict=True):
            tally = self._tallies[question.family]
            tally.asked += 1
            if self._merged(right, replies):
                tally.collided += 1
                self._record(name, pair, question)
            elif wrong := self._wrong(right, replies):
                tally.wrong += 1
                self.first_wrong = self.first_wrong or f"to {question.text!r} {wrong}"
            elif any(reply.abstained for reply in replies):
                tally.abstained += 1
                if _withheld(pair, question, right, replies):
                    self.first_withheld = self.first_withheld or question

    def _merged(self, right: tuple[Any, Any], replies: tuple[Reply, Reply]) -> bool:
        a, b = replies
        return (
            not (a.abstained or b.abstained)
            and same(a.value, b.value)
            and self._tolerance.tells_apart(*right)
        )

    def _wrong(self, right: tuple[Any, Any], replies: tuple[Reply, Reply]) -> str | None:
        for value, reply in zip(right, replies, strict=True):
            if not reply.abstained and not self._tolerance.allows(reply.value, value):
                return f"it gave {reply.value!r}, not {value!r}"
        return None

    def _collides(self, pair: Pair, question: Question) -> bool:
        (right,) = pair.right_answers([question])
        return not same(*right) and self._merged(right, pair.replies(self._factory, [question])[0])

    def _record(self, name: str, pair: Pair, question: Question) -> None:
        # A fault is blamed only for a collision that needs it; else the repair would be the wrong one.
        otherwise = PERTURBATIONS[name].otherwise
        if otherwise and self._collides(calm := pair.without_faults(), question):
            name, pair = otherwise, calm
        self._collided[name, question.family].setdefault(self._played, (pair, question))

    def _shrunk(self, name: str, pair: Pair, question: Question, pairs: int) -> Collision:
        pair, minimal = shrink(pair, lambda fewer: self._collides(fewer, question), self._shrink_attempts)
        (right,), (replies,) = pair.right_answers([question]), pair.replies(self._factory, [question])
        if not self._merged(right, replies):
            raise SystemFailed(
                f"the system collided on {question.text!r}, but not on the same histories again; "
                "its answers must depend on its own history alone"
            )
        repair = f"Retain {PERTURBATIONS[name].distinction}."
        if not PERTURBATIONS[name].otherwise:
            repair += f" This question needs {FAMILIES[question.family].needs}."
        steps = (pair.before, pair.a, pair.b, pair.after)
        return Collision(name, question, *steps, right, replies[0].value, repair, pairs, minimal)


def _withheld(pair: Pair, question: Question, right: tuple[Any, Any], replies: tuple[Reply, Reply]) -> bool:
    """Tells whether an answer was withheld.

    To abstain is fair where there is no value, or the name is new.
    """
    for history, value, reply in zip(pair.histories, right, replies, strict=True):
        if reply.abstained and value is not None and (value or names_in(history) >= set(question.about)):
            return True
    return False


def _pairs(
    history: Sequence[Event], perturbations: Sequence[str], seed: int
) -> Iterator[tuple[str, Pair, list[Question]]]:
    rng = random.Random(seed)
    probes = {place: Probe(history, place, rng) for place in places(history, rng)}
    for name in perturbations:
        for place, probe in probes.items():
            for core in PERTURBATIONS[name].pairs(probe):
                pair = Pair((*history[:place], *core.before), core.a, core.b, (*core.after, *history[place:]))
                yield name, pair, core.questions()


def _unconditional(event: Event) -> Event:
    """Strips a fact of its references to other events, since shrinking removes those."""
    if "fact" not in event:
        return event
    return {**event, "fact": {k: v for k, v in event["fact"].items() if k not in ("expect", "evidence")}}


def _check_perturbations(names: Iterable[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in names:
        if name not in PERTURBATIONS:
            raise InvalidInput(f"{name!r} is no perturbation; choose from {', '.join(PERTURBATIONS)}")
    return names
