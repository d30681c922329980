"""Keeps the leases of sends that are still running, so that a slow one is not taken for a dead one."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from onceward.core.errors import Error

T = TypeVar("T")
_log = logging.getLogger("onceward")


@dataclass(eq=False, slots=True)
class _Duty:
    renew: Callable[[], object]
    every_seconds: float
    due: float


class Renewals:
    """One timer thread for the process, alive only while there is use for it. Sends share it."""

    def __init__(self) -> None:
        self._start_afresh()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._duties: set[_Duty] = set()
        self._wakes_at: float | None = None

    def during(self, work: Callable[[], T], renew: Callable[[], object], *, every_seconds: float) -> T:
        duty = _Duty(renew, every_seconds, time.monotonic() + every_seconds)
        with self._lock:
            if self._wakes_at is None:
                threading.Thread(target=self._keep_time, name="onceward-leases", daemon=True).start()
            if self._wakes_at is None or duty.due < self._wakes_at:
                self._wakes_at = duty.due
                self._changed.notify()
            self._duties.add(duty)
        try:
            return work()
        finally:
            with self._lock:
                self._duties.discard(duty)

    def _keep_time(self) -> None:
        with self._lock:
            while self._wakes_at is not None:
                now = time.monotonic()
                if now < self._wakes_at:
                    self._changed.wait(self._wakes_at - now)
                    continue
                for duty in self._duties:
                    if duty.due <= now:
                        duty.due = now + duty.every_seconds
                        # On a thread of its own, so that one busy store delays no other's leases.
                        threading.Thread(target=_renew, args=(duty,), daemon=True).start()
                self._wakes_at = min((duty.due for duty in self._duties), default=None)


def _renew(duty: _Duty) -> None:
    try:
        duty.renew()
    except Error as error:
        # If none succeeds the lease runs out, and the operation says so.
        _log.warning("a lease was not renewed: %s", error)


RENEWALS = Renewals()
