"""Typed queries about the state: a fact, its history, and the subjects that have a value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.core.values import canonical_json, quoted
from onceward.query.result import NAMED_IN_A_NOTE, Result, check_give
from onceward.query.roles import words_in_name
from onceward.views.state import Fact, State
from onceward.views.state.extracted import EXTRACTED, authorities, is_extracted

_FACT_PARTS = {"since": "valid_from", "by": "by", "version": "version"}


def holds(held: Any, value: Any) -> bool:
    """Whether a fact's value is this one, or is a list that has it."""
    members = held if isinstance(held, list) and not isinstance(value, list) else [held]
    return canonical_json(value) in map(canonical_json, members)


def fact(state: State, query: Query) -> Result:
    check_give(query, () if query.value is not None else tuple(_FACT_PARTS))
    standing = state.read(query.subject or "", query.field or "", as_of=query.as_of, known_at=query.known_at)
    notes, found = standing.notes, standing.fact
    if standing.proposals:
        values = ", ".join(quoted(p.value)[:80] for p in standing.proposals[:NAMED_IN_A_NOTE])
        notes += (Note("pending-proposals", f"proposed and not committed: {values}"),)
    if found is None:
        return Result(query, None, False, notes=notes)
    if query.value is None:
        value = getattr(found, _FACT_PARTS.get(query.give or "", "value"))
        return Result(query, value, True, fact=found, notes=notes)
    result = Result(query, holds(found.value, query.value), True, fact=found, notes=notes)
    return _unless_objects(result, [found])


def labelled(result: Result, facts: Iterable[Fact]) -> Result:
    """Says so if the result rests on extraction, which is never complete. `facts` are all that bear on it.

    A set counts too, since extraction adds to anyone's. The result stays exact only if nothing that was
    missed could be part of it, and any extracted fact in it was taken by the application's own policy.
    """
    query, facts = result.query, list(facts)
    is_whole = (
        query.op == "fact" and not isinstance(result.value, list) and (query.value is None or result.value)
    )
    if any(map(is_extracted, facts)):
        message = "a model extracted this from messages, and may have missed something"
        is_vouched_for = is_whole and not any(EXTRACTED in authorities(fact) for fact in facts)
        return replace(result.doubted("extracted", message), exact=bool(result.exact and is_vouched_for))
    if not is_whole and any(fact.members is not None for fact in facts):
        return result.doubted("extracted", "extraction adds to this set, and may have missed a member")
    return result


def history(state: State, query: Query) -> Result:
    check_give(query, ("since",))
    versions = state.history(query.subject or "", query.field or "")
    result = Result(query, [version.value for version in versions], not versions.notes, notes=versions.notes)
    if query.value is None:
        return _last_change(result, versions) if query.give else result
    starts = [
        v for v in _spell_starts(versions, lambda v: holds(v, query.value)) if holds(v.value, query.value)
    ]
    result = result if starts else _unless_objects(result, versions)
    if query.give is None:
        return replace(result, value=bool(starts))
    if query.n is not None:
        starts = starts[query.n - (query.n > 0) :][:1] if abs(query.n) <= len(starts) else []
    if len(starts) == 1:
        return replace(result, value=starts[0].valid_from, fact=starts[0])
    result = replace(result, value=[version.valid_from for version in starts])
    return result.doubted(
        "several-matches" if starts else "no-match", f"it took that value {len(starts)} times"
    )


def _spell_starts(versions: Sequence[Fact], key: Callable[[Any], object]) -> list[Fact]:
    """The versions that begin a spell: their `key` is not that of the one before, or that one had run out."""
    return [
        version
        for before, version in zip((None, *versions), versions, strict=False)
        if before is None
        or key(before.value) != key(version.value)
        or (before.valid_until is not None and before.valid_until < version.valid_from)
    ]


def _last_change(result: Result, versions: Sequence[Fact]) -> Result:
    starts = _spell_starts(versions, canonical_json)
    if len(starts) < 2:
        return replace(result, value=None).doubted("no-match", "it has not changed from one value to another")
    result = replace(result, value=starts[-1].valid_from, fact=starts[-1])
    if versions[-1].valid_until or versions[-1].superseded_at:
        return result.doubted("ended", "its last value has an end, which may be the change that is meant")
    return result


def subjects(state: State, query: Query) -> Result:
    check_give(query, ("count", "any"))
    field = query.field or ""
    # The index finds a value, but not a list that holds it.
    values = None if query.as_of else state.values(field)
    if (
        values is not None
        and len(values) == values.total
        and not any(isinstance(v, list | dict) for v in values)
    ):
        facts = state.facts(field=field, value=query.value)
    else:
        facts = state.facts(field=field, as_of=query.as_of)
    found = [each.subject for each in facts if holds(each.value, query.value)]
    like, notes = query.like and query.like.casefold(), facts.notes
    names = [name for name in found if not like or like in words_in_name(name)]
    if others := sorted(set(found) - set(names)):
        listed = ", ".join(map(quoted, others[:NAMED_IN_A_NOTE]))
        message = f"{len(others):,} more have that value and are not named like {quoted(like)}: {listed}"
        notes += (Note("other-subjects", message),)
    value = {"count": len(names), "any": bool(names)}.get(query.give or "", names)
    return _unless_objects(Result(query, value, not facts.notes, notes=notes), facts)


def _unless_objects(result: Result, facts: Sequence[Fact]) -> Result:
    if not isinstance(result.query.value, dict) and any(isinstance(each.value, dict) for each in facts):
        return result.doubted("mixed-types", "a fact holds an object, and was compared with a plain value")
    return result
