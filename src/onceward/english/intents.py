"""Fits a question's links to plans about many events: counts, measures, shares and lists.

Every intent that has its cue is tried. One that leaves links unused loses to one that does not.
"""

from collections.abc import Iterator
from dataclasses import replace

from onceward.core.periods import Period
from onceward.core.queries import RATE_UNITS
from onceward.english import lexicon
from onceward.english.conditions import presence
from onceward.english.links import Bound, Cue, Link, Noun, Remark, Test, Unknown
from onceward.english.parts import Parts, Reading
from onceward.english.signals import IMPLIED, SECOND_CHOICE, Signal
from onceward.english.words import forms
from onceward.query.plans import COUNT, Aggregate, Gap, Listing, Measure, Share
from onceward.query.predicates import all_of, containing
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

_NO_TOTAL = "it does not say that it wants a total"
_NESTED = "it may ask for a measure of another measure"
_TABLE = "it does not settle the order of the rows, or whether repeats are kept"
_EMPTY_GROUPS = "groups with no event at all are left out"


def about_many(parts: Parts) -> Iterator[Reading]:
    having = parts
    for noun in parts.free:
        # In a count, "had a rating" is a test.
        is_had = (
            noun.leads_with("had", "have", "has", "with")
            and "." in noun.term.path
            and type(noun.term) is Term
        )
        if is_had and any(link.start < noun.start for link in parts.links if not isinstance(link, Cue)):
            having = having.replacing(noun, presence(noun, parts.vocabulary))
    if parts.is_yes_or_no:
        yield from _existence(having)
    else:
        yield from (*_counts(having), *_shares(having), *_measures(parts), *_gaps(parts), *_listings(parts))


def _counts(parts: Parts) -> Iterator[Reading]:
    cue, stat, group, distinct = (
        parts.cue("count", "times"),
        parts.cue("stat", "rate"),
        parts.group,
        parts.cue("distinct"),
    )
    heads = [*parts.row_nouns, *(test for test in parts.tests if test.plural)]
    if (
        not cue
        and stat
        and stat.word == "total"
        and not parts.measures
        and parts.sentence.key(stat.end) != "of"
    ):
        cue, stat = stat, None
    elif not cue and not (group and heads) and not (parts.cue("breakdown") and parts.nouns):
        return
    is_money = any(lexicon.TAKINGS.intersection(forms(head.word)) for head in heads) and not parts.cue(
        "count"
    )
    doubt = is_money and "it may ask how much they came to, and not how many there were"
    noun = next(
        (noun for noun in parts.free if cue and cue.kind != "times" and noun.start >= cue.start), None
    )
    if (
        noun
        and not distinct
        and any(
            cue and (cue.start < head.start < noun.start or (head.start == noun.end and head.plural))
            for head in heads
        )
    ):
        noun = None
    # "Show the countries and the number of singers" groups by the countries.
    listed = (n for n in parts.free if (not cue or n.start < cue.start) and not parts.is_measure(n))
    group = group or next(listed, None)
    remarks = (
        cue,
        group,
        doubt,
        parts.cue("breakdown"),
        distinct if distinct and group and distinct.start < group.start else None,
    )
    remarks += tuple(
        each for each in parts.cues if group and each.kind in ("sorted", "direction") and not doubt
    )
    for measure, *more in counted(parts, noun, cue):
        plan = Aggregate(tests=parts.predicates(), measures=(measure,), by=group and group.term)
        if noun and isinstance(noun.term, Bucket) and not group:
            plan = replace(plan, by=noun.term, give="count")
        if stat and (stat.argument == "mean" or stat.kind == "rate"):
            yield from _means_of_counts(parts, plan, *remarks, *more, stat)
        else:
            yield parts.reading(
                plan,
                *remarks,
                *more,
                bool(parts.cue("sorted", "direction")) and "they are not put in that order",
            )
    for guessed in (each for each in parts.measures if cue and each.signals and each is not noun):
        # "How many kettles did we sell?"
        if not lexicon.RELATED["sold"].isdisjoint(parts.vocabulary.name(guessed.term.path).words):
            plan = Aggregate(
                tests=parts.predicates(), measures=(Measure("sum", guessed.term),), by=group and group.term
            )
            yield parts.reading(plan, *remarks, guessed)


