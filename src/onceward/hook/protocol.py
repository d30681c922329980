"""What an assistant sends to a hook and takes back. Claude Code and Codex agree on all that is used here."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from onceward.core.errors import InvalidInput

SESSION_START, PROMPT, SESSION_END = "SessionStart", "UserPromptSubmit", "SessionEnd"
# For each event, the seconds that the assistant is told to allow. Codex allows a session's end no more.
TIMEOUTS = {SESSION_START: 15, PROMPT: 15, "Stop": 15, "SubagentStop": 15, SESSION_END: 3}
DEFAULT_SECONDS, MOST_SECONDS = 5.0, 12.0
# Claude Code puts context of over 10,000 characters in a file, and Codex that of over 2,500 tokens.
DEFAULT_TOKENS, MOST_TOKENS = 800, 2_000


@dataclass(frozen=True, slots=True)
class HookCall:
    event: str
    session: str
    folder: Path
    # The session's comes before a subagent's, which may begin with a copy of it.
    transcripts: tuple[Path, ...]
    prompt: str
    follows_compaction: bool

    @classmethod
    def parse(cls, sent: bytes) -> Self:
        try:
            given = json.loads(sent)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"standard input is not the JSON that an assistant sends: {error}") from None
        if not isinstance(given, dict) or not (event := _text(given, "hook_event_name")):
            raise InvalidInput("standard input has no hook_event_name")
        paths = (_text(given, key) for key in ("transcript_path", "agent_transcript_path"))
        transcripts = tuple(Path(path).expanduser() for path in paths if path)
        # Claude Code's `cwd` follows each `cd`, even out of the project. Codex may inherit its variable.
        is_codex = "turn_id" in given or any(path.name.startswith("rollout-") for path in transcripts)
        folder = (not is_codex and os.environ.get("CLAUDE_PROJECT_DIR")) or _text(given, "cwd")
        session, prompt = _text(given, "session_id"), _text(given, "prompt")
        return cls(event, session, Path(folder), transcripts, prompt, given.get("source") == "compact")


def _text(given: dict[str, Any], key: str) -> str:
    value = given.get(key) or ""
    if not isinstance(value, str):
        raise InvalidInput(f"{key} on standard input must be text")
    return value


def reply(event: str, context: str, problems: list[str]) -> dict[str, Any]:
    """Builds the hook's output: context for the model, and problems that are only shown to the person."""
    sent: dict[str, Any] = {"systemMessage": f"onceward: {'; '.join(problems)}"} if problems else {}
    if context:
        sent["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": context}
    return sent
