"""The rows of every table but `events`, which are read afresh for each statement."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import composed
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.query.column_types import INTEGER, TEXT, TIME, Survey, Type, as_text, struct_of, type_of_values
from onceward.views.occurrences import INCOMPLETE, occurrences
from onceward.views.state import Fact
from onceward.views.state.extracted import is_extracted
from onceward.views.state.fact_reader import ANY_VALUE, Bounds, FactReader, all_versions

Row = dict[str, Any]
OperationRows = Callable[[Transaction], list[Row]]

# None marks a column whose type follows from its values.
_FACTS: dict[str, Type | None] = {
    "subject": TEXT,
    "field": TEXT,
    "value": None,
    "version": INTEGER,
    "valid_from": TIME,
    "valid_until": TIME,
    "authority": TEXT,
    "members": Type("list", item=TEXT),
}
COLUMNS: dict[str, dict[str, Type | None]] = {
    "facts": _FACTS,
    "fact_versions": _FACTS | {"expires_at": TIME, "recorded_at": TIME, "seq": INTEGER},
    "operations": dict.fromkeys(("key", "action", "status", "cause", "request"), TEXT)
    | {"ts": TIME, "arguments": None},
    "occurrences": {"subject": TEXT, "what": TEXT, "ts": TIME, "until": TIME, "quote": TEXT, "source": TEXT},
}
STORE_OPERATIONS: dict[str, Type | None] = {"memory": TEXT, **COLUMNS["operations"]}


class StateTable(NamedTuple):
    """A table that is read afresh for each statement.

    `notes` say what keeps the table from being the whole record.
    """

    types: dict[str, Type]
    rows: list[Row]
    notes: list[Note]


def table_of(
    name: str, rows: list[Row], notes: list[Note], columns: dict[str, Type | None] | None = None
) -> StateTable:
    # A fact's value comes back as it was committed, even if it is text that holds a number.
    survey = Survey if name == "operations" else partial(Survey, parse_text=False)
    types = {
        column: type or type_of_values((row[column] for row in rows), survey)
        for column, type in (columns or COLUMNS[name]).items()
    }
    return StateTable(types, rows, notes)


def operation_table(
    rows: list[Row], names: Collection[str], columns: dict[str, Type | None] | None = None
) -> StateTable:
    """Makes the table `operations`.

    `names` are those in the statement. Over no rows, any of them is an argument that is missing.
    """
    table = table_of("operations", rows, [], columns)
    if not rows and "arguments" in names:
        table.types["arguments"] = struct_of(dict.fromkeys(sorted(names), INTEGER))
    return table


def fact_table(
    tx: Transaction, table: str, where: Filter, subject: str | None, field: str | None
) -> StateTable:
    """Makes a table of facts, narrowed to the subject and field if the statement asks for no others.

    That costs less, and `value` then has the type of that field's values.
    """
    # The index knows a name only as it was stored, and SQL knows it with its accents composed.
    names = [name if name and name.isascii() else None for name in (subject, field)]
    facts: Sequence[Fact]
    if table == "facts":
        facts, _, unknown = FactReader(tx).select(names[0], names[1], ANY_VALUE, Bounds())
    else:
        facts, unknown = all_versions(tx, *names)
    facts = [
        fact
        for fact in facts
        if subject in (None, composed(fact.subject))
        and field in (None, composed(fact.field))
        and where.admits_subject(fact.subject)
    ]
    message = f"{unknown:,} values were forgotten or replaced, and are not in {table}"
    notes = [Note("incomplete", message)] if unknown else []
    if count := sum(map(is_extracted, facts)):
        notes.append(Note("extracted", f"a model extracted {count:,} of these, and may have missed others"))
    return table_of(table, list(map(_fact_row, facts)), notes)


def occurrence_table(snapshot: Snapshot, where: Filter) -> StateTable:
    rows = [
        mention._asdict() | {"ts": from_micros(mention.at), "until": from_micros(mention.until)}
        for mention, *_ in occurrences(snapshot, where)
    ]
    return table_of("occurrences", rows, [INCOMPLETE])


def members_of(value: Any) -> list[str]:
    """A fact's value as a list of texts, so that one test fits a value of any type, or a list of them."""
    members = value if isinstance(value, list) else [] if value is None else [value]
    return list(map(as_text, members))


def _fact_row(fact: Fact) -> Row:
    return {
        **{name: getattr(fact, name) for name in ("subject", "field", "value", "version", "valid_from")},
        "valid_until": min(filter(None, (fact.valid_until, fact.superseded_at)), default=None),
        "authority": fact.by,
        "members": members_of(fact.value),
        "expires_at": fact.valid_until,
        "recorded_at": fact.recorded_at,
        "seq": fact.seq,
    }
