"""Takes up the work that was put off under a clock that ran ahead, and would wait for that date."""

from collections.abc import Sequence
from functools import partial

from onceward.actions import schedule
from onceward.extraction.lease import in_seconds
from onceward.ledger import jobs
from onceward.notifications import delivery
from onceward.worker.job import JobContext
from onceward.worker.operation_jobs import record_lapse

# Longer than any pause or lease that a worker sets, but for its own `sweep_seconds`.
_DAY = 24 * 3_600 * 1_000_000


def bring_forward(actions: Sequence[str], context: JobContext) -> None:
    database, tomorrow = context.transactions.database, context.now() + _DAY
    operations = schedule.put_off_beyond(context.transactions, context.scope, actions, tomorrow)
    context.drain("clock", lambda most: operations, partial(record_lapse, context))
    if context.only is None:
        delivery.bring_forward(database, tomorrow)
    # Extraction's leases go by the system's clock.
    for job, now in ((jobs.VECTORS, context.now()), (jobs.EXTRACTION, in_seconds(0))):
        with database.transaction(write=False) as sql:
            names = jobs.due_after(sql, job, now + _DAY + int(context.sweep_seconds * 1_000_000))
        context.drain("clock", partial(_own, context, names), partial(_make_due, context, job))


def _own(context: JobContext, names: list[str], most: int) -> list[str]:
    return [name for name in names if context.only in (None, name)]


def _make_due(context: JobContext, job: str, name: str) -> int:
    with context.writing(name, job) as tx:
        jobs.schedule(tx, job, 0)
    return 1
