"""Keeps a question about what documents say from being read as a query over their passages.

"How many vacation days do I get?" is not the number of passages that mention them, the time of a passage is
mostly that of its import, and a figure in front matter is repeated in each.
"""

import re
from collections.abc import Iterable

from onceward.core.conditions import DATA_PREFIX, Condition, column_named
from onceward.core.documents import PASSAGE_KIND
from onceward.core.filters import Filter
from onceward.core.queries import BUCKETS, STATE_OPERATIONS, Query
from onceward.core.results import Note
from onceward.english.reader import Understanding
from onceward.ledger.snapshot import Snapshot

_PASSAGES = Filter.parse({"kind": PASSAGE_KIND, "data": {"path": {"exists": True}}})
_NAMES_THEM = re.compile(r"\b(passage|event)s?\b", re.IGNORECASE)
_NOTE = Note(
    "documents", 'what documents say is shown as evidence; to count their passages, ask for "passages"'
)


def apart_from_documents(understood: Understanding, question: str, snapshot: Snapshot) -> Understanding:
    """Drops the readings that take documents' passages for records of what happened."""
    if not understood.candidates or snapshot.column("kind").code(PASSAGE_KIND) is None:
        return understood
    names_them = bool(_NAMES_THEM.search(question))
    unsound = [
        each
        for each in understood.candidates
        if not (each.fits and (names_them or _ignores_repeats(each.query)))
        and _reads_passages(each.query, snapshot)
    ]
    if not unsound:
        return understood
    # To drop one of two readings that fit would make the other look certain.
    kept = (
        () if any(each.fits for each in unsound) else [c for c in understood.candidates if c not in unsound]
    )
    if kept:
        return understood._replace(candidates=tuple(kept))
    return understood._replace(candidates=(), notes=(_NOTE,), is_about_numbers=False)


def _ignores_repeats(query: Query) -> bool:
    return query.op == "distinct" or query.give == "groups"


def _reads_passages(query: Query, snapshot: Snapshot) -> bool:
    if query.op in (*STATE_OPERATIONS, "get"):
        return False
    if query.sql:  # its filter does not say which events a statement reads, but its columns do
        passages = snapshot.select(query.filter & _PASSAGES)
        named = filter(snapshot.has_column, {DATA_PREFIX + word for word in re.findall(r"\w+", query.sql)})
        return not (snapshot.select(query.filter) & ~passages).any() or any(
            (snapshot.select(_having([column])) & passages).any() for column in named
        )
    columns = (column_named(name) for name in (query.field, query.by) if name and name not in BUCKETS)
    return bool(snapshot.select(query.filter & _having(columns) & _PASSAGES).any())


def _having(columns: Iterable[str]) -> Filter:
    return Filter(tuple(Condition(column, "exists", True) for column in columns))
