"""The whole sheets of a run, in the order in which they were written.

Each may carry over anything from the tasks before it, so forgetting a task takes every sheet from there on.
"""

from collections.abc import Collection, Mapping

from onceward.ledger.records import Records, link, linked
from onceward.ledger.transaction import Transaction

_FAMILY = "sheets"


def sheet_key(run_key: str, place: int, part: int) -> str:
    return f"{run_key}/{place:09}/{part:04}"


def read_sheet(tx: Transaction, key: str | None) -> str | None:
    text: str | None = Records(tx, _FAMILY).get(key) if key else None
    return text


def write_sheets(tx: Transaction, sheets: Mapping[str, str]) -> None:
    for key, text in sheets.items():
        Records(tx, _FAMILY).put(key, text)


def mark_source(tx: Transaction, run_key: str, place: int, task_id: str) -> None:
    """Records that from this place on, the run's sheets may hold something of this task."""
    link(tx, _FAMILY, f"{run_key}/{place:09}", [task_id])


def forget_sheets(tx: Transaction, ids: Collection[str]) -> None:
    records = Records(tx, _FAMILY)
    for mark in linked(tx, _FAMILY, ids):
        run_key, _ = mark.split("/")
        records.delete([key for key, _ in records.page(f"{run_key}/", after=mark)])
