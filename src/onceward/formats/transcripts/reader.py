"""What the readers share: a message becomes events with lasting ids and masked secrets."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from onceward.core import limits as event_limits
from onceward.core.errors import InvalidInput
from onceward.core.messages import events_from_messages
from onceward.formats import limits
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Remarks, repaired
from onceward.formats.parsers.text import Record
from onceward.formats.products.fields import Fields
from onceward.formats.transcripts.secrets import MASK, is_secret_field, mask
from onceward.views.recall.own_tools import is_own_call, is_own_result

Json = dict[str, Any]
# What an assistant and its subagents say to each other is not the person's talk, so it has its own kind.
SUBAGENT_KIND = "subagent"
_OWN_CALLS_KEPT = 100
# A secret that stands across a cut must still be seen whole.
_BEYOND_A_CUT = 10_000
# Onceward run by a shell, or one of its tools called from a script, which is how Codex calls them.
_RUNS_ONCEWARD = re.compile(
    r"""(?:^|[;&|("'`]|\s-\w*[cm]\s|\b(?:run|uvx|do|then)\s)[ \t]{0,16}(?:\w+=\S{0,200}[ ]){0,4}"""
    r"""(?:[\w.~/-]{0,200}/)?onceward[ ]+[a-z]|mcp__onceward__""",
    re.M,
)


@dataclass
class Session:
    """What a reader carries from line to line. It holds no text, and is saved to go on from there."""

    thread: str | None = None
    is_subagent: bool = False
    started: str = ""
    last_id: str = ""
    own_calls: list[str] = field(default_factory=list)


class Reader(ABC):
    """Takes a transcript a line at a time. Each gives events, or is counted in `remarks` as skipped."""

    assistant: str

    def __init__(self, session: Session, remarks: Remarks) -> None:
        self.session = session
        self.remarks = remarks

    @abstractmethod
    def read(self, line: Fields) -> Iterator[Item]: ...

    def skip(self, cause: str, line: Fields) -> None:
        self.remarks.skip(cause, line.record.line)

    def events_of(self, line: Fields, message: Json, *, if_none: str) -> list[Json]:
        try:
            events, notes = events_from_messages([message], self.session.thread, keep_original=False)
        except InvalidInput as error:
            raise line.record.error(str(error).removeprefix("message 1: ")) from None
        if not events:
            self.skip("fed-back" if any(note.cause == "fed-back" for note in notes) else if_none, line)
        return events

    def item(self, line: Fields, event: Json, origin: str) -> Iterator[Item]:
        """The event as it is stored, if it is. `origin` is what every copy of its line has in common."""
        number, text, data = line.record.line, event["text"], event.pop("data", {})
        # Not the whole text: with a hash of that, guesses at a masked password could be tested.
        key = [self.assistant, origin, event["role"], event.get("call_id")]
        self.session.last_id = content_hash(key if event["role"] == "tool" else [*key, len(text), text[:12]])
        calls = [call for call in data.get("tool_calls", ()) if not self._takes_as_own(call)]
        if event["role"] == "tool":
            if event["call_id"] in self.session.own_calls or is_own_result(text):
                return self.skip("own-tools", line)
        elif not calls and not text.strip():
            return self.skip("own-tools" if "tool_calls" in data else "media" if data else "empty", line)
        else:
            event["call_id"] = calls[0]["id"] if calls else None
        self.remarks.skip("media", number, "content" in data)
        most = limits.TOOL_CHARACTERS if event["role"] == "tool" else limits.TURN_CHARACTERS
        event |= {"id": self.session.last_id, "at": self._time(line), "text": self._safe(text, most, number)}
        event["kind"] = SUBAGENT_KIND if self.session.is_subagent else None
        event["actor"] = self.assistant if event["role"] == "assistant" else None
        event["data"] = {"tool_calls": [self._safe_call(call, number) for call in calls]} if calls else None
        given = {key: value for key, value in event.items() if value is not None}
        yield Item(number, repaired(given, number, self.remarks))
        return None

    def _takes_as_own(self, call: Json) -> bool:
        """A call to the memory's tools, and its result, would keep a copy of what is later forgotten."""
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        if is_own := is_own_call(call) or "onceward" in name.lower() or _runs_onceward(arguments):
            self.session.own_calls = [*self.session.own_calls, call["id"]][-_OWN_CALLS_KEPT:]
        return is_own

    def _time(self, line: Fields) -> datetime | None:
        if not (text := line.text("timestamp")):
            self.remarks.note("time-inherited" if self.session.started else "undated", line.record.line)
            if not (text := self.session.started):
                return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise line.record.error(f"the timestamp {text[:40]!r} is not an ISO 8601 time") from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def _safe_call(self, call: Json, number: int) -> Json:
        arguments = call["function"]["arguments"]
        try:
            safe = json.dumps(self._safe_value(json.loads(arguments), number, 0), ensure_ascii=False)
        except (ValueError, RecursionError):  # a model's arguments need not be JSON
            safe = self._safe(arguments, limits.TOOL_CHARACTERS, number)
        if len(safe) > limits.TURN_CHARACTERS:
            safe = self._safe(safe, limits.TOOL_CHARACTERS, number)
        return call | {"function": call["function"] | {"arguments": safe}}

    def _safe_value(self, value: Any, number: int, depth: int, key: str = "") -> Any:
        if is_secret_field(key, value):
            self.remarks.note("masked", number)
            return MASK
        if depth < event_limits.JSON_DEPTH and isinstance(value, dict):
            return {mask(k): self._safe_value(v, number, depth + 1, k) for k, v in value.items()}
        if depth < event_limits.JSON_DEPTH and isinstance(value, list):
            return [self._safe_value(item, number, depth + 1, key) for item in value]
        text = json.dumps(value) if isinstance(value, dict | list) else value
        return self._safe(text, limits.TOOL_CHARACTERS, number) if isinstance(text, str) else text

    def _safe(self, text: str, most: int, number: int) -> str:
        """Masked and, if it is longer than `most`, cut to its start and its end."""
        half, seen = most // 2, most // 2 + _BEYOND_A_CUT
        kept = text if len(text) <= 2 * seen else f"{text[:seen]}\n{text[-seen:]}"
        safe = mask(kept)
        if len(safe) > most or kept is not text:
            self.remarks.note("shortened", number)
            cut = f"\n[cut from {len(text):,} characters]\n"
            safe = safe[:half] + cut + safe[max(half, len(safe) - half) :]
        self.remarks.note("masked", number, safe.count(MASK) > text.count(MASK))
        return safe


def _runs_onceward(arguments: str) -> bool:
    if "onceward" not in arguments:
        return False
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError):
        return False
    commands = [given.get(key) for key in ("command", "cmd", "input")] if isinstance(given, dict) else []
    lines = (" ".join(map(str, each)) if isinstance(each, list) else each for each in commands)
    return any(isinstance(line, str) and _RUNS_ONCEWARD.search(line) for line in lines)


def fields_of(record: Record) -> Fields:
    return Fields(record, record.value, "a transcript's line")
