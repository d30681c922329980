"""How a run went. Every count is out of what the script declared, not out of what happened to run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onceward.core.results import Note
from onceward.models.caller import total_cost, total_usage
from onceward.models.chat import Usage
from onceward.runs.reports import figure
from onceward.runs.script import Cue, Script
from onceward.tracing.turn import Turn


@dataclass(frozen=True, slots=True)
class Problem:
    """A failed turn, a failed check, or a fallback that the script does not allow."""

    turn: int
    cause: str
    message: str

    def __str__(self) -> str:
        return f"turn {self.turn}: {self.cause}: {self.message}"


@dataclass(frozen=True, slots=True)
class Played:
    """A run `passed` if it has no problem. The checks of a turn that failed are declared and not run."""

    passed: bool
    turns_declared: int
    turns_finished: int
    checks_declared: int
    checks_run: int
    checks_passed: int
    fallbacks: int
    unexpected_fallbacks: int
    problems: tuple[Problem, ...]
    usage: Usage | None
    cost_usd: float | None
    notes: tuple[Note, ...] = ()
    _turns: tuple[Turn, ...] = ()

    @property
    def turns(self) -> tuple[Turn, ...]:
        return self._turns

    def __str__(self) -> str:
        usage = self.usage
        tokens = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out" if usage else "unknown"
        lines = (
            f"turns: {self.turns_declared} declared, {self.turns_finished} finished",
            f"checks: {self.checks_declared} declared, {self.checks_run} run, {self.checks_passed} passed",
            f"fallbacks: {self.fallbacks}, unexpected: {self.unexpected_fallbacks}",
            f"tokens: {tokens}; cost: {figure(self.cost_usd, 'cost_usd')}",
            f"run {'passed' if self.passed else 'failed'}",
        )
        return "\n".join((*map(str, self.problems), *lines))

    def __repr__(self) -> str:
        return f"<Played: {'passed' if self.passed else 'failed'}, {len(self.problems)} problems>"


def summarise(script: Script, turns: Sequence[Turn], notes: tuple[Note, ...]) -> Played:
    pairs = list(zip(script.turns, turns, strict=True))
    problems = tuple(problem for cue, turn in pairs for problem in _problems(cue, turn))
    declared = sum(len(cue.expect) for cue in script.turns)
    calls = [call for turn in turns for call in turn.calls]
    # A turn that crashed may have made a call that it never recorded.
    whole = all(turn.error is None or turn.error.cause != "crash" for turn in turns)
    if not declared:
        notes = (*notes, Note("no-checks", "the script declares no checks"))
    return Played(
        passed=not problems,
        turns_declared=len(script.turns),
        turns_finished=sum(turn.status == "finished" for turn in turns),
        checks_declared=declared,
        checks_run=sum(len(turn.checks) for turn in turns),
        checks_passed=sum(check.passed for turn in turns for check in turn.checks),
        fallbacks=sum(len(turn.fallbacks) for turn in turns),
        unexpected_fallbacks=sum(len(_unexpected(cue, turn)) for cue, turn in pairs),
        problems=problems,
        usage=total_usage(calls) if whole else None,
        cost_usd=total_cost(calls) if whole else None,
        notes=notes,
        _turns=tuple(turns),
    )


def _unexpected(cue: Cue, turn: Turn) -> list[Note]:
    return [note for note in turn.fallbacks if note.cause not in cue.allow_fallbacks]


def _problems(cue: Cue, turn: Turn) -> Iterator[Problem]:
    if turn.status != "finished":
        yield Problem(turn.turn, "turn-failed", str(turn.error))
    for note in _unexpected(cue, turn):
        yield Problem(turn.turn, "unexpected-fallback", str(note))
    for check in turn.checks:
        if not check.passed:
            yield Problem(turn.turn, "check-failed", f"{check.path}: {check.problem}")
