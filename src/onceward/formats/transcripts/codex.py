"""A rollout of Codex: `~/.codex/sessions/YEAR/MONTH/DAY/rollout-*.jsonl`."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from onceward.formats.items import Item
from onceward.formats.products.fields import Fields
from onceward.formats.transcripts.reader import Json, Reader, fields_of

_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EARLY_STATE = {"record_type": "state"}
# How Codex's own messages in the user's role begin, in the versions that do not label them.
_INSERTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|user_shell_command|turn_aborted"
    r"|skill|subagent_notification|hook_prompt|user_action)\b)"
)


def is_codex(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return value == _EARLY_STATE or (value.get("type") in _LINES and isinstance(value.get("payload"), dict))


class Codex(Reader):
    assistant = "codex"

    def read(self, line: Fields) -> Iterator[Item]:
        line = self._in_envelope(line)
        kind = line.text("type")
        if kind == "session_meta":
            self._begin(line.object("payload"))
        if kind == "compacted" or line.object("metadata").raw.get("compaction_output"):
            self.skip("summary", line)
        elif kind != "response_item":
            self.skip("displayed" if kind == "event_msg" else "bookkeeping", line)
        elif cause := _why_skipped(payload := line.object("payload")):
            self.skip(cause, line)
        elif (message := _said(payload)) is None:
            self.skip("inserted", line)
        else:
            unread = "empty" if payload.text("type") == "message" else "bookkeeping"
            for event in self.events_of(line, message, if_none=unread):
                # In older versions an item has no id, and its copy a new time. It is known by all before it.
                yield from self.item(line, event, payload.text("id") or self.session.last_id)

    def _in_envelope(self, line: Fields) -> Fields:
        """Wraps a line of a rollout from before September 2025, when items were bare, in today's envelope."""
        if "payload" in line.raw:
            return line
        if "type" not in line.raw and line.raw.keys() >= {"id", "timestamp"}:
            self.session.started, kind = line.text("timestamp"), "session_meta"
        elif "type" in line.raw and self.session.started:
            kind = "response_item"
        else:
            return line
        wrapped = {"type": kind, "timestamp": line.raw.get("timestamp"), "payload": line.raw}
        return fields_of(line.record._replace(value=wrapped))

    def _begin(self, meta: Fields) -> None:
        """A fork that copies its parent has the parent's first line too, after its own."""
        if self.session.thread is None:
            source = meta.raw.get("source")
            self.session.thread = meta.text("id") or None
            self.session.is_subagent = isinstance(source, dict) and "subagent" in source
        self.session.last_id = meta.text("id")


def _why_skipped(payload: Fields) -> str | None:
    """Returns why an item is skipped.

    Only messages, calls and results are read, so a new kind stops no import.
    """
    kind = payload.text("type")
    if kind == "reasoning":
        return "reasoning"
    # What another agent says is kept from that agent's own rollout.
    if kind == "agent_message" or (kind.endswith("_output") and not payload.text("call_id")):
        return "inserted"
    if kind == "message" or kind.endswith(("_call", "_output")):
        return None
    return "unknown-type" if "content" in payload.raw or not kind else "bookkeeping"


def _said(payload: Fields) -> Json | None:
    """The item, less what Codex or a hook put in it. None if that is all of it."""
    item = dict(payload.raw)
    if namespace := payload.text("namespace"):
        item["name"] = f"{namespace.rstrip('_')}__{payload.text('name')}"
    if payload.text("role") in ("system", "developer"):
        return None
    if payload.text("role") != "user" or not isinstance(item.get("content"), list):
        return item
    labels = payload.object("internal_chat_message_metadata_passthrough").items("content_item_kinds")
    parts = payload.objects("content")
    kept = [part.raw for part, label in zip_longest(parts, labels[: len(parts)]) if _is_typed(part, label)]
    return item | {"content": kept} if kept else None


def _is_typed(part: Fields, label: object) -> bool:
    return (
        not _INSERTED.match(part.text("text"))
        if label in (None, "unknown")
        else str(label).startswith("user.")
    )
