"""Fits a question's links to a count, a share, or whether there is any event at all."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.core.periods import Period
from onceward.core.queries import RATE_UNITS
from onceward.english import lexicon
from onceward.english.clause import Parts, Reading
from onceward.english.conditions import presence
from onceward.english.links import Choices, Cue, Link, Noun, Remark, Test, Unknown
from onceward.english.signals import IMPLIED, SECOND_CHOICE, Signal
from onceward.english.words import forms
from onceward.query.plans import COUNT, Aggregate, Measure, Share
from onceward.query.predicates import all_of, containing
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

NO_TOTAL = "it does not say that it wants a total"
EMPTY_GROUPS = "groups with no event at all are left out"
UNSORTED = "they are not put in that order"


def counts(parts: Parts) -> Iterator[Reading]:
    first = min((link.start for link in parts.links if not isinstance(link, Cue)), default=0)
    for noun in (noun for noun in parts.free if "." in noun.term.path and type(noun.term) is Term):
        # In a count, "had a rating" is a test.
        has_value = any(test.start == noun.end and not test.lead for test in parts.tests)
        if noun.leads_with("had", "have", "has", "with") and first < noun.start and not has_value:
            parts = parts.replacing(noun, presence(noun, parts.vocabulary))
    yield from _existence(parts) if parts.is_yes_or_no else (*_how_many(parts), *_shares(parts))


def _how_many(parts: Parts) -> Iterator[Reading]:
    cue, stat, breakdown = parts.cue("count", "times"), parts.cue("stat", "rate"), parts.cue("breakdown")
    heads = [*parts.row_nouns, *(test for test in parts.tests if test.plural)]
    is_total = stat and stat.word == "total" and not parts.measures and parts.sentence.key(stat.end) != "of"
    if not cue and is_total and (heads or parts.free):
        cue, stat = stat, None
    elif not cue and not (parts.group and heads) and not (breakdown and parts.nouns):
        return
    # "Show the countries and the number of singers" groups by the countries.
    listed = (n for n in parts.free if (not cue or n.start < cue.start) and not parts.is_measure(n))
    group, distinct = parts.group or next(listed, None), parts.cue("distinct")
    noun, order = _counted_noun(parts, cue, heads), parts.cues_of("sorted", "direction")
    grouped, remarks = parts.grouped(group)
    remarks += [cue, breakdown, *(order if group else ()), bool(order) and UNSORTED]
    if distinct and group and distinct.start < group.start:
        remarks.append(distinct)
    if any(lexicon.TAKINGS.intersection(forms(head.word)) for head in heads) and not parts.cue("count"):
        remarks.append("it may ask how much they came to, and not how many there were")
    for measure, used in counted(parts, noun, cue):
        plan = replace(grouped, measures=(measure,))
        if noun and isinstance(noun.term, Bucket) and not group:
            plan = replace(plan, by=noun.term, give="count")
        if stat and (stat.argument == "mean" or stat.kind == "rate"):
            yield from _means_of_counts(parts, plan, *remarks, *used, stat)
        elif (
            plan.by
            and (outer := parts.cue("stat", "extreme"))
            and outer.argument != "sum"
            and not parts.measures
        ):
            # "The median number of trips per day"
            yield parts.reading(
                replace(plan, then=measure_of(outer, None)), *remarks, *used, outer, EMPTY_GROUPS
            )
        else:
            yield parts.reading(plan, *remarks, *used)
    for guessed in (each for each in parts.measures if cue and each.signals and each is not noun):
        # "How many kettles did we sell?"
        if lexicon.RELATED["sold"].intersection(parts.vocabulary.name(guessed.term.path).words):
            yield parts.reading(replace(grouped, measures=(Measure("sum", guessed.term),)), *remarks, guessed)


def _counted_noun(parts: Parts, cue: Cue | None, heads: list[Link]) -> Noun | None:
    """The column after "how many", unless a word for the events comes first or follows it at once."""
    noun = next(
        (noun for noun in parts.free if cue and cue.kind != "times" and noun.start >= cue.start), None
    )
    if not cue or not noun:
        return None
    rivals = (h for h in heads if cue.start < h.start < noun.start or (h.start == noun.end and h.plural))
    return None if any(rivals) and not parts.cue("distinct") else noun


def measure_of(cue: Cue, term: Term | None) -> Measure:
    if cue.argument.startswith("0"):
        return Measure("quantile", term, float(cue.argument))
    return Measure(cue.argument, term)


def counted(parts: Parts, noun: Noun | None, cue: Cue | None) -> Choices[Measure]:
    """What "how many" counts, or "the most" has most of: events, a column's values, or its total."""
    distinct = parts.cue("distinct")
    if noun is None or isinstance(noun.term, Bucket | Cycle):
        yield COUNT, [noun, distinct] if noun and isinstance(noun.term, Bucket) else []
    elif parts.is_measure(noun) and not distinct:
        is_total = (cue and cue.argument == "total") or parts.cue("total")
        yield Measure("sum", noun.term), [noun, not is_total and NO_TOTAL]
    else:
        yield from _values_or_events(parts, noun, distinct)


