"""Checks the system's clock before anything is deleted for its age, since that cannot be undone."""

import time
from datetime import datetime, timedelta

from onceward.core.results import Note
from onceward.core.times import FAR_AHEAD_MICROS, Clock, iso, system_clock
from onceward.storage.database import Sql

# The monotonic clock stands still while a machine sleeps, so a jump may be real, and is believed in the end.
_JUMP = timedelta(days=1)
_DOUBT_SECONDS = 24 * 3_600


class ClockCheck:
    """A clock that was passed in is believed: tests and replays move theirs as they like."""

    def __init__(self, clock: Clock) -> None:
        self._last_believed = (clock(), time.monotonic()) if clock is system_clock else None
        self._doubted_since: float | None = None

    def cautious(self, sql: Sql, now: datetime) -> tuple[datetime, tuple[Note, ...]]:
        """Returns `now`, or an earlier time and a note if the database's clock or the uptime disagrees."""
        if self._last_believed is None:
            return now, ()
        if (server_time := sql.database.server_time(sql)) is not None:
            if now - server_time <= timedelta(microseconds=FAR_AHEAD_MICROS):
                return now, ()
            return server_time, (_note(now, server_time, "the database server's clock"),)
        (believed, then), uptime = self._last_believed, time.monotonic()
        expected = believed + timedelta(seconds=uptime - then)
        if now - expected > _JUMP:
            self._doubted_since = self._doubted_since or uptime
            if uptime - self._doubted_since < _DOUBT_SECONDS:
                return expected, (_note(now, expected, "the time that this process has been running"),)
        self._last_believed, self._doubted_since = (now, uptime), None
        return now, ()


def _note(now: datetime, earlier: datetime, witness: str) -> Note:
    return Note(
        "clock-ahead",
        f"this machine's clock says {iso(now)}, but by {witness} it is {iso(earlier)}; "
        "only what was due by then was dropped",
    )
