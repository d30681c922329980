"""A pool of threads in which each memory has a queue of its own, so that a busy one delays no other."""

import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")
# A key's work is heavy if it keeps a core busy for this long, and it has a backlog if this many wait.
_HEAVY_SECONDS = 0.01
_BACKLOG = 4


class _Task(NamedTuple):
    key: Hashable
    work: Callable[[], Any]
    future: Future[Any]


class FairPool:
    """Starts each key's work in order. A free thread goes to the key with the fewest, and then by turns.

    A key that has a thread gets another only while fewer than `shared` are busy. The rest are kept for keys
    that have none, so it takes many slow keys, and not just much slow work, to fill the pool.

    A backlog of heavy work gets no second thread. Threads share the interpreter, so it would end no sooner,
    and everyone else would wait twice as often.
    """

    def __init__(self, name: str, threads: int, shared: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._threads = threads
        self._shared = shared
        self._lock = threading.Lock()
        self._queues: OrderedDict[Hashable, deque[_Task]] = OrderedDict()
        self._running: Counter[Hashable] = Counter()
        self._heavy: set[Hashable] = set()  # by their last work
        self._is_shut = False

    def submit(self, key: Hashable, work: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        with self._lock:
            if self._is_shut:
                raise RuntimeError("the pool has been shut down")
            self._queues.setdefault(key, deque()).append(_Task(key, work, future))
            if task := self._take_next():
                try:
                    self._executor.submit(self._run, task)
                except RuntimeError:  # the interpreter is ending
                    self._release(task.key)
                    raise
        return future

    def refuse_if_waiting(self, key: Hashable, future: Future[Any], error: Exception) -> None:
        """Ends that work with this error, unless it has a thread already."""
        with self._lock:
            queue = self._queues.get(key, deque())
            if not (task := next((each for each in queue if each.future is future), None)):
                return
            queue.remove(task)
            if not queue:
                del self._queues[key]
        if future.set_running_or_notify_cancel():
            future.set_exception(error)

    def shutdown(self, *, cancel_waiting: bool = False) -> None:
        """Returns when all work that is not cancelled is done."""
        with self._lock:
            self._is_shut = True
            waiting = [task for queue in self._queues.values() for task in queue]
        if cancel_waiting:
            for task in waiting:
                task.future.cancel()
        self._executor.shutdown()

    def _run(self, task: _Task | None) -> None:
        while task:
            started = time.thread_time()
            if task.future.set_running_or_notify_cancel():
                try:
                    task.future.set_result(task.work())
                except BaseException as error:  # noqa: BLE001 (it is raised where the future is awaited)
                    task.future.set_exception(error)
            is_heavy = time.thread_time() - started >= _HEAVY_SECONDS
            with self._lock:
                (self._heavy.add if is_heavy else self._heavy.discard)(task.key)
                self._release(task.key)
                task = self._take_next()

    def _take_next(self) -> _Task | None:
        busy = self._running.total()
        if busy == self._threads or not self._queues:
            return None
        # Fewer keys are running than there are threads, so neither search goes further than that.
        for key in self._queues:
            if key not in self._running:
                break
        else:
            light = [k for k, queue in self._queues.items() if k not in self._heavy or len(queue) < _BACKLOG]
            if busy >= self._shared or not light:
                return None
            key = min(light, key=self._running.__getitem__)
        task = self._queues[key].popleft()
        if not self._queues[key]:
            del self._queues[key]
        self._running[key] += 1
        return task

    def _release(self, key: Hashable) -> None:
        self._running[key] -= 1
        if not self._running[key]:
            del self._running[key]
        if key in self._queues:
            self._queues.move_to_end(key)
        else:
            self._heavy.discard(key)
