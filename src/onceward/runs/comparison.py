"""Comparing two runs. Each turn is judged on its own inputs, and every difference needs a named cause."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from onceward.core.conditions import leaves
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.values import nearest
from onceward.runs import own_traces
from onceward.runs.files import Trace, read_lines
from onceward.runs.own_traces import Line, values_at
from onceward.runs.paths import MISSING, Path, children, equal, find, split
from onceward.runs.policy import BUILT_IN, EXACT, EXCLUDED, Policy, is_jitter
from onceward.runs.ties import only_near_ties, ranking_at
from onceward.tracing.turn import is_ours

Verdict = Literal["equivalent", "different", "inconclusive"]
Kind = Literal["hard", "unattributed", "tolerated", "drift"]


@dataclass(frozen=True, slots=True)
class Difference:
    """One field that differs. `why` is its mechanism, or why it has none; `missing` is the run without it."""

    path: str
    kind: Kind
    why: str
    a: Any = None
    b: Any = None
    missing: Literal["a", "b", "both"] | None = None


@dataclass(frozen=True, slots=True)
class ComparedTurn:
    """A turn, counted from 1. It is clean if its inputs were identical."""

    turn: int
    clean: bool
    differences: tuple[Difference, ...]

    def count(self, kind: Kind) -> int:
        """Counts its differences of one `kind`."""
        return sum(difference.kind == kind for difference in self.differences)


@dataclass(frozen=True, slots=True)
class Amendment:
    """The comparison uses another policy than a run was recorded under."""

    recorded: tuple[str, ...]
    used: str
    date: str | None
    reason: str | None

    def __str__(self) -> str:
        date, reason = self.date or "no date given", self.reason or "no reason given"
        return (
            f"recorded under policy {', '.join(self.recorded)}, compared under {self.used} ({date}: {reason})"
        )


@dataclass(frozen=True, slots=True)
class Comparison:
    """Both verdicts and what they rest on. `by_turn` holds the turns that differ at all."""

    verdict: Verdict
    strict_verdict: Verdict
    turns: int
    clean_turns: int
    hard_in_clean_turns: int
    hard_downstream: int
    unattributed: int
    tolerated: Mapping[str, int]
    first_drift: int | None
    first_hard: int | None
    agreed_despite_drift: tuple[int, ...]
    by_turn: tuple[ComparedTurn, ...]
    policy: str
    amendment: Amendment | None = None
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return (
            f"{self.verdict} (strict: {self.strict_verdict}); {self.clean_turns} of {self.turns} turns clean"
        )


def compare(a: Trace, b: Trace, policy: Policy | None = None) -> Comparison:
    """Compares two runs, judging each turn on its own inputs.

    Args:
        a: A trace file, or its turns.
        b: The other.
        policy: Says what each field's difference means. Only Onceward's own traces need none.

    Raises:
        InvalidInput: A run has no turns, or a path of the policy matches no field.

    Examples:
        >>> run = [{"question": "Hi", "intent": "greet"}]
        >>> compare(run, run, policy=Policy(inputs=("question",), exact=("intent",))).verdict
        'equivalent'
    """
    a, b = read_lines(a), read_lines(b)
    if not a or not b:
        raise InvalidInput(f"run {'B' if a else 'A'} has no turns")
    ours = all(map(is_ours, (*a, *b)))
    if policy is None and not ours:
        raise InvalidInput("these are not both Onceward's traces, so give a policy (--policy FILE)")
    if policy is not None:
        _check_paths(policy, [*a, *b])
    used = policy or BUILT_IN
    notes = tuple(own_traces.notes_on(a, b)) if ours else ()
    recorded = tuple(str(found) for found in values_at([*a, *b], "run.policy") if ours and found)
    amendment = Amendment(recorded, used.hash, used.amended_on, used.amended_because)
    are_apart = ours and policy is None and own_traces.held_apart(a, b)
    if are_apart:
        a, b = own_traces.without_thread_and_time(a), own_traces.without_thread_and_time(b)
        notes = (*notes, Note("held-apart", "these conversations' threads, times and ids are not compared"))
    if ours:
        a, b = own_traces.normalised(a), own_traces.normalised(b)
    modes = values_at([*a, *b], "run.mode") if ours else []
    judge = _Judge(policy, ours=ours, modes=modes, are_apart=are_apart)
    pairs = _paired(a, b, used.key or ("turn" if ours else None))
    declared = [turns for turns in values_at([*a, *b], "run.turns") if ours and type(turns) is int]
    if max(declared, default=0) > len(pairs):
        pairs.append((None, None))
    turns = [judge.judge(number, *pair) for number, pair in enumerate(pairs, 1)]
    return _summary(turns, used, amendment if set(recorded) - {used.hash} else None, notes)


def _check_paths(policy: Policy, lines: Sequence[Line]) -> None:
    """Refuses a path that matches nothing, since a misspelt one would let the comparison pass unchecked."""
    for path in policy.paths():
        if not any(True for line in lines for _ in find(line, split(path))):
            known = {name[1:] for line in lines[:50] for name, _ in leaves("", line)}
            guess = nearest(path, known, cutoff=0.6)
            hint = f"; the nearest is {guess!r}" if guess else ""
            raise InvalidInput(f"the policy's path {path!r} matches no field in either run{hint}")


def _paired(a: Sequence[Line], b: Sequence[Line], key: str | None) -> list[tuple[Line | None, Line | None]]:
    left, right = _keyed(a, key, "A"), _keyed(b, key, "B")
    keys = list(left | right)
    if all(name.isdecimal() for name in keys):
        keys.sort(key=int)
    return [(left.get(name), right.get(name)) for name in keys]


def _keyed(lines: Sequence[Line], key: str | None, run: str) -> dict[str, Line]:
    keyed: dict[str, Line] = {}
    for number, line in enumerate(lines, 1):
        value = next(find(line, split(key)), None) if key else number
        if value is None or keyed.setdefault(json.dumps(value), line) is not line:
            raise InvalidInput(f"turn {number} of run {run} has no {key!r} of its own; is it one run?")
    return keyed


class _Field(NamedTuple):
    """A field that differs, with what the policy says of it."""

    path: Path
    a: Any
    b: Any
    is_input: bool
    rule: str | None
    jittered: bool


class _Judge:
    """Judges turns in order, remembering whether anything so far could have made the inputs drift."""

    def __init__(self, policy: Policy | None, *, ours: bool, modes: Sequence[Any], are_apart: bool) -> None:
        self._policy = policy
        self._ours = ours
        self._lockstep = "lockstep" in modes
        self._replay = "replay" in modes
        # Only a script sees to it that two runs begin with the same memory.
        self._drift_from = "what each memory held before" if are_apart else None

    def judge(self, number: int, a: Line | None, b: Line | None) -> ComparedTurn:
        if a is None or b is None:
            side: Any = "b" if a is not None else "a" if b is not None else "both"
            where = "both runs, which end before their script" if side == "both" else f"run {side.upper()}"
            missing = Difference("", "unattributed", f"the turn is missing from {where}", missing=side)
            return ComparedTurn(number, False, (missing,))
        policy = self._policy or own_traces.built_in_for(a, b)
        fields = [_field(a, b, policy, *found) for found in _differing(a, b, (), policy)]
        clean = not any(field.is_input for field in fields)
        own_cause = next((f"{field.rule} at turn {number}" for field in fields if field.jittered), None)
        differences = [
            _difference(field, *ruling) for field in fields if (ruling := self._rule(field, clean, own_cause))
        ]
        if first := next((found for found in differences if found.kind == "tolerated"), None):
            self._drift_from = self._drift_from or f"{first.why} at turn {number}"
        return ComparedTurn(number, clean, tuple(differences))

    def _rule(self, field: _Field, clean: bool, own_cause: str | None) -> tuple[Kind, str] | None:
        if self._ours and field.path[0] == "run":
            return None
        if self._ours and field.path == ("message",):
            return "unattributed", "the messages differ"
        if field.is_input and self._lockstep:
            return "unattributed", "under lockstep the inputs must be identical"
        if is_jitter(field.rule):
            return self._of_ranking(field, clean)
        if field.is_input:
            return self._of_input(field, self._drift_from or own_cause)
        return self._of_output(field.rule)

    def _of_ranking(self, field: _Field, clean: bool) -> tuple[Kind, str]:
        if field.jittered:
            return "tolerated", str(field.rule)
        if self._drift_from and not clean:
            return "drift", f"after {self._drift_from}"
        return "unattributed", f"this is not {field.rule}: the scores are not near ties"

    def _of_input(self, field: _Field, cause: str | None) -> tuple[Kind, str]:
        if cause is None:
            return "unattributed", "the inputs differ before any tolerated difference could explain it"
        return ("hard", "it must be exact") if field.rule == EXACT else ("drift", f"after {cause}")

    def _of_output(self, rule: str | None) -> tuple[Kind, str] | None:
        if rule is None:
            return "unattributed", "the field is in no list of the policy"
        if rule == EXCLUDED:
            return None
        if rule == EXACT:
            return "hard", "it must be exact"
        return ("unattributed", f"a replay tolerates no {rule}") if self._replay else ("tolerated", rule)


def _differing(a: Any, b: Any, path: Path, policy: Policy) -> Iterator[tuple[Path, Any, Any]]:
    """The fields that differ, each no deeper than it takes to find its rule and to name it."""
    if equal(a, b):
        return
    left, right = children(a), children(b)
    alike = type(a) is type(b) or any(value is MISSING or value is None for value in (a, b))
    inside = policy.looks_inside(path) or (isinstance(a, Mapping) and isinstance(b, Mapping))
    deeper = [
        found
        for steps in (left | right if alike and inside else ())
        for found in _differing(left.get(steps, MISSING), right.get(steps, MISSING), path + steps, policy)
    ]
    yield from deeper or [(path, a, b)]


def _field(a: Line, b: Line, policy: Policy, path: Path, left: Any, right: Any) -> _Field:
    is_input, rule = policy.rule_for(path)
    return _Field(path, left, right, is_input, rule, is_jitter(rule) and _tied(a, b, path, policy))


def _tied(a: Line, b: Line, path: Path, policy: Policy) -> bool:
    left, right = (ranking_at(line, path, policy.scores) for line in (a, b))
    return (left is None and right is None) or only_near_ties(left or {}, right or {}, policy.near_tie)


def _difference(field: _Field, kind: Kind, why: str) -> Difference:
    difference = Difference(".".join(field.path), kind, why, field.a, field.b)
    if field.a is MISSING:
        return replace(difference, a=None, missing="a")
    return replace(difference, b=None, missing="b") if field.b is MISSING else difference


def _summary(
    turns: list[ComparedTurn], policy: Policy, amendment: Amendment | None, notes: tuple[Note, ...]
) -> Comparison:
    clean = [turn for turn in turns if turn.clean]
    drifted = [turn for turn in turns if not turn.clean and turn.differences[0].path]
    hard, downstream = (sum(turn.count("hard") for turn in some) for some in (clean, drifted))
    unattributed = sum(turn.count("unattributed") for turn in turns)
    too_few = len(clean) < policy.min_clean
    if too_few:
        message = f"{len(clean)} turns are clean, and the policy asks for {policy.min_clean}; try --lockstep"
        notes = (*notes, Note("too-few-clean", message))

    def verdict(failures: int) -> Verdict:
        return "inconclusive" if too_few else "different" if failures else "equivalent"

    mechanisms = (found.why for turn in turns for found in turn.differences if found.kind == "tolerated")
    return Comparison(
        verdict=verdict(hard + unattributed),
        strict_verdict=verdict(hard + unattributed + downstream),
        turns=len(turns),
        clean_turns=len(clean),
        hard_in_clean_turns=hard,
        hard_downstream=downstream,
        unattributed=unattributed,
        tolerated=dict(Counter(mechanisms)),
        first_drift=next((turn.turn for turn in drifted), None),
        first_hard=next((turn.turn for turn in turns if turn.count("hard")), None),
        agreed_despite_drift=tuple(turn.turn for turn in drifted if _agrees(turn)),
        by_turn=tuple(turn for turn in turns if turn.differences),
        policy=policy.hash,
        amendment=amendment,
        notes=notes,
    )


def _agrees(turn: ComparedTurn) -> bool:
    return not turn.count("hard") and not turn.count("unattributed")
