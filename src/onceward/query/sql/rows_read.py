"""Finds the rows behind a statement's result: those of its table that pass its WHERE."""

from typing import NamedTuple

import orjson

from onceward.query.sql.engine import parsed
from onceward.query.sql.statement import Node, conjuncts
from onceward.query.sql.workers import Workers


class RowsRead(NamedTuple):
    """The rows that a statement reads.

    `source` is the table with its alias, and `tests` are the parts of the WHERE, all as SQL.
    """

    table: str
    source: str
    tests: tuple[str, ...]

    @property
    def id_column(self) -> str | None:
        """The column that names each row's event, if the table has one."""
        return {"events": "id", "occurrences": "source"}.get(self.table)

    @property
    def sql(self) -> str:
        return f"select * from {self.source}" + (f"\nwhere {' and '.join(self.tests)}" if self.tests else "")


def rows_read(workers: Workers, text: str) -> RowsRead | None:
    """Finds the rows behind a statement that has run, or None unless it selects straight from one table."""
    with workers.lend() as worker:
        parsed(workers, worker, text)

        def tree_of(statement: str) -> Node:
            tree: Node = orjson.loads(worker.request((workers.seconds, "parse", statement)))
            return tree

        def written(start: str, **parts: object) -> str:
            tree = tree_of("select 1")
            tree["statements"][0]["node"].update(parts)
            sql: str = worker.request((workers.seconds, "unparse", orjson.dumps(tree).decode()))
            return sql.removeprefix(start)

        node = tree_of(text)["statements"][0]["node"]
        table, where = node.get("from_table", {}), node.get("where_clause")
        if table.get("type") != "BASE_TABLE" or node.get("cte_map", {}).get("map"):
            return None
        return RowsRead(
            table["table_name"].lower(),
            written("SELECT 1 FROM ", from_table=table),
            tuple(written("SELECT ", select_list=[test]) for test in conjuncts(where)),
        )
