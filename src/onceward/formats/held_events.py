"""Holds each user's events aside until every file has been read, since a write covers only one memory."""

import pickle
import sqlite3
from collections.abc import Iterator
from datetime import UTC
from itertools import groupby

from onceward.core.errors import Error
from onceward.core.events import parse_event
from onceward.core.values import check_name
from onceward.formats.batch_writer import Tally
from onceward.formats.items import Item
from onceward.formats.scratch import scratch_errors


class HeldEvents:
    """A private temporary file, so that their number does not matter."""

    def __init__(self) -> None:
        self._file = sqlite3.connect("")
        self._file.execute("CREATE TABLE held (user TEXT, file INTEGER, item BLOB)")
        self._file.execute("CREATE INDEX held_by_user ON held (user)")
        self._tallies: list[Tally] = []

    def hold(self, item: Item, tally: Tally) -> None:
        """Checks the event now, so that a bad one is found before any memory is written."""
        try:
            check_name(item.user, "user_id")
            parse_event(item.event, UTC)
        except Error as error:
            raise tally.located(error, item.line) from None
        if tally not in self._tallies[-1:]:
            self._tallies.append(tally)
        with scratch_errors():
            row = (item.user, len(self._tallies) - 1, pickle.dumps(item))
            self._file.execute("INSERT INTO held VALUES (?, ?, ?)", row)

    def users(self) -> list[str]:
        with scratch_errors():
            return [user for (user,) in self._file.execute("SELECT DISTINCT user FROM held ORDER BY user")]

    def of(self, user: str) -> Iterator[tuple[Tally, Iterator[Item]]]:
        rows = self._file.execute("SELECT file, item FROM held WHERE user = ? ORDER BY rowid", (user,))
        for file, of_file in groupby(rows, lambda row: row[0]):
            yield self._tallies[file], (pickle.loads(item) for _, item in of_file)

    def close(self) -> None:
        self._file.close()
