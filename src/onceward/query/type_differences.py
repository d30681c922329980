"""Finds the typed queries to which SQL would give another value, since it reads their columns differently.

A typed query takes each value as it was stored. SQL gives a column one type, so there "12" may be 12, and
"n/a" may be NULL. Most queries about such a column still agree.
"""

import re

import numpy as np

from onceward.core.conditions import DATA_PREFIX, RANGES, Condition, column_named
from onceward.core.queries import Query, columns_of, filters_of
from onceward.core.values import is_number
from onceward.ledger.columns import Column
from onceward.query.column_types import BLANKS, Type
from onceward.query.schema import Schema

_DATE = r"\d{4}-\d\d-\d\d"


def differs_in_sql(schema: Schema, query: Query) -> bool:
    field, by = columns_of(query)
    conditions = [condition for where in filters_of(query) for condition in where.conditions]
    if query.value is not None and query.give not in (None, "at", "id", "text"):
        conditions.append(Condition(column_named(query.give or ""), "eq", query.value))
    for path in {field, by, *(condition.column for condition in conditions)}:
        if path is None or not path.startswith(DATA_PREFIX):
            continue
        type = schema.value_type(path)
        if not (type.mixed or type.parsed or type.blanks):
            continue
        column = schema.snapshot.column(path)
        is_label = path == by or (path == field and query.op == "distinct")
        if is_label and (type.blanks or (type.numerals and _has_numbers(column))):
            return True
        if path == field and query.op != "distinct" and type.numerals:
            return True
        if any(_test_differs(c, type, column) for c in conditions if c.column == path):
            return True
    return False


def _has_numbers(column: Column) -> bool:
    return not np.isnan(column.numbers()).all()


def _test_differs(condition: Condition, type: Type, column: Column) -> bool:
    if condition.op == "exists":
        return type.blanks
    if condition.op in RANGES:
        return type.numerals if is_number(condition.value) else not _sorts_alike(condition, type, column)
    return any(
        (type.blanks and str(value).lower() in BLANKS)
        or (type.parsed and column.code(value) is None)
        or any(isinstance(twin, str) != isinstance(value, str) for twin in column.spelt_like(str(value)))
        for value in condition.named
    )


def _sorts_alike(condition: Condition, type: Type, column: Column) -> bool:
    """Whether a bound that is text parts the stored texts as it parts their values in SQL."""
    if type.is_time:
        is_local_iso = re.fullmatch(rf"{_DATE}([ T][\d:.]+)?", str(column.values[0]))
        cuts_days = re.fullmatch(_DATE, condition.value) and (
            type.kind == "date" or condition.op in ("gte", "lt")
        )
        return bool(is_local_iso and cuts_days and not type.blanks)
    return (
        type.kind == "text" and not _has_numbers(column) and column.code(True) is column.code(False) is None
    )
