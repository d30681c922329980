"""Comparisons and audits in words, a line at a time."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from operator import eq

from onceward.core.values import quoted
from onceward.runs.comparison import ComparedTurn, Comparison, Difference
from onceward.runs.trace_audit import Audit

_VALUE_CHARACTERS = 70


def ranges(numbers: Sequence[int]) -> str:
    """Such as "1-3, 7"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs) or "none"


def figure(value: float | None, measure: str = "") -> str:
    if value is None:
        return "unknown"
    return f"${value:.4f}" if measure == "cost_usd" else f"{value:,.0f}"


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    # Turns that only drifted, in the same fields, are told together.
    for _, alike in groupby(comparison.by_turn, _drift_alone):
        turns = list(alike)
        yield from _turn_lines(turns[0], [turn.turn for turn in turns])
    tolerated = ", ".join(f"{name} {count}" for name, count in comparison.tolerated.items())
    if comparison.by_turn:
        yield ""
    yield f"clean turns: {comparison.clean_turns} of {comparison.turns}"
    yield f"first drift: {_turn(comparison.first_drift)}"
    yield f"first hard difference: {_turn(comparison.first_hard)}"
    yield f"hard differences in clean turns: {comparison.hard_in_clean_turns}"
    yield f"hard differences downstream: {comparison.hard_downstream}"
    yield f"unattributed: {comparison.unattributed}"
    yield f"tolerated: {tolerated or 'none'}"
    yield f"turns that agreed although their context differed: {ranges(comparison.agreed_despite_drift)}"
    if comparison.amendment:
        yield f"amendment: {comparison.amendment}"
    yield f"verdict: {comparison.verdict}"
    yield f"strict verdict: {comparison.strict_verdict}"


def _turn(number: int | None) -> str:
    return "none" if number is None else f"turn {number}"


def _drift_alone(turn: ComparedTurn) -> object:
    drifted = turn.count("drift") == len(turn.differences)
    return [difference.path for difference in turn.differences] if drifted else turn.turn


def _turn_lines(turn: ComparedTurn, numbers: list[int]) -> Iterator[str]:
    standing = "clean" if turn.clean else "downstream of drift" if turn.differences[0].path else "missing"
    yield f"turn{'s' if numbers[1:] else ''} {ranges(numbers)} ({standing})"
    for kind in ("hard", "unattributed"):
        for _, alike in groupby((found for found in turn.differences if found.kind == kind), _lacking):
            yield from _difference_lines(*alike)
    for kind in ("tolerated", "drift"):
        for why in dict.fromkeys(found.why for found in turn.differences if found.kind == kind):
            paths = [found.path for found in turn.differences if (found.kind, found.why) == (kind, why)]
            yield f"  {kind} ({why}): {', '.join(paths)}"


def _lacking(difference: Difference) -> object:
    """The fields of one item that a run lacks are told together."""
    parent = difference.path.rpartition(".")[0]
    return (parent, difference.missing, difference.why) if parent and difference.missing else difference.path


def _difference_lines(difference: Difference, *siblings: Difference) -> Iterator[str]:
    heading = f"  {difference.kind}: {difference.path or difference.why}"
    why = f" ({difference.why})" if difference.kind == "unattributed" else ""
    if not difference.path:
        yield heading
    elif difference.missing:
        side = "b" if difference.missing == "a" else "a"
        value, *more = (quoted(getattr(each, side))[:_VALUE_CHARACTERS] for each in (difference, *siblings))
        names = (each.path.rpartition(".")[2] for each in siblings)
        beside = "".join(f", {name} = {value}" for name, value in zip(names, more, strict=True))
        yield f"{heading} = {value}{beside} only in {side.upper()}{why}"
    else:
        yield heading + why
        yield from _values(difference)


def _values(difference: Difference) -> Iterator[str]:
    """Both values, from just before where they part."""
    texts = {"a": quoted(difference.a), "b": quoted(difference.b)}
    same = len(list(takewhile(bool, map(eq, texts["a"], texts["b"]))))
    start = same - 20 if same > _VALUE_CHARACTERS - 20 else 0
    for side, text in texts.items():
        end = start + _VALUE_CHARACTERS
        yield f"    {side.upper()}: {'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}"


def audit_lines(audit: Audit) -> Iterator[str]:
    fell_back = sum(bool(turn.fallbacks) for turn in audit.by_turn)
    yield f"turns: {audit.turns}" + (f", and {audit.never_run} that never ran" if audit.never_run else "")
    yield f"labelled fallbacks: {fell_back} of {audit.turns} turns"
    yield from (
        f"  {cause}: {len(turns)} (turns {ranges(turns)})" for cause, turns in audit.fallbacks.items()
    )
    if audit.by_turn[0].status:
        yield f"failed: {sum(map(len, audit.failed.values()))}"
        yield from (
            f"  {cause}: {len(turns)} (turns {ranges(turns)})" for cause, turns in audit.failed.items()
        )
        yield f"unfinished: {len(audit.unfinished)}" + (
            f" (turns {ranges(audit.unfinished)})" if audit.unfinished else ""
        )
    for repeat in audit.repeats:
        yield f"suspected unlabelled fallback: {len(repeat.turns)} of {audit.turns} turns"
        yield from (f"  {name} = {quoted(value)[:200]}" for name, value in repeat.values.items())
        yield f"  in turns {ranges(repeat.turns)}"
        yield f"  with inputs as unlike as {', '.join(map(quoted, repeat.example_inputs))}"
    if audit.input_field and not audit.repeats:
        yield f"no values repeat suspiciously across different inputs (field {quoted(audit.input_field)})"
    tokens = f"{figure(audit.input_tokens)} tokens in, {figure(audit.output_tokens)} out"
    yield f"total: {tokens}, cost {figure(audit.cost_usd, 'cost_usd')}"
    for measure, growth in audit.growth.items():
        early, late = (figure(value, measure) for value in (growth.early, growth.late))
        yield f"{measure} a turn: {early} in the first quarter, {late} in the last"
