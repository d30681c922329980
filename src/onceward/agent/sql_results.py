"""A statement's rows as a tool's result: whole rows within a budget, and the facts that they show."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from onceward.agent.result_budget import fits
from onceward.core.conditions import leaves
from onceward.core.results import Note, to_plain
from onceward.core.values import Scalar, composed
from onceward.models.tokens import TokenCounter
from onceward.query.sql.rows import Rows
from onceward.views.state import Fact

_FACT_TABLES = re.compile(r"\bfact(?:s|_versions)\b", re.IGNORECASE)
_LITERAL = re.compile(r"'((?:[^']|'')*)'")
# The model has just written the statement, and needs only to recognise it.
_RULE_CHARACTERS = 160


def shown_rows(rows: Rows, rule: str, tokens: int, count_tokens: TokenCounter) -> dict[str, Any]:
    """As many whole rows as fit. One that is too long by itself is left for `bounded` to shorten."""
    rule = rule if len(rule) <= _RULE_CHARACTERS else f"{rule[:_RULE_CHARACTERS]}..."
    # The engine's note on a cut advises raising `max_rows`, which a model cannot.
    notes = [note for note in rows.notes if note.cause != "cut"]
    value, total = to_plain(rows.value), len(rows.rows)
    whole = {"exact": rows.exact, "value": value, "columns": list(rows.columns), "rule": rule}
    whole["notes"] = to_plain(notes)
    has_more = len(notes) < len(rows.notes)
    if total < 2 or (not has_more and fits(whole, tokens, count_tokens)):
        return whole

    def first(count: int) -> dict[str, Any]:
        of = f"{'over ' * has_more}{total:,}"
        cut = Note("cut", f"only the first {count:,} of {of} rows fit; group or filter them, or use offset")
        return whole | {"exact": False, "value": value[:count], "notes": to_plain([*notes, cut])}

    counts = range(1, total + 1)
    return first(bisect_left(counts, True, key=lambda n: not fits(first(n), tokens, count_tokens)) or 1)


def cells_in(value: Any) -> set[Scalar]:
    return {cell for _, cell in leaves("", to_plain(value))}


def holds_text(value: Any) -> bool:
    return any(isinstance(cell, str) for cell in cells_in(value))


def may_read_facts(statement: str) -> bool:
    return bool(_FACT_TABLES.search(statement))


def facts_shown(facts: Sequence[Fact], statement: str, cells: Iterable[Scalar]) -> Iterator[Fact]:
    """Guesses which facts a statement's result shows.

    A row does not say which fact it is from, so this goes by the names in the statement and its result.

    With no subject named, it goes by the values shown. A count over many subjects rests on none.
    """
    shown = {_comparable(cell) for cell in cells}
    named = shown | {_comparable(text.replace("''", "'")) for text in _LITERAL.findall(statement)}
    any_subject = any(_comparable(fact.subject) in named for fact in facts)
    any_field = any(_comparable(fact.field) in named for fact in facts)
    for fact in facts:
        if any_field and _comparable(fact.field) not in named:
            continue
        held = [fact.subject] if any_subject else cells_in(fact.value)
        if not (named if any_subject else shown).isdisjoint(map(_comparable, held)):
            yield fact


def _comparable(cell: Scalar) -> str:
    """Returns a cell as folded text, since SQL shows facts' values as text where they have several types."""
    return composed(str(cell)).casefold().removesuffix(".0")
