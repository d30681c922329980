"""Checks a statement's tree against the allow-list, and notes what it reads.

The tree is DuckDB's own, as `json_serialize_sql` writes it. Every part of it is visited, and a part of a
kind that is not listed here is refused, so syntax that a later DuckDB adds is shut out until it is listed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from onceward.core.errors import InvalidInput
from onceward.core.filters import quoted
from onceward.core.values import nearest
from onceward.query.quoting import fold_name
from onceward.query.sql import functions

TABLES = ("events", "facts", "fact_versions", "operations")
MOST_DEPTH = 400
# The macro that makes a double of a decimal, and leaves times as they are.
AS_REAL = "as_real"

Node = dict[str, Any]
_EXPRESSIONS = frozenset(
    [
        "BETWEEN",
        "CASE",
        "CAST",
        "COLLATE",
        "COLUMN_REF",
        "COMPARISON",
        "CONJUNCTION",
        "CONSTANT",
        "FUNCTION",
        "LAMBDA",
        "OPERATOR",
        "PARAMETER",
        "POSITIONAL_REFERENCE",
        "STAR",
        "SUBQUERY",
        "TYPE",
        "WINDOW",
    ]
)
_CLAUSES = frozenset(
    [
        "SELECT_NODE",
        "SET_OPERATION_NODE",
        "RECURSIVE_CTE_NODE",
        "BASE_TABLE",
        "EMPTY",
        "EXPRESSION_LIST",
        "JOIN",
        "PIVOT",
        "SUBQUERY",
        "TABLE_FUNCTION",
        "ORDER_MODIFIER",
        "LIMIT_MODIFIER",
        "DISTINCT_MODIFIER",
        "ASCENDING",
        "DESCENDING",
        "ORDER_DEFAULT",
    ]
)
_REFUSED_PARTS = {"sample": "a sample, which is not exact", "at_clause": "AT"}
_OPERATORS = {
    "COMPARE_EQUAL": ("eq", "eq"),
    "COMPARE_NOTEQUAL": ("ne", "ne"),
    "COMPARE_GREATERTHAN": ("gt", "lt"),
    "COMPARE_GREATERTHANOREQUALTO": ("gte", "lte"),
    "COMPARE_LESSTHAN": ("lt", "gt"),
    "COMPARE_LESSTHANOREQUALTO": ("lte", "gte"),
}
_MEMBERSHIP = ("list_contains", "list_has", "array_contains", "array_has")
_RANKING = frozenset(("min", "max", "median", "quantile_cont", "quantile_disc", "arg_max", "arg_min"))


class Parameter(NamedTuple):
    name: str


class Comparison(NamedTuple):
    """A column, with any struct fields after it, set against constants. `op` is as in a filter."""

    column: tuple[str, ...]
    op: str
    operands: tuple[Any, ...]


@dataclass(slots=True)
class Read:
    """One place where a table is read. Each of its rows that matters there meets all that is `required`."""

    table: str
    required: list[Comparison] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    takes_all_columns: bool = False


@dataclass(slots=True)
class Statement:
    """`names` are all the identifiers that may be columns, and `ranked` those whose order matters.

    `rewritten` is the tree to run in place of the text, if it had to be changed.
    """

    text: str
    reads: list[Read] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    ranked: set[str] = field(default_factory=set)
    reads_clock: bool = False
    rewritten: str | None = None

    def reads_of(self, table: str) -> list[Read]:
        return [read for read in self.reads if read.table == table]


def check(text: str, tree: str) -> Statement:
    """Raises `InvalidInput` for anything but one SELECT of our tables with allowed functions."""
    try:
        parsed = orjson.loads(tree)
    except orjson.JSONDecodeError:
        raise _too_deep() from None
    if parsed["error"] and parsed["error_type"] == "parser":
        place = f" (character {int(parsed['position']) + 1})" if "position" in parsed else ""
        raise InvalidInput(
            f"the SQL cannot be parsed: {parsed['error_message']}{place}; the dialect is DuckDB's"
        )
    if parsed["error"] or len(parsed.get("statements", ())) != 1:
        raise InvalidInput("SQL must be exactly one SELECT statement, which may start with WITH")
    checker = _Checker(Statement(text))
    checker.visit(parsed["statements"][0]["node"], frozenset(), [], 0)
    if checker.has_rewritten:
        checker.statement.rewritten = orjson.dumps(parsed).decode()
    return checker.statement


def _too_deep() -> InvalidInput:
    return InvalidInput(f"the SQL is nested deeper than the limit of {MOST_DEPTH} levels")


class _Checker:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.has_rewritten = False

    def visit(self, node: Any, ctes: frozenset[str], reads: list[Read], depth: int) -> None:
        """`ctes` are the names that WITH has given here, and `reads` the tables of the nearest SELECT."""
        if depth > MOST_DEPTH:
            raise _too_deep()
        if isinstance(node, list):
            for item in node:
                self.visit(item, ctes, reads, depth + 1)
        if not isinstance(node, dict):
            return
        for cte in node.get("cte_map", {}).get("map", ()):
            self.visit(cte["value"], ctes, [], depth + 1)
            ctes |= {fold_name(cte["key"])}
        if node.get("type") == "SELECT_NODE":
            reads = self._reads_in(node, ctes)
        if "class" in node:
            self._expression(node, reads)
        else:
            self._clause(node, ctes, reads)
        for key, child in node.items():
            if key == "function" and node["type"] == "TABLE_FUNCTION":
                self.visit(list(child.values()), ctes, reads, depth + 1)
            elif key == "right" and node["type"] == "RECURSIVE_CTE_NODE":
                self.visit(child, ctes | {fold_name(node["cte_name"])}, reads, depth + 1)
            elif key != "cte_map" and isinstance(child, dict | list):
                self.visit(child, ctes, reads, depth + 1)
        if fold_name(node.get("function_name", "")) in functions.INTERPOLATING:
            self._make_real(node)

    def _reads_in(self, select: Node, ctes: frozenset[str]) -> list[Read]:
        source, reads = select.get("from_table", {}), []
        for table in _tables_in(source):
            name = fold_name(table["table_name"])
            if name not in ctes:
                reads.append(read := Read(name, takes_all_columns="column_name_alias" in table))
                if table is source and "column_name_alias" not in table:
                    read.required = [
                        c for part in _conjuncts(select.get("where_clause")) for c in _compared(part)
                    ]
                # A table's name can stand for its whole row.
                whole = fold_name(table.get("alias", name))
                read.takes_all_columns |= _mentions(select, whole, 0)
        self.statement.reads += reads
        return reads

    def _clause(self, node: Node, ctes: frozenset[str], reads: list[Read]) -> None:
        kind = node.get("type")
        if isinstance(kind, str) and kind not in _CLAUSES:
            hint = "; ask for the schema instead" if kind == "SHOW_REF" else ""
            raise InvalidInput(f"SQL must be a plain SELECT, and cannot use {kind}{hint}")
        for key in node.keys() & _REFUSED_PARTS.keys():
            raise InvalidInput(f"SQL cannot use {_REFUSED_PARTS[key]}")
        if kind == "BASE_TABLE":
            path = node["qualified_name"]["path"]
            if path[1:] or fold_name(path[0]) not in (*TABLES, *ctes):
                raise InvalidInput(
                    f"there is no table {quoted('.'.join(path))}; the tables are {', '.join(TABLES)}"
                )
        elif kind == "TABLE_FUNCTION":
            path = node["function"].get("qualified_name", {}).get("path", ["?"])
            if path[1:] or fold_name(path[0]) not in functions.TABLE_FUNCTIONS:
                allowed = ", ".join((*TABLES, *(f"{name}()" for name in sorted(functions.TABLE_FUNCTIONS))))
                raise InvalidInput(
                    f"SQL cannot read from {quoted('.'.join(path))}; it can read from {allowed}"
                )
        elif kind in ("ASCENDING", "DESCENDING", "ORDER_DEFAULT"):
            self._rank(node.get("expression"))
        self.statement.names.update(map(fold_name, node.get("using_columns", ())))
        if kind == "PIVOT" or node.get("ref_type") == "NATURAL":
            _take_all(reads)

    def _expression(self, node: Node, reads: list[Read]) -> None:
        kind = node["class"]
        if kind not in _EXPRESSIONS:
            raise InvalidInput(f"SQL cannot use {kind}")
        if kind in ("FUNCTION", "WINDOW"):
            self._function(node)
        elif kind == "COLUMN_REF":
            names = set(map(fold_name, node["column_names"]))
            self.statement.names |= names
            self.statement.reads_clock |= not names.isdisjoint(functions.CLOCK_WORDS)
        elif kind in ("STAR", "POSITIONAL_REFERENCE"):
            _take_all(reads)
        elif node.get("try_cast"):
            self._rank(node["child"])
        for comparison in _compared(node):
            if comparison.op not in ("eq", "ne", "in"):
                self.statement.ranked.add(comparison.column[-1])
            for read in reads:
                read.comparisons.append(comparison)

    def _function(self, node: Node) -> None:
        *before, name = map(fold_name, node["qualified_name"]["path"])
        if name not in functions.FUNCTIONS:
            meant = functions.INSTEAD.get(name) or nearest(name, functions.FUNCTIONS, cutoff=0.8)
            hint = f"; use {meant}" if meant else "; it can use DuckDB's pure functions"
            raise InvalidInput(f"SQL cannot use the function {quoted(name)}{hint}")
        if name in functions.CLOCK_FUNCTIONS:
            self.statement.reads_clock = True
            if before:
                raise InvalidInput(f"write {name}() with nothing before its name")
        self.statement.names.update(before)  # as in text.lower()
        for argument in node.get("arguments", ()) if name in _RANKING else ():
            self._rank(argument["expression"])

    def _rank(self, node: Node | None) -> None:
        if column := _column(node):
            self.statement.ranked.add(column[-1])

    def _make_real(self, call: Node) -> None:
        # percentile_cont(0.5) within group (order by x) has its values in the order.
        within_group = call.get("order_bys", {}).get("orders") if len(call.get("arguments", ())) < 2 else None
        for holder in (within_group or call.get("arguments", []))[:1]:
            holder["expression"] = {
                "class": "FUNCTION",
                "type": "FUNCTION",
                "function_name": AS_REAL,
                "qualified_name": {"path": [AS_REAL]},
                "order_bys": {"type": "ORDER_MODIFIER"},
                "arguments": [{"expression": holder["expression"]}],
            }
            self.has_rewritten = True


def _take_all(reads: list[Read]) -> None:
    for read in reads:
        read.takes_all_columns = True


def _tables_in(source: Node) -> Iterator[Node]:
    waiting = [source]
    while waiting:
        node = waiting.pop()
        if node.get("type") == "BASE_TABLE":
            yield node
        elif node.get("type") in ("JOIN", "PIVOT"):
            waiting += [node[side] for side in ("right", "left", "source") if side in node]


def _mentions(node: Any, name: str, depth: int) -> bool:
    if depth > MOST_DEPTH:
        raise _too_deep()
    if isinstance(node, dict) and _column(node) == (name,):
        return True
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list) and _mentions(child, name, depth + 1):
            return True
    return False


def _conjuncts(node: Node | None) -> list[Node]:
    return [] if node is None else node["children"] if node["type"] == "CONJUNCTION_AND" else [node]


def _column(node: Node | None) -> tuple[str, ...]:
    return tuple(map(fold_name, node["column_names"])) if node and node.get("class") == "COLUMN_REF" else ()


def _constant(node: Node) -> Any:
    """The text, number or parameter that a node is, through a cast; None if it is anything else."""
    node = node["child"] if node["class"] == "CAST" else node
    if node["class"] == "PARAMETER":
        return Parameter(node["identifier"])
    written = node.get("literal", {})
    if written.get("kind") == "INTEGER" and len(written["text"]) < 19:
        return int(written["text"].replace("_", ""))
    return written.get("text", "") if written.get("kind") == "STRING" else None


def _compared(node: Node) -> Iterator[Comparison]:
    sides: list[tuple[Node, str, list[Node]]] = []
    if node["class"] == "COMPARISON" and node["type"] in _OPERATORS:
        forwards, backwards = _OPERATORS[node["type"]]
        sides = [(node["left"], forwards, [node["right"]]), (node["right"], backwards, [node["left"]])]
    elif node["class"] == "BETWEEN":
        sides = [(node["input"], "gte", [node["lower"]]), (node["input"], "lte", [node["upper"]])]
    elif node["type"] in ("COMPARE_IN", "COMPARE_NOT_IN"):
        sides = [(node["children"][0], "in" if node["type"] == "COMPARE_IN" else "ne", node["children"][1:])]
    elif node.get("function_name") in _MEMBERSHIP and len(arguments := node.get("arguments", ())) == 2:
        sides = [(arguments[0]["expression"], "eq", [arguments[1]["expression"]])]
    for left, op, right in sides:
        operands = tuple(map(_constant, right))
        if (column := _column(left)) and None not in operands:
            yield Comparison(column, op, operands)
