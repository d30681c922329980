"""An operator's hold on every send in a store, as after a restore that has lost operations.

It is one row of `ow_store`. Each claim reads it together with the policy, so every process sees it at once.
"""

from typing import Final

from onceward.core.results import Note
from onceward.core.times import from_micros, iso
from onceward.storage.database import Sql

CAUSE: Final = "sends-held"
_ROW = f"FROM ow_store WHERE name = '{CAUSE}'"
SELECT_SINCE = f"SELECT value {_ROW}"


def start(sql: Sql, now: int) -> None:
    sql.execute("INSERT INTO ow_store VALUES (?, ?) ON CONFLICT DO NOTHING", CAUSE, str(now))


def end(sql: Sql) -> None:
    sql.execute(f"DELETE {_ROW}")


def note(since: str) -> Note:
    return Note(CAUSE, f"an operator has held all sends in this store since {iso(from_micros(int(since)))}")
