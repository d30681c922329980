"""Fits a question's links to a list, as in "which hosts had errors" and "list the names by age"."""

from collections.abc import Iterator
from dataclasses import replace

from onceward.english import lexicon
from onceward.english.clause import Parts, Reading
from onceward.english.counts import UNSORTED
from onceward.english.links import Choices, Noun
from onceward.english.signals import IMPLIED, Signal
from onceward.query.plans import Aggregate, Listing
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

_TABLE = "it does not settle the order of the rows, or whether repeats are kept"


def asked_for(parts: Parts, nouns: list[Noun]) -> Choices[tuple[Term, ...]]:
    """What is to be shown: the nouns themselves, or what "who", "where" or "when" stands for."""
    vocabulary, cue = parts.vocabulary, parts.cue("who", "where", "when")
    if cue and cue.kind == "when":
        times = [n for n in nouns if type(n.term) is Term and vocabulary.profile(n.term.path).type.is_time]
        yield (times[0].term if times else Term(TIME),), [cue, *times[:1]]
        return
    is_actor = cue and cue.kind == "who" and "actor" in vocabulary.paths
    if nouns:
        opening = cue if cue and cue.start < nouns[0].start else None
        yield tuple(dict.fromkeys(noun.term for noun in nouns)), [*nouns, opening]
    elif cue and is_actor:
        is_owner = parts.sentence.key(cue.end) in ("has", "have", "had")
        yield (Term("actor"),), [cue, is_owner and "it may not ask for the actor"]
    if cue and not is_actor:
        names = (name for name in vocabulary.names if lexicon.RELATED[cue.kind].intersection(name.words))
        for rank, name in enumerate(names):
            yield (Term(name.path),), [cue, Signal("implied", 1 + 0.1 * rank)]


def label_of_rows(parts: Parts) -> Choices[tuple[Term, ...]]:
    """What a person would know a row by: its key, its text, or a column that tells it from the others."""
    vocabulary, key = parts.vocabulary, next((rows.key for rows in parts.rows if rows.key), None)
    has_text = vocabulary.lines(TEXT).strip()
    if key and key not in vocabulary.statuses and (parts.sentence.has("which") or not has_text):
        yield (Term(key),), []
    elif has_text:
        yield (Term(TEXT),), []
    else:
        paths = reversed(vocabulary.worded)
        labels = (
            p for p in paths if vocabulary.profile(p).is_unique or vocabulary.name(p).words[-1] == "name"
        )
        yield (Term(next(labels, TEXT)),), [IMPLIED]


def listings(parts: Parts) -> Iterator[Reading]:
    if not parts.cue("which", "list", "who", "where"):
        return
    ordering, distinct, count = (
        parts.cues_of("sorted", "direction"),
        parts.cue("distinct"),
        parts.cue("count"),
    )
    nouns = [noun for noun in parts.nouns if not ordering or noun.start < ordering[0].start]
    key = (parts.nouns[-1] if parts.nouns[len(nouns) :] else nouns[0]) if ordering and parts.nouns else None
    asked = list(asked_for(parts, nouns))
    if not asked and parts.tests and any(rows.plural for rows in parts.rows):
        asked = [(show, [*remarks, IMPLIED]) for show, remarks in label_of_rows(parts)]
    is_many = any(link.plural for link in (*nouns, *parts.rows)) or parts.sentence.has("all", "each", "every")
    tests = parts.predicates()
    for show, remarks in asked:
        remarks += [not is_many and IMPLIED, distinct, *ordering]
        is_label = not show[1:] and show[0] != Term(TIME) and not any(map(parts.is_measure, nouns))
        groups = Aggregate(tests=tests, by=show[0], give="groups")
        if is_label and (count or not ordering):
            yield parts.reading(groups, *remarks, *((count, UNSORTED) if ordering else ()))
        elif not any(isinstance(term, Bucket | Cycle) for term in show):
            down = any(cue.argument == "down" for cue in ordering)
            plan = Listing(tests=tests, show=show, order=key.term if key else None, descending=down)
            doubt = bool(show[1:] or (distinct and key)) and _TABLE
            yield parts.reading(replace(plan, distinct=bool(distinct and not key)), *remarks, key, doubt)
