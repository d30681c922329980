"""A session of Claude Code: `~/.claude/projects/PROJECT/SESSION.jsonl`."""

import re
from collections.abc import Iterator
from typing import Any

from onceward.formats.items import Item
from onceward.formats.products.fields import Fields
from onceward.formats.transcripts.reader import Json, Reader

# Lines that may stand before the first message or be all of a session, each with a key that it has.
_OPENINGS = {"summary": "leafUuid", "file-history-snapshot": "snapshot"} | dict.fromkeys(
    ("queue-operation", "permission-mode", "ai-title", "custom-title", "last-prompt", "agent-name"),
    "sessionId",
)
# What Claude Code itself writes into a user's message or a tool's result, and the person's `!` commands.
_INSERTED = re.compile(
    r"^<(system-reminder|local-command-\w+|task-notification|ide_\w+|[\w-]+-hook|bash-\w+|command-message)>"
    r".*?(?:</\1>(?:<bash-stderr>.*)?|\Z)|^\[Request interrupted by user[ \w]*\]$",
    re.S | re.M,
)
_COMMAND = re.compile(
    r"\s*<command-name>([^<]*)</command-name>(?:(?>.*?<command-args>)(.*)</command-args>)?", re.S
)


def is_claude_code(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    return value.keys() >= {"sessionId", "uuid", "parentUuid"} or _OPENINGS.get(kind) in value


class ClaudeCode(Reader):
    assistant = "claude-code"

    def read(self, line: Fields) -> Iterator[Item]:
        if session := line.text("sessionId"):
            agent = line.text("agentId") if line.raw.get("isSidechain") else ""
            self.session.thread = f"{session}/{agent}" if agent else session
            self.session.is_subagent = bool(line.raw.get("isSidechain"))
        if cause := _why_skipped(line):
            self.skip(cause, line)
            return
        message = _message(line)
        blocks = message["content"] if isinstance(message["content"], list) else []
        thinks = any(isinstance(block, dict) and "thinking" in str(block.get("type")) for block in blocks)
        for event in self.events_of(line, message, if_none="reasoning" if thinks else "empty"):
            if event["role"] != "assistant":
                said, event["text"] = event["text"], _without_insertions(event["text"], event["role"])
                if said and not event["text"] and event["role"] == "user":
                    self.skip("inserted", line)
                    continue
            # Not the line's uuid: the Agent SDK's forks give each line a new one, and the last a new time.
            reply = line.object("message").text("id") if event["role"] == "assistant" else ""
            yield from self.item(line, event, reply or line.text("timestamp") or line.text("uuid"))


def _why_skipped(line: Fields) -> str | None:
    kind = line.text("type")
    if kind == "attachment":
        attachment = line.object("attachment")
        # What the person types while the assistant works reaches it as an attachment.
        is_typed = attachment.text("type") == "queued_command" and not attachment.raw.get("isMeta")
        return None if is_typed else "inserted"
    if kind == "summary" or line.raw.get("isCompactSummary"):
        return "summary"
    if kind not in ("user", "assistant"):
        return "unknown-type" if isinstance(line.raw.get("message"), dict) else "bookkeeping"
    is_made_up = line.raw.get("isMeta") or line.object("message").text("model") == "<synthetic>"
    return "inserted" if is_made_up or line.raw.get("isApiErrorMessage") else None


def _message(line: Fields) -> Json:
    if line.text("type") == "attachment":
        return {"role": "user", "content": line.object("attachment").raw.get("prompt")}
    line.object("message").require("content")
    return {"role": line.text("type"), "content": line.object("message").raw["content"]}


def _without_insertions(text: str, role: str) -> str:
    """Removes what the program put into a message. A slash command stays only if it was given words."""
    kept, removed = _INSERTED.subn("", text)
    if role == "user" and (command := _COMMAND.match(kept)):
        return f"{command[1]} {command[2]}" if (command[2] or "").strip() else ""
    return kept.strip() if removed else text
