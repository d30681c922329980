"""Answers one call of the hook within a time limit. Whatever goes wrong becomes a message for the person."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onceward.core.errors import Error
from onceward.hook import context
from onceward.hook.project import memory_name
from onceward.hook.protocol import PROMPT, SESSION_END, SESSION_START, TIMEOUTS, HookCall, reply
from onceward.memory import Memory
from onceward.store import Store

# The rest of the time is for the write that is under way, and for the context.
_SHARE_FOR_STORING = 0.6
_SECONDS_AT_END = TIMEOUTS[SESSION_END] - 1.0  # less the time that Python takes to start
_SEARCHING, _BRIEFING = "searching the memory", "reading the memory"


class Hook:
    """Does its work on a thread, which is left behind if time runs out. The process must then exit."""

    def __init__(
        self, open_store: Callable[[], Store], memory: str | None, tokens: int, seconds: float
    ) -> None:
        self._open_store = open_store
        self.memory_name = memory
        self.is_still_reading = False
        self._tokens = tokens
        self._seconds = seconds
        self._started = time.monotonic()
        self._event = ""
        self._context = ""
        self._task = "reading standard input"
        self._problems: list[str] = []

    def answer(self, read_input: Callable[[], bytes]) -> dict[str, Any]:
        thread = threading.Thread(target=self._work, args=(read_input,), daemon=True)
        thread.start()
        # The event, which may shorten the time, is known only once the thread has read it.
        thread.join(min(self._seconds, _SECONDS_AT_END))
        thread.join(self._started + self._seconds - time.monotonic())
        self.is_still_reading = thread.is_alive() and self._task in (_SEARCHING, _BRIEFING)
        late = [f"{self._task} took over {self._seconds:g} seconds, and was given up"] * thread.is_alive()
        return reply(self._event, self._context, [*self._problems, *late])

    def _work(self, read_input: Callable[[], bytes]) -> None:
        with self._attempt("reading standard input"):
            call = HookCall.parse(read_input())
            self._event, self._task = call.event, "opening the store"
            if call.event == SESSION_END:
                self._seconds = min(self._seconds, _SECONDS_AT_END)
            self.memory_name = self.memory_name or memory_name(call.folder)
            with self._open_store() as store:
                self._serve(call, store.memory(self.memory_name))

    def _serve(self, call: HookCall, memory: Memory) -> None:
        if call.event == PROMPT:
            with self._attempt(_SEARCHING):
                self._context = context.for_prompt(memory, call.session, call.prompt, self._tokens)
            return
        if call.event == SESSION_START:
            with self._attempt(_BRIEFING):
                self._context = context.at_start(memory, call.session, self._tokens)
        with self._attempt("storing the new turns"):
            self._store_turns(call, memory)
            if call.follows_compaction:
                context.note_compaction(memory, call.session)

    def _store_turns(self, call: HookCall, memory: Memory) -> None:
        from onceward.formats.transcripts.tail import store_new_turns

        deadline = self._started + _SHARE_FOR_STORING * self._seconds
        # Claude Code names a file before it has made it, and also where it is told to keep none.
        for path in filter(Path.exists, call.transcripts):
            notes = store_new_turns(memory, path, lambda: time.monotonic() < deadline)
            self._problems += (note.message for note in notes)

    @contextmanager
    def _attempt(self, task: str) -> Iterator[None]:
        self._task = task
        try:
            yield
        except Exception as error:  # noqa: BLE001 (the person is told, and the assistant goes on)
            cause = error if isinstance(error, Error | OSError) else repr(error)
            self._problems.append(f"{self._task} failed: {cause}"[:600])
