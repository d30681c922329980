"""Runs a store's background jobs, once or until it is stopped."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from onceward.actions import Action
from onceward.core.errors import Error, InvalidInput
from onceward.internal import embedder_of, transactions_of
from onceward.models.chat import ChatModel
from onceward.notifications import Webhook
from onceward.notifications.store_notifications import dispatcher
from onceward.store import Store
from onceward.worker import clock_job, ledger_jobs, operation_jobs
from onceward.worker.job import Job, JobContext, Observer, Stopped

# Writes that come close together are embedded together.
_POLL_SECONDS = 0.5
_STOP_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """What a worker does beside looking after the ledger. `types` and `details` are for the webhooks."""

    actions: Sequence[Action] = ()
    webhooks: Sequence[Webhook] = ()
    types: Collection[str] | None = None
    details: bool = False

    def __post_init__(self) -> None:
        if len({hook._name for hook in self.webhooks}) < len(self.webhooks):
            raise InvalidInput(
                "two webhooks have the same URL or the same #NAME, so each would get only some of the "
                "notifications; give each a name of its own"
            )


class Worker:
    """Every job is safe to run in many processes at once, and to break off."""

    def __init__(
        self,
        store: Store,
        duties: WorkerOptions,
        observer: Observer,
        sweep_seconds: float,
        only: str | None = None,
    ) -> None:
        """Lists the jobs. With `only`, they leave every other memory alone."""
        self._context = context = JobContext(store, observer, sweep_seconds, only)
        transactions, poll = transactions_of(store), min(_POLL_SECONDS, sweep_seconds)
        dispatchers = [
            dispatcher(transactions, hook, None, duties.types, duties.details) for hook in duties.webhooks
        ]
        # In this order, one sweep also delivers the word of what it did.
        self.jobs = [
            Job("clock", sweep_seconds, partial(clock_job.bring_forward, [a.name for a in duties.actions])),
            Job("lapses", poll, operation_jobs.record_lapses),
            *(
                Job("operations", poll, partial(operation_jobs.reconcile, action))
                for action in duties.actions
            ),
            *(Job("notifications", poll, partial(operation_jobs.deliver, each)) for each in dispatchers),
            Job("retention", sweep_seconds, ledger_jobs.Expiry()),
            Job("replies", sweep_seconds, ledger_jobs.drop_old_replies),
            Job("feed", sweep_seconds, operation_jobs.drop_old_notifications),
            *([Job("vectors", poll, ledger_jobs.Embedding())] if embedder_of(context.store) else []),
        ]
        self._threads: list[threading.Thread] = []

    def sweep(self, model: ChatModel | None = None) -> bool:
        """Runs each job once, after extracting with `model` if there is one.

        False if a job broke down, or one of its items raised.
        """
        failed_before = self._context.failed_items
        extraction = [Job("extraction", 0, partial(ledger_jobs.extract, model))] if model else []
        results = [self._attempt(job) for job in (*extraction, *self.jobs)]
        return all(results) and self._context.failed_items == failed_before

    def start(self) -> None:
        """Each job has a thread, so that a slow service or a long backlog holds up no other."""
        self._threads = [
            threading.Thread(target=self._repeat, args=(job,), name=f"onceward-{job.name}", daemon=True)
            for job in self.jobs
        ]
        for thread in self._threads:
            thread.start()

    def stop(self, seconds: float = _STOP_SECONDS) -> None:
        """Lets each job end its step. One that takes longer is left to its lease."""
        self._context.stopping.set()
        for thread in self._threads:
            thread.join(seconds)

    def _repeat(self, job: Job) -> None:
        failures = 0
        while not self._context.stopping.is_set():
            failures = 0 if self._attempt(job) else failures + 1
            # While the database is down, the log gets a line now and then and not two a second.
            self._context.stopping.wait(max(job.every_seconds, min(failures, 10) * min(job.every_seconds, 1)))

    def _attempt(self, job: Job) -> bool:
        try:
            job.run(self._context)
        except Stopped:
            return True
        except Exception as error:  # noqa: BLE001 - it is reported, and the next pass tries again
            self._context.observer.failed(job.name, error.code if isinstance(error, Error) else error)
            return False
        return True
