"""A typed query about the state, as SQL."""

from datetime import tzinfo
from typing import Any

from onceward.core.queries import Query
from onceward.query.quoting import literal
from onceward.query.sql.state_tables import members_of

_PARTS = {None: "value", "since": "valid_from", "by": "authority", "version": "version"}


def state_sql(query: Query, zone: tzinfo) -> str:
    named = f"field = {literal(query.field)}"
    if query.op == "subjects":
        return _subjects(query, named, zone)
    named = f"subject = {literal(query.subject)} and {named}"
    return _fact(query, named, zone) if query.op == "fact" else _history(query, named)


def _holds(value: Any, members: str = "members") -> str:
    texts = ", ".join(map(literal, members_of(value)))
    return f"{members} = [{texts}]" if isinstance(value, list) else f"list_contains({members}, {texts})"


def _in_force_at(moment: str) -> str:
    return f"valid_from <= {moment} and (valid_until is null or valid_until > {moment}) and value is not null"


def _fact(query: Query, named: str, zone: tzinfo) -> str:
    part = _PARTS[query.give] if query.value is None else _holds(query.value)
    moment = query.as_of or query.known_at
    if moment is None:
        return f"select (select {part} from facts where {named})"
    at = literal(moment.astimezone(zone))
    if query.known_at is None:
        return f"select (select {part} from fact_versions where {named} and {_in_force_at(at)})"
    known = f"recorded_at <= {literal(query.known_at.astimezone(zone))}"
    in_force = f"value is not null and (expires_at is null or expires_at > {at})"
    begun = f" and valid_from <= {at}" if query.as_of else ""
    return (
        f"select (select case when {in_force} then {part} end from fact_versions "
        f"where {named} and {known}{begun} order by valid_from desc, seq desc limit 1)"
    )


def _history(query: Query, named: str) -> str:
    versions = f"from fact_versions where {named}"
    if query.give is None:
        if query.value is None:
            return f"select coalesce(list(value order by valid_from, seq), []) {versions}"
        return f"select count(*) > 0 {versions} and {_holds(query.value)}"
    before = "lag(members) over (order by valid_from, seq)"
    ended = "lag(expires_at) over (order by valid_from, seq) < valid_from"
    if query.value is None:
        changes = f"select valid_from {versions} qualify {before} <> members or {ended}"
        return f"select max(valid_from) from ({changes})"
    begins = f"{_holds(query.value)} and ({_holds(query.value, before)} is not true or {ended})"
    starts = f"select valid_from {versions} qualify {begins} order by valid_from"
    return (
        starts if query.n is None else f"{starts}{' desc' * (query.n < 0)} limit 1 offset {abs(query.n) - 1}"
    )


def _subjects(query: Query, named: str, zone: tzinfo) -> str:
    tests = [named, _holds(query.value)]
    if query.as_of:
        tests.append(_in_force_at(literal(query.as_of.astimezone(zone))))
    if query.like:
        spaced = r"regexp_replace(subject, '([a-z])([A-Z])|([A-Z])([A-Z][a-z]{2})', '\1\3 \2\4', 'g')"
        words = rf"regexp_extract_all(lower({spaced}), '\pL+|\d+')"
        tests.append(f"list_contains({words}, {literal(query.like.lower())})")
    part = {"count": "count(*)", "any": "count(*) > 0"}.get(
        query.give or "", "coalesce(list(subject order by subject), [])"
    )
    return f"select {part} from {'fact_versions' if query.as_of else 'facts'} where {' and '.join(tests)}"
