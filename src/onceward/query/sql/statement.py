"""Checks a statement's tree against the allow-list, and notes what it reads.

The tree is DuckDB's own, as `json_serialize_sql` writes it. Every part of it is visited, and a part of a
kind that is not listed here is refused, so syntax that a later DuckDB adds is shut out until it is listed.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import orjson

from onceward.core.errors import InvalidInput
from onceward.core.values import nearest, quoted
from onceward.query.quoting import fold_name
from onceward.query.sql import functions

TABLES = ("events", "facts", "fact_versions", "operations", "occurrences")
MOST_DEPTH = 400
MOST_READS = 100

Node = dict[str, Any]
_EXPRESSION_KINDS = """BETWEEN CASE CAST COLLATE COLUMN_REF COMPARISON CONJUNCTION CONSTANT FUNCTION
    LAMBDA OPERATOR PARAMETER POSITIONAL_REFERENCE STAR SUBQUERY TYPE WINDOW"""
_CLAUSE_KINDS = """SELECT_NODE SET_OPERATION_NODE RECURSIVE_CTE_NODE BASE_TABLE EMPTY EXPRESSION_LIST
    JOIN PIVOT SUBQUERY TABLE_FUNCTION ORDER_MODIFIER LIMIT_MODIFIER DISTINCT_MODIFIER
    ASCENDING DESCENDING ORDER_DEFAULT"""
_EXPRESSIONS, _CLAUSES = frozenset(_EXPRESSION_KINDS.split()), frozenset(_CLAUSE_KINDS.split())
# DuckDB's own views begin so. No WITH may take such a name, in case it is then used out of its scope.
_SYSTEM_PREFIXES = ("duckdb_", "pg_", "pragma_", "sqlite_")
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
_TIME_TYPES = ("timestamp", "timestamptz", "timestamp with time zone")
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
    """One place where a table is read, under a `name`. Each row that matters meets all that is `required`."""

    table: str
    name: str
    required: list[Comparison] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    takes_all_columns: bool = False

    def own(self, comparison: Comparison) -> Comparison:
        """The comparison, without this table's name before its column."""
        first, *rest = comparison.column
        return comparison._replace(column=tuple(rest)) if rest and first == self.name else comparison


@dataclass(slots=True)
class Statement:
    """A statement that has passed the allow-list.

    `names` are all the identifiers that may be columns, and `ranked` those whose order matters.

    `text` is what to run.
    """

    text: str
    reads: list[Read] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    ranked: set[str] = field(default_factory=set)
    reads_clock: bool = False

    def reads_of(self, table: str) -> list[Read]:
        return [read for read in self.reads if read.table == table]


def check(text: str, parse: Callable[[str], str], unparse: Callable[[str], str]) -> Statement:
    """Raises `InvalidInput` for anything but one SELECT of our tables with allowed functions.

    `parse` and `unparse` have DuckDB turn text into a tree, and a tree into text.
    """
    tree = _tree(parse(text))
    checker = _Checker(text, tree)
    if not checker.to_widen:
        return checker.statement
    for holder, macro in checker.to_widen:
        holder["expression"] = _call(macro, holder["expression"])
    # What runs is the new text, so that is checked as well.
    text = unparse(orjson.dumps(tree).decode())
    _Checker(text, _tree(parse(text)), macros=functions.INTERPOLATING.values())
    return replace(checker.statement, text=text)


def _tree(serialized: str) -> Node:
    try:
        tree: Node = orjson.loads(serialized)
    except orjson.JSONDecodeError:
        raise _too_deep() from None
    if tree["error"] and tree["error_type"] == "parser":
        place = f" (character {int(tree['position']) + 1})" if "position" in tree else ""
        raise InvalidInput(
            f"the SQL cannot be parsed: {tree['error_message']}{place}; the dialect is DuckDB's"
        )
    if tree["error"] or len(tree.get("statements", ())) != 1:
        raise InvalidInput("SQL must be exactly one SELECT statement, which may start with WITH")
    return tree


def _call(name: str, argument: Node) -> Node:
    return {
        "class": "FUNCTION",
        "type": "FUNCTION",
        "function_name": name,
        "qualified_name": {"path": [name]},
        "order_bys": {"type": "ORDER_MODIFIER"},
        "arguments": [{"expression": argument}],
    }


def _too_deep() -> InvalidInput:
    return InvalidInput(f"the SQL is nested deeper than the limit of {MOST_DEPTH} levels")


