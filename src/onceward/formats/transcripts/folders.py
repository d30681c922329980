"""Tells the transcripts in an assistant's folder from what it keeps beside them, such as its credentials."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from onceward.core.errors import InvalidInput
from onceward.formats.parsers.json_stream import json_values
from onceward.formats.parsers.sources import Source
from onceward.formats.parsers.text import TextFile
from onceward.formats.transcripts.claude_code import is_claude_code
from onceward.formats.transcripts.codex import is_codex

# Where each assistant puts a transcript, below its own folder. A project's folder is named after its path.
_IN_HOME = re.compile(
    r"(.*)/(?:projects/(?:[a-z]-)?-[^/]*/|(?:sessions/\d{4}/\d\d/\d\d|archived_sessions)/rollout-)"
)
# What lies in a project's folder, wherever that has been copied to.
_BESIDE_SESSIONS = re.compile(
    r"/(?:sessions-index\.json|agent-\w+\.meta\.json|[0-9a-f-]{36}/(?:tool-results|subagents)/.*)$"
)
_NAMES = {
    "claude-code": re.compile(r"/projects/(?:[a-z]-)?-[^/]*/[0-9a-f-]{36}\.jsonl$"),
    "codex": re.compile(r"/rollout-\d{4}-\d\d-\d\dt[0-9a-f-]{45}\.jsonl$"),
}
_LINES_LOOKED_AT = 20


def format_by_name(file: Source) -> str | None:
    """Tells a transcript's format by its path, for a very old one or one that holds no turn."""
    path = _full_path(file)
    return next((format for format, name in _NAMES.items() if name.search(path)), None)


def transcripts_in(files: list[Source]) -> tuple[list[Source], list[Source]]:
    """The transcripts among the files, and the assistants' other files."""
    transcripts = [file for file in files if _is_transcript(file)]
    if not transcripts:
        return [], []
    homes = tuple({f"{found[1]}/" for file in transcripts if (found := _IN_HOME.match(_full_path(file)))})
    names = {file.name for file in transcripts}
    others = ((file, _full_path(file)) for file in files if file.name not in names)
    return transcripts, [f for f, path in others if path.startswith(homes) or _BESIDE_SESSIONS.search(path)]


def _is_transcript(file: Source) -> bool:
    if file.path.suffix != ".jsonl":
        return False
    if format_by_name(file):
        return True
    with suppress(InvalidInput):  # reading it as what else it may be will report the fault
        records = islice(json_values(TextFile(file)), _LINES_LOOKED_AT)
        return any(is_claude_code(record.value) or is_codex(record.value) for record in records)
    return False


def _full_path(file: Source) -> str:
    return Path(file.name).absolute().as_posix().lower()
