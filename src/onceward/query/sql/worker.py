"""The process in which DuckDB runs. It is started as a script, and imports nothing of Onceward.

From standard input it reads its limits and macros, and then pickled requests, each after the seconds that
it may take. It answers on standard output:

    ("parse", text)                    the statement's tree, as JSON
    ("unparse", tree)                  the text of a tree
    ("load", name, steps)              runs our own SQL in the connection of that name
    ("run", name, text, ...)           the columns and rows of a checked statement
    ("drop", name)                     closes that connection; no answer

The tables are temporary, so no connection sees another's. The process ends when its input closes, when a
request takes too long, and when none comes for a while.
"""

import faulthandler
import functools
import os
import pickle
import signal
import sys
from typing import Any

import duckdb

_ROWS_A_FETCH = 2_048
_STATEMENTS_KEPT = 32
# Some syntax repeats its parts, so a short text can have a huge tree.
_TREE_CHARACTERS = 2**24
# DuckDB counts its tables and operators against its limit, but not a long string or Python's own objects.
_UNCOUNTED_BYTES = 2**29


class _Connection:
    """A connection that keeps its last statements parsed, since parsing is much of a quick one's cost."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self.cursor = database.cursor()
        self._parsed = functools.lru_cache(_STATEMENTS_KEPT)(self.cursor.extract_statements)

    def execute(self, text: str, parameters: Any) -> duckdb.DuckDBPyConnection:
        (statement,) = self._parsed(text)
        return self.cursor.execute(statement, parameters)


class _Worker:
    def __init__(self, most_bytes: int, reply_bytes: int, macros: dict[str, str]) -> None:
        settings: dict[str, Any] = {
            "threads": 1,
            "memory_limit": f"{most_bytes}B",
            "temp_directory": "",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "python_enable_replacements": False,
        }
        self._database = duckdb.connect(config=settings)
        for name, body in macros.items():
            self._database.execute(f'create macro "{name}"{body}')
        self._database.execute("set enable_external_access = false")
        self._database.execute("set allowed_configs = ['TimeZone']; set lock_configuration = true")
        self._connections: dict[int, _Connection] = {}
        self._reply_bytes = reply_bytes
        if sys.platform == "linux":
            import resource

            resource.setrlimit(resource.RLIMIT_DATA, (most_bytes + _UNCOUNTED_BYTES,) * 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def parse(self, text: str) -> Any:
        query = "select json_serialize_sql(?::varchar, skip_null := true, skip_empty := true)"
        if len(tree := self._database.execute(query, [text]).fetchall()[0][0]) > _TREE_CHARACTERS:
            raise OverflowError("the statement has too many parts; make it shorter")
        return tree

    def unparse(self, tree: str) -> Any:
        return self._database.execute("select json_deserialize_sql(?::json)", [tree]).fetchall()[0][0]

    def load(self, name: int, steps: list[tuple[str, list[Any]]]) -> None:
        if name not in self._connections:
            self._connections[name] = _Connection(self._database)
        for query, parameters in steps:
            self._connections[name].execute(query, parameters)

    def run(self, name: int, text: str, parameters: Any, most_rows: int) -> Any:
        """The rows come in pickled batches, so that their size is known before it is too large."""
        connection = self._connections[name].execute(text, parameters)
        columns = [(column[0], str(column[1])) for column in connection.description]
        batches, room = [], self._reply_bytes
        while most_rows and (rows := connection.fetchmany(min(most_rows, _ROWS_A_FETCH))):
            batches.append(pickle.dumps(rows))
            most_rows -= len(rows)
            if (room := room - len(batches[-1])) < 0:
                raise OverflowError(
                    f"the result is larger than the limit of {self._reply_bytes:,} bytes; ask for less"
                )
        return columns, batches

    def drop(self, name: int) -> None:
        if connection := self._connections.pop(name, None):
            connection.cursor.close()


def _end_after(seconds: float) -> None:
    """Ends the process from outside Python, which DuckDB may not return to."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds)
    else:
        faulthandler.dump_traceback_later(seconds, exit=True)


def main() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # nothing that DuckDB prints may pass for a reply
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, who then ends this process
    if hasattr(signal, "setitimer"):
        # A process inherits an ignored or blocked signal, and its time limit would then do nothing.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    idle_seconds, *settings = pickle.load(requests)
    worker = _Worker(*settings)
    _end_after(idle_seconds)
    while requests.peek(1):  # type: ignore[union-attr]
        seconds, action, *arguments = pickle.load(requests)
        _end_after(seconds)
        try:
            reply: tuple[str | None, Any] = (None, getattr(worker, action)(*arguments))
        except (duckdb.Error, ArithmeticError, MemoryError, ValueError) as error:
            reply = (type(error).__name__, str(error)[:2_000])
        _end_after(idle_seconds)
        if action != "drop":
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    main()
