"""What a memory implements to be tested in the lab, and how the lab drives one."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import orjson

from onceward.core.errors import Error
from onceward.lab.questions import Question

# One line of the native format, always with its `id`, `kind` and `at`. Times are UTC and sort as text.
Event = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Reply:
    """A system's answer.

    `shown` is what the memory would put before a model. `Reply(None)` claims that there is no value.
    """

    value: Any = None
    shown: str = ""
    abstained: bool = False


class System(Protocol):
    """A memory under test. It may also have any of these methods:

    `close()` is called before a restart, and at the end.
    `bytes_kept()` gives its size; the default is the size of its folder once it is closed.
    `lose_chunk()` makes every later retrieval lose its best chunk.
    """

    def add(self, events: Sequence[Event]) -> object:
        """Takes `events` in the native format, in their order of arrival."""

    def answer(self, question: Question) -> Any:
        """Answers a `question` with a JSON value or a `Reply`, or with None if it cannot."""


# Given an empty folder it makes an empty memory. Given the same folder again, it is that memory restarted.
Factory = Callable[[Path], System]


class SystemFailed(Error):
    """The memory under test raised an exception, or does not follow the protocol."""

    code = "system-failed"


class Trial:
    """One system in a folder of its own."""

    def __init__(self, factory: Factory, folder: Path) -> None:
        self._factory = factory
        self._folder = folder
        self._running = False
        self._start()

    def add(self, events: Sequence[Event]) -> None:
        # A copy, so that a system which changes what it is given cannot change the right answers.
        copies = orjson.loads(orjson.dumps(events))
        with _blamed("to add events"):
            self._system.add(copies)

    def answer(self, question: Question) -> Reply:
        with _blamed(f"to answer {question.text!r} with a JSON value or a Reply"):
            given = self._system.answer(question)
            reply = given if isinstance(given, Reply) else Reply(given, abstained=given is None)
            if not isinstance(reply.shown, str):
                raise TypeError(f"`shown` is a {type(reply.shown).__name__}, not text")
            value = orjson.loads(orjson.dumps(reply.value, option=orjson.OPT_SERIALIZE_NUMPY))
        return Reply(value, reply.shown, reply.abstained)

    @property
    def can_lose_chunk(self) -> bool:
        return hasattr(self._system, "lose_chunk")

    def lose_chunk(self) -> None:
        self._optional("lose_chunk")

    def restart(self) -> None:
        self.close()
        self._start()

    def finish(self) -> int:
        """Closes the system, and gives the bytes that it kept."""
        stated = self._optional("bytes_kept")
        self.close()
        if stated is not None:
            return int(stated)
        return sum(path.stat().st_size for path in self._folder.rglob("*") if path.is_file())

    def close(self) -> None:
        if self._running:
            self._running = False
            self._optional("close")

    def _start(self) -> None:
        with _blamed("to start from factory(folder)"):
            self._system = self._factory(self._folder)
        self._running = True
        for name in ("add", "answer"):
            if not callable(getattr(self._system, name, None)):
                raise SystemFailed(f"the factory gave a {type(self._system).__name__}, which has no {name}()")

    def _optional(self, name: str) -> Any:
        with _blamed(f"in {name}()"):
            return getattr(self._system, name)() if hasattr(self._system, name) else None


@contextmanager
def trial(factory: Factory) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(prefix="onceward-lab-") as folder:
        running = Trial(factory, Path(folder))
        try:
            yield running
        finally:
            running.close()


@contextmanager
def _blamed(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise SystemFailed(f"the system failed {doing}: {type(error).__name__}: {error}") from error
