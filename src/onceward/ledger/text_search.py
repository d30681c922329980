"""Finds text wherever an event holds it: also in its data, such as a tool call's arguments, and its fact."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from onceward.core.conditions import leaves
from onceward.core.events import Entry
from onceward.core.filters import Filter
from onceward.ledger.arrays import Mask, seqs_in
from onceward.ledger.snapshot import Snapshot

_EVENTS_A_READ = 2_000


def select_with_data(snapshot: Snapshot, where: Filter, *, hidden_too: bool = False) -> Mask:
    """As `Snapshot.select`, but `contains` looks beyond the text."""
    mask = snapshot.select(replace(where, contains=()), hidden_too=hidden_too)
    finders = [part.finder() for part in where.contains]
    seqs = seqs_in(mask) if finders else []
    for start in range(0, len(seqs), _EVENTS_A_READ):
        for entry in snapshot.entries_at(seqs[start : start + _EVENTS_A_READ]):
            text = all_text(entry)
            mask[entry.seq - 1] = all(find(text) for find in finders)
    return mask


def all_text(entry: Entry) -> str:
    if not (entry.data or entry.fact):
        return entry.text
    data, fact = json.loads(entry.data or "{}"), json.loads(entry.fact or "{}")
    stated = [entry.subject, fact.get("field"), fact.get("value"), fact.get("reason")] if fact else []
    return "\n".join([entry.text, *_values([data, stated])])


def _values(held: Any) -> Iterator[str]:
    """Yields the values in some JSON as text.

    A call's arguments are JSON within a string, whose escapes would hide a quote, so they are parsed.
    """
    for _, value in leaves("", held):
        try:
            is_json = isinstance(value, str) and value.startswith("{")
            yield from list(_values(json.loads(str(value)))) if is_json else [str(value)]
        except (ValueError, RecursionError):
            yield str(value)