def counted(
    parts: Parts, noun: Noun | None, cue: Cue | None
) -> Iterator[tuple[Measure, *tuple[Remark, ...]]]:
    """What "how many" counts, or "the most" has most of: events, a column's values, or its total."""
    vocabulary, distinct = parts.vocabulary, parts.cue("distinct")
    if noun is None or isinstance(noun.term, Bucket | Cycle):
        yield COUNT, *((noun, distinct) if noun and isinstance(noun.term, Bucket) else ())
        return
    if parts.is_measure(noun) and not distinct:
        is_total = (cue and cue.argument == "total") or parts.cue("total")
        yield Measure("sum", noun.term), noun, not is_total and _NO_TOTAL
        return
    words, name, values = (
        set(forms(noun.word)),
        vocabulary.name(noun.term.path),
        Measure("distinct", noun.term),
    )
    column = vocabulary.column(name.path) if name.path not in (TEXT, TIME) else None
    # A column that only some rows have, as `error` may be, marks those rows.
    is_label = column and len(column.values) <= 50 and vocabulary.relations.is_usual(name.path)
    is_thing = (
        words & lexicon.THINGS or name.noun or noun.members or noun.word.endswith(("ers", "ors", "ees"))
    )
    doubt = not (noun.plural or distinct) and "it may not ask how many different ones there are"
    if column and words & lexicon.HAPPENINGS and not distinct and name.words[-1] != "id":
        # A flight's number comes up again for another flight. An invoice's does so only on its own lines.
        has_lines = vocabulary.relations.has_lines(name.path)
        yield values, noun, doubt, not has_lines and SECOND_CHOICE
        yield COUNT, noun, has_lines and IMPLIED
    elif distinct or is_thing or is_label:
        yield values, noun, distinct, doubt
    else:
        yield values, noun, "it may count events, and not different values"
        yield COUNT, noun, IMPLIED


def _means_of_counts(parts: Parts, plan: Aggregate, *remarks: Remark) -> Iterator[Reading]:
    """Alerts per day on average are a rate. Orders per customer on average are a mean over groups."""
    units = (
        link for link in parts.links if link.leads_with("per", "a", "an", "each") and link.word in RATE_UNITS
    )
    if (unit := next(units, None)) and plan.measures == (COUNT,):
        yield parts.reading(replace(plan, by=None, give=None, per=unit.word), *remarks, unit)
    if plan.by:
        yield parts.reading(
            replace(plan, then=Measure("mean")), *remarks, _EMPTY_GROUPS, bool(unit) and IMPLIED
        )


def _existence(parts: Parts) -> Iterator[Reading]:
    none = next((cue for cue in parts.cues if cue.word == "no"), None)
    plan = Aggregate(tests=parts.predicates(), give="none" if none else "any")
    if plan.tests or parts.rows:
        yield parts.reading(plan, none, _why_not_any(parts))
    for word in parts.of(Unknown) if parts.vocabulary.is_log else ():
        if word.signals[0].name != "minor_word" or word is parts.links[-1]:
            sought = min(forms(word.text), key=len)
            weight = (
                0.5 if not word.text.islower() else 1 if word.leads_with("any", "about", "a", "an") else 1.5
            )
            others = parts.replacing(
                word, Test(containing(TEXT, sought), TEXT, sought).of(word, Signal("absent", weight))
            )
            yield others.reading(replace(plan, tests=others.predicates()), none)


def _why_not_any(parts: Parts) -> Remark:
    """Without "any" or "ever", a question may be about one event, about all, or about now."""
    sentence = parts.sentence
    if sentence.has("all", "every", "each"):
        return "it may ask about all of the events"
    if sentence.has("any", "there", "ever", "anything", "anyone", "a", "an"):
        return None
    if sentence.has("is", "are", "been", "do", "does"):
        return "it may ask what is so now, or has been all along"
    first, *others = [*parts.rows, *parts.tests][:1] + parts.tests
    is_definite = not getattr(first, "named", False) and (first.leads_with("the") or first.plural)
    has_predicate = any(other is not first and getattr(other, "path", "") != TIME for other in others)
    return is_definite and has_predicate and "it may ask about one event, or all, and not any"


def _shares(parts: Parts) -> Iterator[Reading]:
    cue, tests = (
        parts.cue("share", "rate"),
        [test for test in parts.tests if not isinstance(test.value, Period)],
    )
    if not cue or not tests or parts.group:
        return
    # In "what share of failed builds were on main", the whole is what stands before the verb.
    verbs = [
        at for at, key in enumerate(parts.sentence.keys) if key in lexicon.AUXILIARIES and at > cue.start
    ]
    noun = next((link for link in (*parts.row_nouns, *parts.nouns, *tests) if link.plural), None)
    border = verbs[0] if verbs else noun.end if noun else 0
    part = [test for test in tests if test.start >= border] or tests[-1:]
    is_unclear = (not verbs and tests[1:]) or part[0].start < border
    plan = Share(tests=parts.predicates(without=part), part=all_of([test.predicate for test in part]))
    is_vague = cue.measure == "?" or cue.kind == "rate"
    doubts = (
        is_vague and "it is given as a percentage",
        bool(is_unclear) and "it is not clear of what whole",
    )
    yield parts.reading(plan, cue, *doubts, *((noun, IMPLIED) if isinstance(noun, Noun) else ()))