class _Checker:
    """Walks a statement's tree against the allow-list.

    `to_widen` are the holders of expressions that must go through a macro, each with its name.
    """

    def __init__(self, text: str, tree: Node, macros: Collection[str] = ()) -> None:
        self.statement = Statement(text)
        self.to_widen: list[tuple[Node, str]] = []
        self._macros = macros
        self._lone_names: set[str] = set()
        self.visit(tree["statements"][0]["node"], frozenset(), [], 0)
        # A table's name can stand for its whole row.
        _take_all([read for read in self.statement.reads if read.name in self._lone_names])

    def visit(self, node: Any, ctes: frozenset[str], reads: list[Read], depth: int) -> None:
        """Checks a node and all below it.

        `ctes` are the names that WITH has given here, and `reads` the tables of the nearest SELECT.
        """
        if depth > MOST_DEPTH:
            raise _too_deep()
        if isinstance(node, list):
            for item in node:
                self.visit(item, ctes, reads, depth + 1)
        if not isinstance(node, dict):
            return
        for cte in node.get("cte_map", {}).get("map", ()):
            if not (name := fold_name(cte.get("key", ""))) or name.startswith(_SYSTEM_PREFIXES):
                raise InvalidInput(f"WITH cannot give the name {quoted(name)}; choose another")
            self.visit(cte["value"], ctes, [], depth + 1)
            ctes |= {name}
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

    def _reads_in(self, select: Node, ctes: frozenset[str]) -> list[Read]:
        source, reads = select.get("from_table", {}), []
        for node in _tables_in(source):
            if (table := fold_name(node.get("table_name", ""))) in ctes:
                continue
            renames_columns = "column_name_alias" in node
            read = Read(table, fold_name(node.get("alias", table)), takes_all_columns=renames_columns)
            if node is source and not renames_columns:
                parts = conjuncts(select.get("where_clause"))
                read.required = [read.own(comparison) for part in parts for comparison in _compared(part)]
            reads.append(read)
        self.statement.reads += reads
        if len(self.statement.reads) > MOST_READS:
            raise InvalidInput(f"the SQL names a table more often than the limit of {MOST_READS}; use WITH")
        return reads

    def _clause(self, node: Node, ctes: frozenset[str], reads: list[Read]) -> None:
        kind = node.get("type")
        if isinstance(kind, str) and kind not in _CLAUSES:
            hint = "; ask for the schema instead" if kind == "SHOW_REF" else ""
            raise InvalidInput(f"SQL must be a plain SELECT, and cannot use {kind}{hint}")
        for key in node.keys() & _REFUSED_PARTS.keys():
            raise InvalidInput(f"SQL cannot use {_REFUSED_PARTS[key]}")
        if kind == "BASE_TABLE":
            path = _path(node)
            if path[1:] or fold_name(path[0]) not in (*TABLES, *ctes):
                raise InvalidInput(
                    f"there is no table {quoted('.'.join(path))}; the tables are {', '.join(TABLES)}"
                )
        elif kind == "TABLE_FUNCTION":
            path = _path(node["function"])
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
            self._lone_names |= names if len(node["column_names"]) == 1 else set()
            self.statement.names |= names
            self.statement.reads_clock |= not names.isdisjoint(functions.CLOCK_WORDS)
        elif kind == "POSITIONAL_REFERENCE" or (kind == "STAR" and not _is_order_by_all(node)):
            _take_all(reads)
        elif node.get("try_cast"):
            self._rank(node["child"])
        for comparison in _compared(node):
            if comparison.op not in ("eq", "ne", "in"):
                self.statement.ranked.add(comparison.column[-1])
            for read in reads:
                read.comparisons.append(read.own(comparison))

    def _function(self, node: Node) -> None:
        *before, name = map(fold_name, _path(node))
        if name not in functions.FUNCTIONS and name not in self._macros:
            meant = functions.INSTEAD.get(name) or nearest(name, functions.FUNCTIONS, cutoff=0.8)
            hint = f"; use {meant}" if meant else "; it can use DuckDB's pure functions"
            raise InvalidInput(f"SQL cannot use the function {quoted(name)}{hint}")
        if before and (
            name in functions.CLOCK_FUNCTIONS or name in {*functions.INTERPOLATING, *functions.BY_NAME}
        ):
            raise InvalidInput(f"write {name}(...) with nothing before its name")
        self.statement.reads_clock |= name in functions.CLOCK_FUNCTIONS
        self.statement.names.update(before)  # as in text.lower()
        self._lone_names.update(before)
        arguments = node.get("arguments", [])
        if name in _RANKING:
            for argument in arguments:
                self._rank(argument["expression"])
        macro = functions.INTERPOLATING.get(name)
        if name in functions.BY_NAME:
            macro = "as_finer_list" if _aggregate_named(name, arguments) in functions.INTERPOLATING else None
        # percentile_cont(0.5) within group (order by x) has its values in the order.
        within_group = (
            name == "quantile_cont" and len(arguments) < 2 and node.get("order_bys", {}).get("orders")
        )
        if macro and (holders := within_group or arguments):
            self.to_widen.append((holders[0], macro))

    def _rank(self, node: Node | None) -> None:
        if column := _column(node):
            self.statement.ranked.add(column[-1])


def _aggregate_named(function: str, arguments: list[Node]) -> str:
    name = _constant(arguments[1]["expression"]) if arguments[1:] else None
    if not isinstance(name, str) or fold_name(name) not in functions.AGGREGATES:
        raise InvalidInput(f"{function} takes a list, and then the name of an aggregate such as 'sum'")
    return fold_name(name)


def _is_order_by_all(star: Node) -> bool:
    """Recognises ORDER BY ALL, which parses as a COLUMNS(*) but reads only what is selected."""
    return bool(star.get("columns")) and not star.get("query_location_length")


def _path(node: Node) -> list[str]:
    """The parts of a table's or a function's name. The tree leaves out whatever is empty."""
    return node.get("qualified_name", {}).get("path") or [""]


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


def conjuncts(node: Node | None) -> list[Node]:
    return [] if node is None else node["children"] if node["type"] == "CONJUNCTION_AND" else [node]


def _column(node: Node | None) -> tuple[str, ...]:
    return tuple(map(fold_name, node["column_names"])) if node and node.get("class") == "COLUMN_REF" else ()


def _constant(node: Node) -> Any:
    """The text, number or parameter that a node is, or that a time is cast from; else None."""
    if node["class"] == "CAST":
        type, value = fold_name(node.get("type_expr", {}).get("type_name", "")), _constant(node["child"])
        is_whole_day = type == "date" and isinstance(value, str) and len(value) == len("2026-03-01")
        return value if is_whole_day or type in _TIME_TYPES else None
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
