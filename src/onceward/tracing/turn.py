"""The trace of one turn. Saved at each step, it is also the snapshot from which the turn goes on."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any, Final, Literal

from onceward.core.errors import InvalidInput
from onceward.core.results import Note, to_plain
from onceward.models.caller import Call, total_cost, total_usage
from onceward.models.chat import Usage

FORMAT = "onceward-trace/1"
INTERRUPTED: Final = "interrupted"

Status = Literal["finished", "failed", "unfinished"]
Json = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Run:
    """What a turn belongs to: a conversation, a script's play of so many `turns`, or other model calls."""

    id: str
    mode: Literal["chat", "live", "lockstep", "replay", "calls"] = "chat"
    turns: int | None = None
    reference: str | None = None
    script: str | None = None
    policy: str | None = None
    settings: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Context:
    """All that the model was shown besides the message. `sources` are the ids that a reply may cite."""

    instructions: str
    text: str
    window: tuple[Json, ...] = ()
    sources: tuple[str, ...] = ()
    recalled: tuple[Json, ...] = ()
    lessons: tuple[str, ...] = ()
    playbook: str | None = None  # a hash of those lessons' text
    tools: Mapping[str, str] = field(default_factory=dict)  # a hash of each tool's description
    basis: tuple[Json, ...] = ()  # the fact versions shown, on which an action of this turn rests
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ToolUse:
    """A call that the model made at a step, counted from 1. `result` is None until it has run.

    `call` is the position, in the turn's `calls`, of the reply that made it.
    """

    step: int
    id: str
    name: str
    arguments: Json | str
    result: str | None = None
    error: str | None = None
    sources: tuple[str, ...] = ()
    basis: tuple[Json, ...] = ()
    call: int | None = None


@dataclass(frozen=True, slots=True)
class Dispatch:
    """An action that the model asked for, and what came of it. `ignored` holds its `ignore` arguments."""

    action: str
    arguments: Json
    status: str
    cause: str | None = None
    key: str | None = None
    receipt: Any = None
    ignored: Json = field(default_factory=dict)
    basis: tuple[Json, ...] = ()


@dataclass(frozen=True, slots=True)
class Check:
    """An expectation of a script. `problem` says why it failed."""

    path: str
    expected: Any
    passed: bool
    problem: str | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Turn:
    """One message and all that followed from it. `thoughts` holds what the model said with each step."""

    id: str
    run: Run
    turn: int
    at: datetime
    thread: str
    message: str
    status: Status = "unfinished"
    reply: str | None = None
    error: Note | None = None
    context: Context | None = None
    reading: Json | None = None
    exact: bool = False
    value: Any = None
    thoughts: tuple[str, ...] = ()
    tools: tuple[ToolUse, ...] = ()
    operations: tuple[Dispatch, ...] = ()
    writes: tuple[Json, ...] = ()
    citations: tuple[str, ...] = ()
    unshown_citations: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()
    fallbacks: tuple[Note, ...] = ()
    notes: tuple[Note, ...] = ()
    checks: tuple[Check, ...] = ()
    latency_ms: float = 0.0
    redacted: bool = False

    @property
    def usage(self) -> Usage | None:
        return total_usage(self.calls) if self._all_calls_known else None

    @property
    def cost_usd(self) -> float | None:
        return total_cost(self.calls) if self._all_calls_known else None

    @property
    def _all_calls_known(self) -> bool:
        # A process that is killed in a call leaves no record of it.
        return self.status != "unfinished" and all(note.cause != INTERRUPTED for note in self.notes)

    def at_step(self, step: int) -> "Turn":
        """Returns the turn as the model saw it after `step` steps. Its writes, operations and calls stay."""
        if type(step) is not int or not 0 <= step <= len(self.thoughts):
            raise InvalidInput(f"turn {self.id!r} has steps 0 to {len(self.thoughts)}, and no step {step!r}")
        return replace(
            self,
            status="unfinished",
            reply=None,
            error=None,
            thoughts=self.thoughts[:step],
            tools=tuple(use for use in self.tools if use.step <= step),
            citations=(),
            unshown_citations=(),
        )

    def without_text(self) -> "Turn":
        """What may stay once its text is forgotten: that it took place, how it ended and what it cost."""
        return Turn(
            self.id,
            self.run,
            self.turn,
            self.at,
            self.thread,
            "",
            self.status,
            error=self.error and Note(self.error.cause, ""),
            calls=tuple(call.without_text() for call in self.calls),
            fallbacks=tuple(Note(note.cause, "") for note in self.fallbacks),
            notes=tuple(Note(note.cause, "") for note in self.notes),
            latency_ms=self.latency_ms,
            redacted=True,
        )

    def to_dict(self) -> dict[str, Any]:
        """One line of a trace."""
        own = {part.name: getattr(self, part.name) for part in fields(self)}
        return dict(to_plain({"format": FORMAT, **own, "usage": self.usage, "cost_usd": self.cost_usd}))

    @classmethod
    def parse(cls, line: Any) -> "Turn":
        from pydantic import ValidationError

        if not is_ours(line):
            raise InvalidInput(f"this is no turn of Onceward's: its format is not {FORMAT!r}")
        try:
            turn: Turn = _adapter().validate_python(line)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InvalidInput(f"the turn's {place} is damaged: {first['msg']}") from None
        return turn

    def __repr__(self) -> str:
        ending = f"reply={self.reply!r}" if self.error is None else f"error={str(self.error)!r}"
        return f"Turn(id={self.id!r}, status={self.status!r}, {ending})"


def is_ours(line: Any) -> bool:
    return isinstance(line, Mapping) and line.get("format") == FORMAT


@functools.cache
def _adapter() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Turn)
