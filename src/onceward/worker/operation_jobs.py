"""The jobs that look after operations and notifications."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial

from onceward.actions import Action, schedule
from onceward.actions.operations import engine_of, reconcile_one
from onceward.notifications import feed
from onceward.notifications.delivery import Dispatcher
from onceward.worker.job import JobContext, Stopped

_UNTOUCHED = ("not-due", "held", "needs-a-person", "other-identity", "not-reconciled")
# While a backlog is sent, what has come due is looked for this often, or less if looking takes long.
_LOOK_AGAIN_SECONDS = 0.5
_WORK_TO_LOOKING = 10


def record_lapses(context: JobContext) -> None:
    """Stores the leases and approvals that have run out, which notifies. It needs no action's code."""
    lapsing = partial(schedule.lapsing, context.transactions, context.scope)
    context.drain("lapses", lapsing, partial(record_lapse, context))


def record_lapse(context: JobContext, item: tuple[str, str]) -> int:
    memory, key = item
    return schedule.record_lapse(engine_of(context.store.memory(memory).actions), key)


def reconcile(action: Action, context: JobContext) -> None:
    def examine(item: tuple[str, str]) -> int:
        if context.store.actions.held_since:
            raise Stopped
        memory, key = item
        op = reconcile_one(context.store.memory(memory).actions, [action], key, if_due=True)
        causes = {note.cause for note in op.notes}
        if "not-reconciled" in causes:
            context.item_failed("operations", "not-reconciled")
        if "other-identity" in causes:
            context.observer.failed("operations", "other-identity")
        was_looked_up = bool(action.lookup) and op.status == "unknown"
        return causes.isdisjoint(_UNTOUCHED) and (was_looked_up or "backing-off" not in causes)

    rounds = _rounds(partial(schedule.due, context.transactions, context.scope, action.name, 2**62))
    context.drain("operations", lambda most: next(rounds, ()), examine)


def _rounds(due: Callable[[], list[tuple[str, str]]]) -> Iterator[list[tuple[str, str]]]:
    """Each operation that is due, once. A round has each memory's longest due, so no backlog comes first."""
    given: set[tuple[str, str]] = set()
    while True:
        started = time.monotonic()
        queues: dict[str, deque[tuple[str, str]]] = defaultdict(deque)
        for item in due():
            if item not in given:
                queues[item[0]].append(item)
        if not queues:
            return
        stale_at = started + max(_LOOK_AGAIN_SECONDS, _WORK_TO_LOOKING * (time.monotonic() - started))
        while queues:
            items = [queue.popleft() for queue in queues.values()]
            given.update(items)
            yield items
            queues = {name: queue for name, queue in queues.items() if queue}
            if time.monotonic() >= stale_at:
                break


def deliver(dispatcher: Dispatcher, context: JobContext) -> None:
    result = dispatcher.deliver(context.stopping.is_set)
    context.observer.done("notifications", result.delivered)
    for note in result.notes:
        context.observer.failed("notifications", note.cause)


def drop_old_notifications(context: JobContext) -> None:
    if context.only is None:
        feed.drop_old(context.transactions.database, context.cautious_now("feed"))