def _values_or_events(parts: Parts, noun: Noun, distinct: Cue | None) -> Choices[Measure]:
    vocabulary, words, values = parts.vocabulary, set(forms(noun.word)), Measure("distinct", noun.term)
    name = vocabulary.name(noun.term.path)
    column = vocabulary.column(name.path) if name.path not in (TEXT, TIME) else None
    # A column that only some rows have, as `error` may be, marks those rows.
    is_label = column and len(column.values) <= 50 and vocabulary.relations.is_usual(name.path)
    is_person = noun.word.endswith(("ers", "ors", "ees")) and name.path not in vocabulary.measures
    is_thing = words & lexicon.THINGS or name.noun or noun.members or is_person
    doubt = not (noun.plural or distinct) and "it may not ask how many different ones there are"
    if column and words & lexicon.HAPPENINGS and not distinct and name.words[-1] != "id":
        # A flight's number comes up again for another flight. An invoice's does so only on its own lines.
        has_lines = vocabulary.relations.has_lines(name.path)
        yield values, [noun, doubt, not has_lines and SECOND_CHOICE]
        yield COUNT, [noun, has_lines and IMPLIED]
    elif name.path in vocabulary.measures and not (distinct or is_thing):
        yield Measure("sum", noun.term), [noun, NO_TOTAL]
        yield values, [noun, SECOND_CHOICE]
    elif distinct or is_thing or is_label:
        yield values, [noun, distinct, doubt]
    else:
        yield values, [noun, "it may count events, and not different values"]
        yield COUNT, [noun, IMPLIED]


def _means_of_counts(parts: Parts, plan: Aggregate, *remarks: Remark) -> Iterator[Reading]:
    """Alerts per day on average are a rate. Orders per customer on average are a mean over groups."""
    units = (link for link in parts.links if link.word in RATE_UNITS)
    unit = next((link for link in units if link.leads_with("per", "a", "an", "each")), None)
    if unit and plan.measures == (COUNT,):
        yield parts.reading(replace(plan, by=None, give=None, per=unit.word), *remarks, unit)
    if plan.by:
        yield parts.reading(replace(plan, then=Measure("mean")), *remarks, EMPTY_GROUPS, unit and IMPLIED)


def _existence(parts: Parts) -> Iterator[Reading]:
    none = next((cue for cue in parts.cues if cue.word == "no"), None)
    plan = Aggregate(tests=parts.predicates(), give="none" if none else "any")
    if plan.tests or parts.rows:
        yield parts.reading(plan, none, _why_not_any(parts))
    # A word that nothing holds may be just what is asked about: "were there any segfaults?"
    if not parts.vocabulary.is_log:
        return
    for word in parts.of(Unknown):
        if word.signals[0].name != "minor_word" or word is parts.links[-1]:
            sought, is_noun = min(forms(word.text), key=len), word.leads_with("any", "about", "a", "an")
            absent = Signal("absent", 0.5 if not word.text.islower() else 1 if is_noun else 1.5)
            others = parts.replacing(word, Test(containing(TEXT, sought), TEXT, sought).of(word, absent))
            yield others.reading(replace(plan, tests=others.predicates()), none)


def _why_not_any(parts: Parts) -> Remark:
    """Flags a yes-or-no question without "any" or "ever": it may be about one event, all, or now."""
    sentence = parts.sentence
    if sentence.has("all", "every", "each"):
        return "it may ask about all of the events"
    if sentence.has("any", "there", "ever", "anything", "anyone", "a", "an"):
        return None
    if sentence.has("is", "are", "been", "do", "does"):
        return "it may ask what is so now, or has been all along"
    first = parts.rows[0] if parts.rows else parts.tests[0] if parts.tests else parts.links[0]
    is_definite = not (isinstance(first, Test) and first.named) and (first.leads_with("the") or first.plural)
    has_predicate = any(test is not first and test.path != TIME for test in parts.tests)
    return is_definite and has_predicate and "it may ask about one event, or all, and not any"


def _shares(parts: Parts) -> Iterator[Reading]:
    tests = [test for test in parts.tests if not isinstance(test.value, Period)]
    if not (cue := parts.cue("share", "rate")) or not tests or parts.group:
        return
    # In "what share of failed builds were on main", the whole is what stands before the verb.
    keys = parts.sentence.keys
    verb = next((at for at in reversed(range(cue.end, len(keys))) if keys[at] in lexicon.AUXILIARIES), None)
    noun = next((link for link in (*parts.row_nouns, *parts.nouns, *tests) if link.plural), None)
    border = verb or (noun.end if noun else 0)
    part = [test for test in tests if test.start >= border] or tests[-1:]
    remarks: list[Remark] = [cue, noun, IMPLIED] if isinstance(noun, Noun) else [cue]
    if cue.measure == "?" or cue.kind == "rate":
        remarks.append("it is given as a percentage")
    if (not verb and tests[1:]) or part[1:] or part[0].start < border:
        remarks.append("it is not clear of what whole")
    plan = Share(tests=parts.predicates(without=part), part=all_of([test.predicate for test in part]))
    yield parts.reading(plan, *remarks)
