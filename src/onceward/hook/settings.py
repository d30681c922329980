"""Adds the hook to an assistant's settings, or takes it out, and leaves the rest of them as they are."""

import difflib
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from onceward.core.errors import Conflict, InvalidInput
from onceward.formats.parsers import read_text
from onceward.formats.parsers.documents import read_document
from onceward.hook.protocol import TIMEOUTS

# Without -P, a module in the project's folder would be imported in place of one of ours.
_AS_MODULE = ["-P", "-m", "onceward", "hook"]


class Assistant(NamedTuple):
    """Where an assistant keeps its settings.

    `variable` moves its folder out of the home folder. `project_file` is in a project's folder.
    """

    folder: str
    variable: str
    file: str
    project_file: str

    def settings(self, project: Path | None = None) -> Path:
        if project:
            return project / self.folder / self.project_file
        return Path(os.environ.get(self.variable) or Path.home() / self.folder) / self.file


ASSISTANTS = {
    "claude": Assistant(".claude", "CLAUDE_CONFIG_DIR", "settings.json", "settings.local.json"),
    "codex": Assistant(".codex", "CODEX_HOME", "hooks.json", "hooks.json"),
}


@dataclass(frozen=True, slots=True)
class FileEdit:
    """A file's text as it is, and as it would be. Either is empty where there is no file."""

    path: Path
    before: str
    after: str

    def diff(self) -> str:
        before, after, name = self.before.splitlines(), self.after.splitlines(), str(self.path)
        return "\n".join(difflib.unified_diff(before, after, name, name, n=2, lineterm=""))

    def apply(self) -> None:
        """Replaces the file at once, so that the assistant never reads half of it."""
        if _text_of(self.path) != self.before:
            raise Conflict(f"{self.path} has changed since the change was shown; run this again")
        if not self.after:
            self.path.unlink()
            return
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        uses_crlf = target.exists() and b"\r\n" in target.read_bytes()
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            written = Path(folder, target.name)
            written.write_text(self.after, encoding="utf-8", newline="\r\n" if uses_crlf else "\n")
            if target.exists():
                shutil.copymode(target, written)
            written.replace(target)


def hook_command(options: Sequence[str]) -> str:
    """Writes the hook's command with this Python's full path, since an assistant may have no PATH."""
    return shlex.join([Path(sys.executable).as_posix(), *_AS_MODULE, *options])


def planned(path: Path, command: str | None) -> FileEdit | None:
    """What makes `command` the file's only Onceward hook, or with None leaves it none. None if that is so."""
    before = _text_of(path)
    settings = read_document(path, default="json") if before.strip() else {}
    if not isinstance(settings, dict) or not isinstance(hooks := settings.get("hooks", {}), dict):
        raise InvalidInput(f"{path} must hold a JSON object, in which `hooks` is an object too")
    changed = dict(hooks)
    for event, timeout in TIMEOUTS.items():
        if not isinstance(groups := hooks.get(event, []), list):
            raise InvalidInput(f"hooks.{event} in {path} must be a list")
        handler = {"type": "command", "command": command, "timeout": timeout} if command else None
        changed[event] = _with_only(handler, groups)
        if not changed[event] and hooks.get(event) != []:
            del changed[event]
    if changed == hooks:
        return None
    settings["hooks"] = changed
    if not changed:
        del settings["hooks"]
    indent = found[0] if (found := re.search(r'(?<=\n)[ \t]+(?=")', before)) else 2
    ending = "\n" if before.endswith("\n") or not before else ""
    after = json.dumps(settings, indent=indent, ensure_ascii=False) + ending
    return FileEdit(path, before, after if settings or path.is_symlink() else "")


def _with_only(handler: dict[str, Any] | None, groups: list[Any]) -> list[Any]:
    """Ours keeps its place if it has one: Codex knows the hooks that it trusts by their places."""
    kept, unplaced = [], [handler] if handler else []
    for group in groups:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(handlers, list) or not any(map(_is_ours, handlers)):
            kept.append(group)
            continue
        left = []
        for each in handlers:
            if not _is_ours(each):
                left.append(each)
            elif unplaced:
                left.append(each | unplaced.pop())
        if left:
            kept.append(group | {"hooks": left})
    return [*kept, {"hooks": unplaced}] if unplaced else kept


def _is_ours(handler: Any) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    try:
        program, *arguments = shlex.split(command) if isinstance(command, str) else []
    except ValueError:  # no command, or one whose quotes do not pair up
        return False
    return arguments[:4] == _AS_MODULE or (PurePath(program).stem, *arguments[:1]) == ("onceward", "hook")


def _text_of(path: Path) -> str:
    return read_text(path) if path.exists() else ""
