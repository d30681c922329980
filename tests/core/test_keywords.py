"""Each of a filter's keywords takes effect in every place that carries or applies a filter."""

import pytest

from onceward.core.filters import EVERYTHING, Filter
from onceward.core.keywords import FILTER_KEYS
from onceward.server.inspector.endpoints.explanations import _parts

NAMES = ("kind", "role", "actor", "thread", "subject")
# For each keyword, a value that selects only the second of the events below.
SELECTING_THE_SECOND = {
    **dict.fromkeys(NAMES, "b"),
    "tags": ["b"],
    "since": "2026-01-02",
    "after_seq": 1,
    "contains": "b",
    "data": {"n": "b"},
}
SELECTING_THE_FIRST = {"until": "2026-01-02"}


@pytest.mark.parametrize("keyword", FILTER_KEYS)
def test_the_keyword_selects_alike_everywhere(sqlite_memory, keyword):
    for day, name in enumerate("ab", 1):
        keys = dict.fromkeys(NAMES, name) | {"tags": [name], "data": {"n": name}}
        sqlite_memory.append(name, id=name, at=f"2026-01-0{day}", **keys)
    where = {keyword: (SELECTING_THE_FIRST | SELECTING_THE_SECOND)[keyword]}
    expected, parsed = "a" if keyword in SELECTING_THE_FIRST else "b", Filter.parse(where)

    assert [event.id for event in sqlite_memory.events(**where)] == [expected], "in ledger/catalog.py"
    assert [event.id for event in sqlite_memory.events() if parsed.matches(event)] == [expected]
    counted = sqlite_memory.query({"op": "count", "filter": where})
    assert sqlite_memory.sql(counted.sql).value == 1, "in query/expressions.py"
    assert Filter.parse(parsed.to_dict()) == parsed & EVERYTHING == EVERYTHING & parsed == parsed
    assert str(parsed) != str(EVERYTHING)
    assert list(_parts(parsed)) == [parsed]