def measure_of(cue: Cue, term: Term | None) -> Measure:
    return (
        Measure("quantile", term, float(cue.argument))
        if cue.argument[0] == "0"
        else Measure(cue.argument, term)
    )


def measured(parts: Parts, cue: Cue, nouns: list[Noun]) -> Iterator[tuple[Term, *tuple[Remark, ...]]]:
    """What a cue such as "average" is of: the next measure, else the last before it, else a guess."""
    after = [noun for noun in nouns if noun.start >= cue.end]
    for noun in after[:1] or nouns[-1:]:
        count = parts.cue("count")
        own = lexicon.SECONDS_IN.get(parts.vocabulary.name(noun.term.path).unit)
        units = [
            link
            for link in parts.links
            if own and link.lead == ("in",) and lexicon.SECONDS_IN.get(link.word) == own
        ]
        yield (
            noun.term,
            noun,
            count if count and (count.end == noun.start or count.start > noun.start) else None,
            *units,
        )
    if not after and (cue.measure or not nouns):
        how = parts.cue("how-much")
        yield from parts.implied_measures(how if how and not cue.measure else cue)


def _measures(parts: Parts) -> Iterator[Reading]:
    cues, how, most = (
        [cue for cue in parts.cues if cue.kind in ("stat", "extreme")],
        parts.cue("how-much"),
        parts.cue("most"),
    )
    if not cues and most and parts.measures:
        cues = [Cue("extreme", "max" if most.argument == "most" else "min").of(most, IMPLIED)]
    elif not cues and (how or parts.measures):
        is_sum = parts.cue("total") or (how and how.word == "much")
        cues = [
            Cue("stat", "sum", how.measure if how else "").mark(
                _NO_TOTAL, not is_sum and Signal("implied", 2)
            )
        ]
    if not cues:
        return
    last, group, distinct = cues[-1], parts.group, parts.cue("distinct")
    group = group or (parts.free[-1] if distinct and parts.free[1:] else None)
    nouns = [noun for noun in parts.measures if noun is not group]
    # "Which order had the highest amount?" and "the slowest request" ask for the row.
    wants_row = any(row.start < last.start or (last.measure and not nouns) for row in parts.row_nouns)
    remarks = (
        *cues,
        *last.signals,
        *last.doubts,
        how,
        group,
        group and distinct,
        parts.cue("breakdown"),
        most if last.end == getattr(most, "end", -1) else None,
    )
    remarks += (last.measure == "?" and IMPLIED, wants_row and last.kind == "extreme" and IMPLIED)
    remarks += (bool(cues[1:]) and not parts.sentence.has("and") and _NESTED,)
    for term, *used in measured(parts, last, nouns):
        pairs = [(cue, next(measured(parts, cue, nouns), (term,))) for cue in cues[:-1]] + [
            (last, (term, *used))
        ]
        # "The highest price and weight" are two measures.
        pairs += [
            (last, (noun.term, noun)) for noun in nouns if noun.start > last.end and noun.leads_with("and")
        ]
        measures = tuple(dict.fromkeys(measure_of(cue, found[0]) for cue, found in pairs))
        plan = Aggregate(tests=parts.predicates(), measures=measures, by=group and group.term)
        doubt = bool(measures[1:]) and "it is not clear which measure goes with which column"
        yield from _with_totals(
            parts, plan, *remarks, *(each for _, found in pairs for each in found[1:]), doubt
        )


def _with_totals(parts: Parts, plan: Aggregate, *remarks: Remark) -> Iterator[Reading]:
    """The average amount per order may be the mean of each order's total."""
    (measure, *others), group, cue = plan.measures, parts.group, parts.cue("stat", "extreme")
    totals = replace(plan, measures=(Measure("sum", measure.term),), then=measure)
    may_be_of_totals = measure.op != "sum" and not others
    key = next((n for n in parts.free if n not in remarks and parts.vocabulary.name(n.term.path).noun), None)
    is_periodic = bool(group and group.word.endswith("ly"))
    if may_be_of_totals and key and not group:
        yield parts.reading(
            replace(totals, by=key.term), *remarks, key, "the measure is taken of each one's total"
        )
    elif may_be_of_totals and group and (group.leads_with("per") or is_periodic) and not parts.is_intensive:
        yield parts.reading(totals, *remarks, SECOND_CHOICE)
    yield parts.reading(
        plan, *remarks, bool(is_periodic and cue and group and cue.start < group.start) and _NESTED
    )


