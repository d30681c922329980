"""Names and values written into SQL, so that stored text stays text."""

import re
import string
from datetime import datetime
from typing import Any

from onceward.core.times import iso
from onceward.core.values import composed

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# DuckDB's keywords that cannot be a bare name. A test compares them with its own list.
_KEYWORDS = """all analyse analyze and anti any array as asc asof asymmetric at authorization between
    bigint binary bit boolean both by case cast char character check coalesce collate collation
    column columns concurrently constraint create cross dec decimal default deferrable desc
    describe distinct do else end except exists extract false fetch float for foreign freeze
    from full generated glob group grouping grouping_id having ilike in initially inner inout
    int integer intersect interval into is isnull join lambda lateral leading left like limit
    map national natural nchar none not notnull null nullif numeric offset on only or order out
    outer overlaps overlay pivot pivot_longer pivot_wider placing position positional precision
    primary qualify real references returning right row select semi setof show similar smallint
    some struct substring summarize symmetric table tablesample then time timestamp to trailing
    treat trim true try_cast tuple union unique unpack unpivot using values varchar variadic
    verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable"""
KEYWORDS = frozenset(_KEYWORDS.split())


def fold_name(name: str) -> str:
    """A name as DuckDB compares it, which sets aside the case of ASCII letters only."""
    return name.translate(_TO_LOWER)


def unused_name(wanted: str, taken: set[str]) -> str:
    """Returns `wanted`, with a number if SQL could not tell it from a name in `taken`, and adds it there."""
    name, number = (wanted := composed(wanted) or "unnamed"), 1
    while fold_name(name) in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(fold_name(name))
    return name


def identifier(name: str) -> str:
    if _PLAIN.fullmatch(name) and name.lower() not in KEYWORDS:
        return name
    return '"' + name.replace('"', '""') + '"'


def literal(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, datetime):
        return f"timestamptz '{iso(value)}'"
    parts = composed(str(value)).replace("'", "''").split("\0")
    return f"'{parts[0]}'" if len(parts) == 1 else "('" + "' || chr(0) || '".join(parts) + "')"
