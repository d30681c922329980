"""Starts, lends and ends the processes in which a store's statements run."""

import math
import os
import pickle
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onceward.core.errors import Denied, InvalidInput, StorageUnavailable
from onceward.core.values import check_whole

if TYPE_CHECKING:
    import subprocess

DEFAULT_SECONDS = 10
DEFAULT_BYTES = 2**30
RESULT_BYTES = 64 * 2**20
MOST_WORKERS = 4
IDLE_SECONDS = 300
_LEAST_BYTES = 2**25
_WAIT_SECONDS = 60
# All that a worker gets of the environment, which may hold keys.
_ENVIRONMENT = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONTZPATH")


class DuckError(Exception):
    """DuckDB refused a request. The arguments are the name of its exception, and its message."""


class Worker:
    """One process, used by one thread at a time."""

    def __init__(self, most_bytes: int) -> None:
        import subprocess

        environment = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        script = Path(__file__).with_name("worker.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(script), str(most_bytes), str(RESULT_BYTES), str(IDLE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
        )
        self._owner = os.getpid()
        self._used_at = time.monotonic()
        self._pipe = threading.Lock()
        self._unwanted: deque[int] = deque()
        self.end = weakref.finalize(self, _end, self._process, self._owner)

    @property
    def is_usable(self) -> bool:
        is_fresh = time.monotonic() - self._used_at < IDLE_SECONDS - 10
        return self.end.alive and self._owner == os.getpid() and is_fresh and self._process.poll() is None

    def request(self, seconds: float, *request: Any) -> Any:
        """The worker's answer. If none comes, or the wait is interrupted, the worker is ended."""
        started = time.monotonic()
        try:
            with self._pipe:
                self._send_drops()
                self._send(seconds, *request)
                error, answer = pickle.load(self._process.stdout)  # type: ignore[arg-type]
        except BaseException as failure:
            last_words = self.end()
            if not isinstance(failure, EOFError | OSError | pickle.UnpicklingError):
                raise
            if time.monotonic() - started >= seconds:
                raise InvalidInput(
                    f"the SQL ran past its limit of {seconds:g} seconds; ask for less"
                ) from None
            raise DuckError("Ended", last_words or "its process was ended") from None
        self._used_at = time.monotonic()
        if error:
            raise DuckError(error, answer)
        return answer

    def drop(self, connection: int) -> None:
        """Has a connection's tables dropped, now or ahead of the next request. Any thread may call it."""
        self._unwanted.append(connection)
        if self._pipe.acquire(blocking=False):
            try:
                if self.is_usable:
                    with suppress(OSError):  # it has ended, and its tables with it
                        self._send_drops()
            finally:
                self._pipe.release()

    def _send_drops(self) -> None:
        while self._unwanted:
            self._send(DEFAULT_SECONDS, "drop", self._unwanted.popleft())

    def _send(self, *request: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(pickle.dumps(request))
        self._process.stdin.flush()


def _end(process: "subprocess.Popen[bytes]", owner: int) -> str:
    """Kills the process, and returns the last line that it printed."""
    printed = b""
    if owner == os.getpid() and process.stderr:  # after a fork it is the parent's
        process.kill()
        with suppress(OSError), process:  # closes the pipes, and waits
            printed = process.stderr.read()
    return printed.decode(errors="replace").strip().rpartition("\n")[2][:300]


class Workers:
    """A store's workers. None is started until a statement needs it."""

    def __init__(self, enabled: bool, seconds: float, most_bytes: int) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
            raise InvalidInput(f"sql_seconds must be a number above 0, not {seconds!r}")
        self.enabled = enabled
        self.seconds = seconds
        self.most_bytes = check_whole(most_bytes, "sql_bytes", _LEAST_BYTES)
        self._reset()

    def _reset(self) -> None:
        self._owner = os.getpid()
        self._places = threading.BoundedSemaphore(MOST_WORKERS)
        self._idle: deque[Worker] = deque()

    @contextmanager
    def lend(self) -> Iterator[Worker]:
        """The worker that was used last, since it is the likeliest to have the columns."""
        if not self.enabled:
            raise Denied("SQL is switched off for this store")
        if self._owner != os.getpid():
            self._reset()
        places = self._places
        if not places.acquire(timeout=_WAIT_SECONDS):
            raise StorageUnavailable(f"all {MOST_WORKERS} processes that run SQL are busy; try again")
        try:
            worker = next((each for each in self._take_idle() if each.is_usable), None) or Worker(
                self.most_bytes
            )
            try:
                yield worker
            finally:
                self._idle.append(worker)
        finally:
            places.release()

    def _take_idle(self) -> Iterator[Worker]:
        with suppress(IndexError):
            while True:
                yield self._idle.pop()

    def close(self) -> None:
        for worker in self._take_idle():
            worker.end()