def _gaps(parts: Parts) -> Iterator[Reading]:
    gap, cue, how = parts.cue("gap"), parts.cue("stat", "extreme"), parts.cue("how-much")
    ends = [each for each in parts.cues if each.kind == "ordinal"]
    if gap and cue:
        yield parts.reading(Gap(tests=parts.predicates(), measure=measure_of(cue, None)), gap, cue)
    elif (gap or (how and how.measure == "long")) and [end.argument for end in ends] == ["1", "-1"]:
        plan, doubt = (
            Gap(tests=parts.predicates(), measure=Measure("sum")),
            "the tests may apply to one end only",
        )
        yield parts.reading(plan, gap, how, parts.cue("between"), *ends, bool(parts.tests) and doubt)


def asked_for(parts: Parts, nouns: list[Noun]) -> Iterator[tuple[tuple[Term, ...], *tuple[Remark, ...]]]:
    """What is to be shown: the nouns themselves, or what "who", "where" or "when" stands for."""
    vocabulary, cue = parts.vocabulary, parts.cue("who", "where", "when")
    if cue and cue.kind == "when":
        times = [
            noun
            for noun in nouns
            if type(noun.term) is Term and vocabulary.profile(noun.term.path).type.is_time
        ]
        yield (times[0].term if times else Term(TIME),), cue, *times[:1]
    elif nouns:
        yield (
            tuple(dict.fromkeys(noun.term for noun in nouns)),
            *nouns,
            cue if cue and cue.start < nouns[0].start else None,
        )
    elif cue and cue.kind == "who" and "actor" in vocabulary.paths:
        yield (
            (Term("actor"),),
            cue,
            parts.sentence.key(cue.end) in ("has", "have", "had") and "it may not ask for the actor",
        )
    if cue and cue.kind != "when" and not (cue.kind == "who" and "actor" in vocabulary.paths):
        names = (name for name in vocabulary.names if not lexicon.RELATED[cue.kind].isdisjoint(name.words))
        yield from (
            ((Term(name.path),), cue, Signal("implied", 1 + 0.1 * rank)) for rank, name in enumerate(names)
        )


def label_of_rows(parts: Parts) -> tuple[tuple[Term, ...], *tuple[Remark, ...]]:
    """What a person would know a row by: its key, its text, or a column that tells it from the others."""
    vocabulary, key = parts.vocabulary, next((rows.key for rows in parts.rows if rows.key), None)
    if key and key not in vocabulary.statuses and parts.sentence.has("which"):
        return ((Term(key),),)
    if vocabulary.lines(TEXT).strip():
        return ((Term(TEXT),),)
    labels = [
        path
        for path in vocabulary.worded
        if vocabulary.profile(path).is_unique or vocabulary.name(path).words[-1] == "name"
    ]
    return (Term(next(iter(labels[::-1]), TEXT)),), IMPLIED


def _listings(parts: Parts) -> Iterator[Reading]:
    """Such as "which hosts had errors", "list the names by age" and "ids with at least two paragraphs"."""
    ordering, distinct, count = parts.cue("sorted", "direction"), parts.cue("distinct"), parts.cue("count")
    nouns = [noun for noun in parts.nouns if not ordering or noun.start < ordering.start]
    keys: list[Link] = [noun for noun in parts.nouns if noun not in nouns] or [*nouns[:1] * bool(ordering)]
    asked = list(asked_for(parts, nouns))
    if not asked and parts.tests and any(rows.plural for rows in parts.rows):
        asked = [(*label_of_rows(parts), IMPLIED)]
    is_one = not any(link.plural for link in (*nouns, *parts.rows)) and not parts.sentence.has(
        "all", "each", "every"
    )
    bound = next(iter(parts.of(Bound)), None)
    for show, *remarks in asked if parts.cue("which", "list", "who", "where") else ():
        remarks += [
            is_one and IMPLIED,
            distinct,
            *(cue for cue in parts.cues if cue.kind in ("sorted", "direction")),
        ]
        is_label = not show[1:] and show[0] != Term(TIME) and not any(map(parts.is_measure, nouns))
        groups = Aggregate(tests=parts.predicates(), by=show[0], give="groups")
        if bound and is_label:
            counted_noun = next((noun for noun in nouns[1:] if noun.start == bound.end), None)
            yield parts.reading(
                replace(groups, having=bound.limits),
                *remarks,
                bound,
                counted_noun,
                bound.limits[0][0][0] == "l" and _EMPTY_GROUPS,
            )
        elif is_label and (not ordering or count):
            yield parts.reading(
                groups, *remarks, *((count, "they are not put in that order") if ordering else ())
            )
        elif not any(isinstance(term, Bucket | Cycle) for term in show):
            order = keys[-1].term if keys and isinstance(keys[-1], Noun) else None
            down = any(cue.argument == "down" for cue in parts.cues)
            plan = Listing(
                tests=parts.predicates(),
                show=show,
                order=order,
                descending=down,
                distinct=bool(distinct and not order),
            )
            yield parts.reading(plan, *remarks, *keys[-1:], bool(show[1:] or (distinct and order)) and _TABLE)
