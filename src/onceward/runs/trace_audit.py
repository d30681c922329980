"""What one trace says of itself: its fallbacks, its unfinished turns, and its cost as it grows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from onceward.core.errors import InvalidInput, located_at
from onceward.core.results import Note
from onceward.core.values import is_number, nearest
from onceward.runs.files import Trace, read_lines
from onceward.runs.repeats import Repeat, find_repeats, flattened, input_field
from onceward.tracing.turn import Turn, is_ours

_FALLBACK_LABEL = re.compile(r"(?:^|\.)(?:is_?|used_?)?fallback(?:_?(?:cause|reason|used))?$", re.IGNORECASE)
_MEASURES = ("input_tokens", "output_tokens", "cost_usd", "latency_ms")


@dataclass(frozen=True, slots=True)
class AuditedTurn:
    """A turn's place in the trace, counted from 1, and what it took. None is unknown."""

    turn: int
    status: str | None = None
    fallbacks: tuple[str, ...] = ()
    calls: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None


@dataclass(frozen=True, slots=True)
class Growth:
    """A measure's mean over the first quarter of the turns, and over the last."""

    early: float
    late: float


@dataclass(frozen=True, slots=True)
class Audit:
    """What one trace says of itself.

    `fallbacks` and `failed` give the turns of each cause. `repeats` are suspicions, not findings.
    """

    turns: int
    fallbacks: Mapping[str, tuple[int, ...]]
    failed: Mapping[str, tuple[int, ...]]
    unfinished: tuple[int, ...]
    never_run: int
    repeats: tuple[Repeat, ...]
    input_field: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    growth: Mapping[str, Growth]
    by_turn: tuple[AuditedTurn, ...]
    notes: tuple[Note, ...] = ()

    @property
    def sound(self) -> bool:
        """Whether every turn ran and finished, and none is labelled as a fallback."""
        return not (self.fallbacks or self.failed or self.unfinished or self.never_run)


def audit(trace: Trace, *, input: str | None = None) -> Audit:
    """Reports a trace's fallbacks, failures and cost, and fallbacks that it suspects but are not labelled.

    Args:
        trace: A file or its turns, of any program.
        input: The field that holds a turn's input, which is otherwise guessed.

    Raises:
        InvalidInput: The trace cannot be read, or has no turns.

    Examples:
        >>> audit([onceward.Agent(memory, ScriptedModel(["Hello."])).turn("Hi")]).sound
        True
    """
    if not (lines := read_lines(trace)):
        raise InvalidInput("the trace has no turns")
    own = list(_parsed(lines)) if all(map(is_ours, lines)) else []
    if own:
        rows = [_said(number, turn) for number, turn in enumerate(own)]
        turns = [_of_ours(number, turn) for number, turn in enumerate(own, 1)]
    else:
        rows = [flattened(line) for line in lines]
        turns = [_of_anyone(number, row) for number, row in enumerate(rows, 1)]
    given = _input_among(rows, input or ("message" if own else None))
    # Ours are known to carry their labels; a group that another tool has labelled whole is no secret either.
    repeats = [
        repeat
        for repeat in (find_repeats(rows, given) if given else ())
        if not all(turns[number - 1].fallbacks for number in repeat.turns)
    ]
    declared = {turn.run.id: turn.run.turns for turn in own if turn.run.turns}
    return Audit(
        turns=len(turns),
        fallbacks=_by_cause((turn.turn, cause) for turn in turns for cause in turn.fallbacks),
        failed=_by_cause((number, turn.error.cause) for number, turn in enumerate(own, 1) if turn.error),
        unfinished=tuple(turn.turn for turn in turns if turn.status == "unfinished"),
        never_run=max(0, sum(declared.values()) - sum(turn.run.id in declared for turn in own)),
        repeats=tuple(repeats),
        input_field=given,
        input_tokens=_total(turns, "input_tokens"),
        output_tokens=_total(turns, "output_tokens"),
        cost_usd=_total(turns, "cost_usd"),
        growth={measure: growth for measure in _MEASURES if (growth := _growth(turns, measure))},
        by_turn=tuple(turns),
        notes=tuple(_notes(own, turns, given)),
    )


