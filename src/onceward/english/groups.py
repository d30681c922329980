"""Fits a question's links to things that all their events pick out: hosts with no errors, or over two."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.english import lexicon
from onceward.english.clause import Parts, Reading
from onceward.english.counts import EMPTY_GROUPS, counted
from onceward.english.links import Bound, Choices, Link, Noun, Rows, Test
from onceward.english.signals import SECOND_CHOICE
from onceward.english.words import forms
from onceward.query.plans import COUNT, Aggregate, Having, Measure
from onceward.query.predicates import all_of
from onceward.query.terms import TEXT, TIME, Term


def groups(parts: Parts) -> Iterator[Reading]:
    things, cue = parts.nouns[0] if parts.nouns else None, parts.cue("count", "which", "list")
    if not things or not cue or things is parts.group or parts.is_measure(things):
        return
    path = things.term.path
    if type(things.term) is Term and (path in (TEXT, TIME) or parts.vocabulary.profile(path).is_unique):
        return  # each has just one event
    if any(rows.start < things.start for rows in parts.row_nouns):
        return
    plan = Aggregate(by=things.term, give="count" if cue.kind == "count" else "groups")
    for (having, used_up), remarks in (*_none(parts, things), *_so_many(parts), *_totals(parts, things)):
        tests = parts.predicates(without=used_up)
        yield parts.reading(
            replace(plan, tests=tests, having=having), cue, things, parts.cue("distinct"), *remarks
        )


# What a group must have, and the links that say so and are therefore no tests on its events.
_Picked = tuple[tuple[Having, ...], list[Link]]


def _none(parts: Parts, things: Noun) -> Choices[_Picked]:
    """A host that "did not have errors" has no such event. It is not one with some other event."""
    no = parts.cue("not", "missing") or next((test for test in parts.tests if test.opposite), None)
    if not no or no.start < things.start:
        return
    if isinstance(no, Test) and "." in no.path and "." in things.term.path:
        is_own = parts.vocabulary.relations.is_fixed_by(no.path, things.term.path)
        if is_own or lexicon.HAPPENINGS.intersection(forms(things.word)):
            return
    later = [link for link in parts.links if isinstance(link, Rows | Test) and link.start >= no.start]
    wanted = [link.opposite if isinstance(link, Test) and link is no else link for link in later]
    if not (lacking := [link.predicate for link in wanted if link and link.predicate]):
        return
    having, earlier = [Having(COUNT, "eq", 0, all_of(lacking))], [t for t in parts.tests if t not in later]
    if earlier:
        having.append(Having(COUNT, "gt", 0, all_of([test.predicate for test in earlier])))
    doubt = not isinstance(no, Test) and "one with no event of any sort is left out"
    yield (tuple(having), [*earlier, *later]), [no, doubt]


def _so_many(parts: Parts) -> Choices[_Picked]:
    """Such as "with more than two orders" and "in at least two cities"."""
    for bound in parts.of(Bound)[:1]:
        noun = next((noun for noun in parts.nouns if bound.end <= noun.start <= bound.end + 1), None)
        doubt = any(op in ("lt", "lte") for op, _ in bound.limits) and EMPTY_GROUPS
        for measure, used in counted(parts, noun, None):
            yield (tuple(Having(measure, *limit) for limit in bound.limits), []), [bound, *used, doubt]


def _totals(parts: Parts, things: Noun) -> Choices[_Picked]:
    """Yields the readings of "more than 8 items" that add up a customer's rows, and do not test each."""
    stat, vocabulary = parts.cue("stat"), parts.vocabulary
    for test in (test for test in parts.tests if test.limits and test.path in vocabulary.measures):
        is_additive = not lexicon.INTENSIVE.intersection(test.text.lower().split())
        is_own = vocabulary.relations.is_fixed_by(test.path, things.term.path)
        if stat or (is_additive and not is_own and not parts.rows):
            measure = Measure("mean" if stat and stat.argument == "mean" else "sum", Term(test.path))
            used = stat if stat and stat.argument in ("mean", "sum") else SECOND_CHOICE
            yield (tuple(Having(measure, *limit) for limit in test.limits), [test]), [used]
