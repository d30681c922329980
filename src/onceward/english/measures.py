"""Fits a question's links to a total, a mean, an extreme or a percentile, of a column or of gaps."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.english import lexicon
from onceward.english.clause import Parts, Reading
from onceward.english.counts import NO_TOTAL, measure_of
from onceward.english.links import Choices, Cue, Noun, Remark
from onceward.english.signals import IMPLIED, SECOND_CHOICE, Signal
from onceward.query.plans import Aggregate, Gap, Measure
from onceward.query.terms import Term

_NESTED = "it may ask for a measure of another measure"


def measures(parts: Parts) -> Iterator[Reading]:
    yield from (*_of_columns(parts), *_of_gaps(parts))


def measured(parts: Parts, cue: Cue, nouns: list[Noun]) -> Choices[Term]:
    """What a cue such as "average" is of: the next measure, else the last before it, else a guess."""
    after, count = [noun for noun in nouns if noun.start >= cue.end], parts.cue("count")
    for noun in after[:1] or nouns[-1:]:
        # "The average number of guests, in seconds": the column's own name and unit may be said again.
        own = lexicon.SECONDS_IN.get(parts.vocabulary.name(noun.term.path).unit, 0)
        units = [
            link for link in parts.links if link.lead == ("in",) and lexicon.SECONDS_IN.get(link.word) == own
        ]
        is_its_name = count and (count.end == noun.start or count.start > noun.start)
        yield noun.term, [noun, count if is_its_name else None, *units]
    if not after and (cue.measure or not nouns):
        how = parts.cue("how-much")
        yield from parts.implied_measures(how if how and not cue.measure else cue)


def _cues(parts: Parts) -> list[Cue]:
    """The cues that say which measure, or one that the question implies."""
    how, most = parts.cue("how-much"), parts.cue("most")
    if cues := parts.cues_of("stat", "extreme"):
        return cues
    if most and parts.measures:
        return [Cue("extreme", "max" if most.argument == "most" else "min").of(most, IMPLIED)]
    is_sum = parts.cue("total") or (how and how.word == "much")
    total = Cue("stat", "sum", how.measure if how else "").mark(NO_TOTAL, not is_sum and Signal("implied", 2))
    return [total] if how or parts.measures else []


def _of_columns(parts: Parts) -> Iterator[Reading]:
    if not (cues := _cues(parts)):
        return
    last, distinct, most = cues[-1], parts.cue("distinct"), parts.cue("most")
    group = parts.group or (parts.free[-1] if distinct and parts.free[1:] else None)
    nouns = [noun for noun in parts.measures if noun is not group]
    grouped, remarks = parts.grouped(group)
    remarks += [*cues, *last.signals, *last.doubts, parts.cue("how-much"), parts.cue("breakdown")]
    remarks += [group and distinct, most if most and most.end == last.end else None]
    # "Which order had the highest amount?" and "the slowest request" ask for the row.
    wants_row = any(row.start < last.start or (last.measure and not nouns) for row in parts.row_nouns)
    remarks += [last.measure == "?" and IMPLIED, wants_row and last.kind == "extreme" and IMPLIED]
    remarks += [len(cues) > 1 and not parts.sentence.has("and") and _NESTED]
    # "The highest price and weight" are two measures.
    further = [noun for noun in nouns if noun.start > last.end and noun.leads_with("and")]
    for term, used in measured(parts, last, nouns):
        earlier = [(cue, *next(measured(parts, cue, nouns), (term, []))) for cue in cues[:-1]]
        found = [measure_of(cue, its_term) for cue, its_term, _ in earlier]
        found += [measure_of(last, each) for each in (term, *(noun.term for noun in further))]
        used += [*further, *(remark for _, _, its_remarks in earlier for remark in its_remarks)]
        used += [len(set(found)) > 1 and "it is not clear which measure goes with which column"]
        yield from _with_totals(
            parts, replace(grouped, measures=tuple(dict.fromkeys(found))), *remarks, *used
        )


def _with_totals(parts: Parts, plan: Aggregate, *remarks: Remark) -> Iterator[Reading]:
    """Yields a reading, and for "average amount per order" also the mean of each order's total."""
    (measure, *others), group, cue = plan.measures, parts.group, parts.cue("stat", "extreme")
    totals = replace(plan, measures=(Measure("sum", measure.term),), then=measure)
    key = next((n for n in parts.free if n not in remarks and parts.vocabulary.name(n.term.path).noun), None)
    is_periodic = bool(group and group.word.endswith("ly"))
    if measure.op != "sum" and not others:
        if key and not group:
            yield parts.reading(
                replace(totals, by=key.term), *remarks, key, "it is taken of each one's total"
            )
        elif group and (group.leads_with("per") or is_periodic) and not parts.is_intensive:
            yield parts.reading(totals, *remarks, SECOND_CHOICE)
    is_nested = bool(is_periodic and cue and group and cue.start < group.start)
    yield parts.reading(plan, *remarks, is_nested and _NESTED)


def _of_gaps(parts: Parts) -> Iterator[Reading]:
    gap, cue, how = parts.cue("gap"), parts.cue("stat", "extreme"), parts.cue("how-much")
    ends, tests = parts.cues_of("ordinal"), parts.predicates()
    if gap and cue:
        yield parts.reading(Gap(tests=tests, measure=measure_of(cue, None)), gap, cue)
    elif (gap or (how and how.measure == "long")) and [end.argument for end in ends] == ["1", "-1"]:
        doubt = bool(parts.tests) and "the tests may apply to one end only"
        yield parts.reading(
            Gap(tests=tests, measure=Measure("sum")), gap, how, parts.cue("between"), *ends, doubt
        )
