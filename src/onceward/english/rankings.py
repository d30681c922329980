"""Fits a question's links to a ranking: the group or the row with the most or the least."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.english.clause import Parts, Reading
from onceward.english.counts import EMPTY_GROUPS, counted, measure_of
from onceward.english.links import Choices, Cue, Noun, Remark
from onceward.english.listings import asked_for, label_of_rows
from onceward.english.measures import measured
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
    shown, tests = _ranked_nouns(parts, cue), parts.predicates()
    rest = [noun for noun in parts.nouns if all(noun.term != other.term for other in shown)]
    if cue.kind == "top" and not rest and shown and parts.is_measure(shown[0]):
        rest = shown  # "the top 3 salaries"
    asked = list(asked_for(parts, shown))
    # "The slowest request" is a row, and "the longest duration" a number.
    rows = [*parts.row_nouns, *(test for test in parts.tests if not test.named and not test.lead)]
    wants_row = not asked and any(row.start < cue.start or not parts.measures or parts.group for row in rows)
    is_of_rows = wants_row or parts.row_nouns or parts.cue("where") or any(map(parts.is_measure, shown))
    is_down, top = cue.argument in ("most", "max"), int(parts.how_many.value) if parts.how_many else 1
    also: list[Remark] = [count for count in parts.cues_of("count") if count.start >= cue.start]
    # As in "the second highest".
    ordinal = next((each for each in parts.cues_of("ordinal") if each.end == cue.start), None)
    place = max(int(ordinal.argument), 1) if ordinal else 1
    if place > 1:
        also += [ordinal, "equal values are taken to share a place"]
        asked = asked or [((noun.term,), [noun]) for noun in parts.measures[:1]]
    ranking = Aggregate(tests=tests, give="most" if is_down else "least", top=top, place=place)
    lists_rows = cue.kind == "top" and (wants_row or rest is shown)
    for show, of_show in label_of_rows(parts) if wants_row else asked:
        is_period, is_time = isinstance(show[0], Bucket | Cycle), show[0] == Term(TIME)
        for measure, of_measure in _ranked_by(parts, cue, rest, lists_rows):
            remarks = [*of_show, cue, parts.how_many, parts.cue("most"), *also, *of_measure]
            is_one_row = not is_period and (is_of_rows or is_time or show[1:] or measure.term in show)
            if measure.op in ("max", "min") and is_one_row:
                listing = Listing(tests=tests, show=show, order=measure.term, descending=is_down, top=top)
                yield parts.reading(replace(listing, place=place), *remarks)
            elif not show[1:] and (show[0].path != TEXT or shown or parts.vocabulary.lines(TEXT).strip()):
                by = Bucket(TIME, unit="day") if is_time else show[0]
                plan = replace(ranking, measures=(measure,), by=by)
                # "Which hosts have the most" does not say how many.
                is_open = is_time or wants_row or (top == 1 and any(noun.plural for noun in shown))
                may_be_none = not is_down and top > 1 and bool(tests)
                yield parts.reading(plan, *remarks, is_open and IMPLIED, may_be_none and EMPTY_GROUPS)
                if plan.by == Bucket(TIME, unit="hour"):
                    yield parts.reading(replace(plan, by=Cycle(TIME, unit="hour")), *remarks, SECOND_CHOICE)


def _ranked_nouns(parts: Parts, cue: Cue) -> list[Noun]:
    """What is ranked stands first in "which host has the most", and follows in "the busiest host"."""
    before = [noun for noun in parts.nouns if noun.start < cue.start]
    later = [noun for noun in parts.nouns if noun.start > cue.start]
    if before:
        # In "when was the temperature highest", the last of them is the measure.
        is_measured = parts.is_measure(before[-1]) and not any(map(parts.is_measure, later))
        has_other = cue.kind == "extreme" or before[1:] or parts.row_nouns
        return before[:-1] if is_measured and has_other else before
    if parts.cue("who", "when", "where") or any(row.start < cue.start for row in parts.row_nouns):
        return []
    if cue.kind == "top":
        return [noun for noun in later[:1] if noun is not parts.group]
    return [n for n in later if n is not parts.group and (cue.measure == "often" or not parts.is_measure(n))][
        :1
    ]


def _ranked_by(parts: Parts, cue: Cue, rest: list[Noun], is_of_rows: bool) -> Choices[Measure]:
    measures, is_extreme = [noun for noun in rest if parts.is_measure(noun)], cue.kind == "extreme"
    is_vague = cue.measure == "?" or (
        cue.kind == "top" and not (parts.cue("count") or rest or parts.how_many)
    )
    vague: Remark = is_vague and f'"{cue.text}" can mean several things'
    if stat := parts.cue("stat"):
        for term, used in measured(parts, stat, measures):
            yield measure_of(stat, term), [stat, *used, vague]
        return
    is_present = is_extreme and parts.sentence.has("has", "have") and not parts.rows
    doubts = [vague, is_present and "it may ask about each one's latest or usual value"]
    # "The highest amount" of a customer may be one order's, or their total.
    has_total = not parts.is_intensive and (bool(measures) or not is_extreme) and not is_of_rows
    is_total_first = not is_extreme or cue.measure == "?"
    end = "max" if cue.argument in ("most", "max") else "min"
    if is_extreme or measures or cue.measure == "sold":
        for term, used in measured(parts, cue, measures):
            yield Measure(end, term), [*used, *doubts, has_total and is_total_first and SECOND_CHOICE]
            if has_total:
                yield Measure("sum", term), [*used, *doubts, not is_total_first and SECOND_CHOICE]
            if not (is_extreme or has_total or is_of_rows):
                yield Measure("mean", term), [*used, *doubts, SECOND_CHOICE]
            if is_extreme and cue.measure and not measures:
                yield Measure("mean", term), [*used, IMPLIED if parts.row_nouns else SECOND_CHOICE]
    if is_total_first and not (is_of_rows and measures):
        noun = next((noun for noun in rest if noun.plural and noun not in measures), None)
        for measure, used in counted(parts, noun, None):
            yield measure, [*used, vague, cue.measure == "sold" and IMPLIED]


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
