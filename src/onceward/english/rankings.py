"""Fits a question's links to a ranking: the group or the row with the most or the least."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.english.intents import asked_for, counted, label_of_rows, measure_of, measured
from onceward.english.links import Cue, Noun, Remark
from onceward.english.parts import Parts, Reading
from onceward.english.signals import IMPLIED, SECOND_CHOICE
from onceward.query.plans import COUNT, Aggregate, Listing, Measure
from onceward.query.predicates import Compares, Joined, sole_condition
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term


def rankings(parts: Parts) -> Iterator[Reading]:
    if more := parts.cue("more"):
        yield from _comparisons(parts, more)
    cue = parts.cue("most", "top") or parts.cue("extreme")
    if not cue or parts.is_yes_or_no:
        return
    shown = _ranked_nouns(parts, cue)
    rest = [noun for noun in parts.nouns if all(noun.term != other.term for other in shown)]
    asked = list(asked_for(parts, shown))
    # "The slowest request" is a row, and "the longest duration" a number.
    rows = [*parts.row_nouns, *(test for test in parts.tests if not test.named and not test.lead)]
    is_about_a_row = not asked and any(row.start < cue.start or not parts.measures for row in rows)
    give, top = (
        "most" if cue.argument in ("most", "max") else "least",
        int(parts.how_many.value) if parts.how_many else 1,
    )
    for show, *remarks in [label_of_rows(parts)] if is_about_a_row else asked:
        remarks += [cue, parts.how_many, parts.cue("most"), parts.cue("count")]
        for measure, *more_remarks in _ranked_by(parts, cue, rest):
            is_period, is_time = isinstance(show[0], Bucket | Cycle), show[0] == Term(TIME)
            is_of_rows = bool(show[1:] or is_about_a_row or parts.row_nouns or parts.cue("where")) or is_time
            if (
                measure.op in ("max", "min")
                and not is_period
                and (is_of_rows or any(map(parts.is_measure, shown)))
            ):
                listing = Listing(
                    tests=parts.predicates(),
                    show=show,
                    order=measure.term,
                    descending=give == "most",
                    top=top,
                )
                yield parts.reading(listing, *remarks, *more_remarks)
            elif not show[1:] and (show[0].path != TEXT or shown or parts.vocabulary.lines(TEXT).strip()):
                by = Bucket(TIME, unit="day") if is_time else show[0]
                plan = Aggregate(tests=parts.predicates(), measures=(measure,), by=by, give=give, top=top)
                # "Which hosts have the most" does not say how many.
                is_open = is_time or is_about_a_row or (top == 1 and any(noun.plural for noun in shown))
                yield parts.reading(plan, *remarks, *more_remarks, is_open and IMPLIED)
                if by == Bucket(TIME, unit="hour"):
                    yield parts.reading(
                        replace(plan, by=Cycle(TIME, unit="hour")), *remarks, *more_remarks, SECOND_CHOICE
                    )


def _ranked_nouns(parts: Parts, cue: Cue) -> list[Noun]:
    """What is ranked stands first in "which host has the most", and follows in "the busiest host"."""
    before = [noun for noun in parts.nouns if noun.start < cue.start]
    later = [noun for noun in parts.nouns if noun.start > cue.start]
    if before:
        # In "when was the temperature highest", the last of them is the measure.
        is_measured = parts.is_measure(before[-1]) and not any(map(parts.is_measure, later))
        return (
            before[:-1]
            if is_measured and (cue.kind == "extreme" or before[1:] or parts.row_nouns)
            else before
        )
    if parts.cue("who", "when", "where") or any(row.start < cue.start for row in parts.row_nouns):
        return []
    is_frequency = cue.measure == "often" or cue.kind == "top"
    return [
        noun
        for noun in later
        if (is_frequency or not parts.is_measure(noun)) and (noun is not parts.group or cue.kind == "top")
    ][:1]


def _ranked_by(parts: Parts, cue: Cue, rest: list[Noun]) -> Iterator[tuple[Measure, *tuple[Remark, ...]]]:
    stat, measures = parts.cue("stat"), [noun for noun in rest if parts.is_measure(noun)]
    is_vague = cue.measure == "?" or (
        cue.kind == "top" and not (parts.cue("count") or rest or parts.how_many)
    )
    vague, is_extreme = is_vague and f'"{cue.text}" can mean several things', cue.kind == "extreme"
    if stat:
        yield from (
            (measure_of(stat, term), stat, *remarks, vague)
            for term, *remarks in measured(parts, stat, measures)
        )
        return
    is_present = is_extreme and parts.sentence.has("has", "have") and not parts.rows
    doubt = is_present and "it may ask about each one's latest or usual value"
    for term, *remarks in (
        measured(parts, cue, measures) if is_extreme or measures or cue.measure == "sold" else ()
    ):
        # "The highest amount" of a customer may be one order's, or their total.
        totals_first = not is_extreme or cue.measure == "?"
        has_total = not parts.is_intensive and (measures or not is_extreme)
        end = "max" if cue.argument in ("most", "max") else "min"
        yield Measure(end, term), *remarks, vague, doubt, bool(has_total and totals_first) and SECOND_CHOICE
        if has_total:
            yield Measure("sum", term), *remarks, vague, doubt, not totals_first and SECOND_CHOICE
        if is_extreme and cue.measure and not measures:
            yield Measure("mean", term), *remarks, IMPLIED if parts.row_nouns else SECOND_CHOICE
    if not is_extreme or cue.measure == "?":
        noun = next((noun for noun in rest if noun.plural and noun not in measures), None)
        yield from (
            (*found, vague, cue.measure == "sold" and IMPLIED) for found in counted(parts, noun, None)
        )


def _comparisons(parts: Parts, cue: Cue) -> Iterator[Reading]:
    """Were there more errors on Sunday or Monday?"""
    for test in parts.tests:
        condition, by = sole_condition(test.predicate), None
        if condition and condition.op == "in":
            by = Term(condition.column)
        elif isinstance(test.predicate, Joined) and isinstance(first := test.predicate.tests[0], Compares):
            by = first.term
        if by:
            plan = Aggregate(tests=parts.predicates(), measures=(COUNT,), by=by, give=cue.argument)
            yield parts.reading(plan, cue, "one with no event at all is left out")