def _parsed(lines: Sequence[Mapping[str, Any]]) -> Iterator[Turn]:
    for number, line in enumerate(lines, 1):
        with located_at(f"turn {number}"):
            yield Turn.parse(line)


def _said(number: int, turn: Turn) -> dict[str, str]:
    """A server, or a gateway before it, can still answer with a stock reply that nobody labelled."""
    return flattened({"message": turn.message, "reply": turn.reply or number})


def _of_ours(number: int, turn: Turn) -> AuditedTurn:
    usage = turn.usage
    return AuditedTurn(
        number,
        turn.status,
        tuple(dict.fromkeys(note.cause for note in turn.fallbacks)),
        len(turn.calls),
        usage.input_tokens if usage else None,
        usage.output_tokens if usage else None,
        turn.cost_usd,
        turn.latency_ms if turn.status != "unfinished" else None,
    )


def _of_anyone(number: int, row: Mapping[str, str]) -> AuditedTurn:
    def figure(*names: str) -> Any:
        values = (json.loads(row[key]) for name in names for key in (name, f"usage.{name}") if key in row)
        return next((value for value in values if is_number(value) and abs(value) < 1e15), None)

    labels = [json.loads(value) for name, value in row.items() if _FALLBACK_LABEL.search(name)]
    causes = [
        label
        for label in labels
        if isinstance(label, str) and label.lower() not in ("", "none", "false", "no")
    ]
    return AuditedTurn(
        number,
        fallbacks=tuple(causes or (["no-cause-given"] if True in labels else [])),
        input_tokens=figure("input_tokens", "prompt_tokens"),
        output_tokens=figure("output_tokens", "completion_tokens"),
        cost_usd=figure("cost_usd", "cost"),
        latency_ms=figure("latency_ms", "duration_ms"),
    )


def _input_among(rows: Sequence[Mapping[str, str]], named: str | None) -> str | None:
    if named is None:
        return input_field(rows)
    known = {name for row in rows for name in row}
    if named not in known:
        raise InvalidInput(f"no turn has the field {named!r}; the nearest is {nearest(named, known)!r}")
    return named


def _by_cause(pairs: Iterator[tuple[int, str]]) -> dict[str, tuple[int, ...]]:
    turns = defaultdict(list)
    for number, cause in pairs:
        turns[cause].append(number)
    return {cause: tuple(turns[cause]) for cause in sorted(turns, key=lambda cause: -len(turns[cause]))}


def _total(turns: Sequence[AuditedTurn], measure: str) -> Any:
    values = [getattr(turn, measure) for turn in turns]
    return None if None in values else sum(values)


def _growth(turns: Sequence[AuditedTurn], measure: str) -> Growth | None:
    quarter = max(1, len(turns) // 4)
    early, late = (
        [value for turn in some if (value := getattr(turn, measure)) is not None]
        for some in (turns[:quarter], turns[-quarter:])
    )
    return Growth(fmean(early), fmean(late)) if early and late and len(turns) > 1 else None


def _notes(own: Sequence[Turn], turns: Sequence[AuditedTurn], given: str | None) -> Iterator[Note]:
    if not own:
        yield Note(
            "foreign-trace", "this trace is not Onceward's, so whether its turns finished is not known"
        )
    if given is None:
        yield Note(
            "no-input", "no field looks like an input, so repeats were not sought; name it with --input"
        )
    if unpriced := sum(turn.cost_usd is None for turn in turns):
        yield Note("unknown-cost", f"the cost of {unpriced} of {len(turns)} turns is not known")
    if any(turn.run.mode == "replay" for turn in own):
        yield Note("replayed", "usage and cost are those of the recorded calls; latency is the replay's own")
    if flagged := [str(number) for number, turn in enumerate(own, 1) if turn.unshown_citations]:
        yield Note("unshown-citation", f"replies cite what was not shown in turns {', '.join(flagged)}")
