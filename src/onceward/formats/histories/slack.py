"""Slack's export: a folder for each channel with a file for each day, and lists of people and channels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats.histories.chats import Message, path_parts, plain_name, reactions_to
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading
from onceward.formats.parsers.json_stream import json_values
from onceward.formats.parsers.sources import Source, file_source
from onceward.formats.parsers.text import TextFile
from onceward.formats.products.fields import Fields

_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_TS = re.compile(r"\d{9,10}\.\d{6}")
_PEOPLE = ("org_users.json", "users.json")
_CHANNELS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_EDIT_LOG = ("message_changed", "message_deleted", "message_replied")
# Under any other subtype Slack is the one who speaks, as in "Ida has joined the channel".
_SAID = ("", "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share", "file_comment")
_MARKUP = re.compile(r"<([^<>|\n]*+)(?:\|([^<>]*+))?>")


class Workspace:
    """The names behind an export's ids."""

    def __init__(self, lists: Iterable[Source] = ()) -> None:
        lists = list(lists)
        users = [(user.name("id"), _name_of(user), user.text("name")) for user in _entries(lists, _PEOPLE)]
        bearers = Counter(name for _, name, _ in set(users))
        self.people = {id: name if bearers[name] == 1 else f"{name} ({tag or id})" for id, name, tag in users}
        self.channels: dict[str, str] = {}
        self.ids_by_folder: dict[str, str] = {}
        for channel in _entries(lists, _CHANNELS):
            id, name = channel.name("id"), channel.text("name")
            members = (self.people.get(str(member)) or str(member) for member in channel.items("members"))
            self.channels[id] = name or ", ".join(sorted(members)) or id
            self.ids_by_folder[plain_name(name or id)] = id


def _entries(lists: list[Source], names: tuple[str, ...]) -> Iterator[Fields]:
    for source in lists:
        if source.path.name in names:
            for record in json_values(TextFile(source)):
                yield Fields(record, record.value, "an entry of a Slack export's list")


def _name_of(user: Fields) -> str:
    profile = user.object("profile")
    full = user.text("real_name") or profile.text("real_name")
    return full or user.text("display_name") or profile.text("display_name") or user.text("name")


@dataclass(kw_only=True)
class Channel(Source):
    """A channel's folder, read as one file."""

    days: list[Source]
    workspace: Workspace


def is_slack(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("type") != "message":
        return False
    return isinstance(value.get("ts"), str) and bool(_TS.fullmatch(value["ts"]))


def channels_in(files: list[Source]) -> tuple[list[Channel], set[PurePosixPath], set[str]]:
    """The channels among the files, the folders of their exports, and the names of the files in use."""
    folders: dict[PurePosixPath, list[Source]] = defaultdict(list)
    for file in files:
        if _DAY.fullmatch(file.path.name):
            folders[file.path.parent].append(file)
    lists = [file for file in files if file.path.name in (*_PEOPLE, *_CHANNELS)]
    channels: list[Channel] = []
    roots: set[PurePosixPath] = set()
    used: set[str] = set()
    workspaces: dict[PurePosixPath, Workspace] = {}
    for folder, days in folders.items():
        if not _starts_as_slack(days):
            continue
        if folder.parent not in workspaces:
            # An organisation's export has the people at its top, and each workspace's channels further down.
            own = [file for file in lists if file.path.parent in folder.parents]
            workspaces[folder.parent] = Workspace(own) if own else _workspace_on_disk(days[0])
            roots |= {file.path.parent for file in own}
            used |= {file.name for file in own}
        used |= {day.name for day in days}
        name, size = str(Path(days[0].name).parent), sum(day.size for day in days)
        channels.append(Channel(name, size, days[0]._open, days=days, workspace=workspaces[folder.parent]))
    return channels, roots, used


def _starts_as_slack(days: list[Source]) -> bool:
    with suppress(InvalidInput):  # reading it as what else it may be will report the fault
        for day in days:
            for record in json_values(TextFile(day)):
                return is_slack(record.value)
    return False


def _workspace_on_disk(day: Source) -> Workspace:
    """That of the unpacked export from which one day or one channel is imported, if there is one."""
    root = Path(day.name).resolve().parent.parent
    if not (Path(day.name).is_file() and (root / _CHANNELS[0]).is_file()):
        return Workspace()
    with ExitStack() as cleanup:
        paths = [root / name for name in (*_PEOPLE, *_CHANNELS)]
        return Workspace(file_source(path, cleanup) for path in paths if path.is_file())


def read_slack(reading: Reading) -> Iterator[Item]:
    source = reading.file.source
    if isinstance(source, Channel):
        workspace, first, files = source.workspace, source.days[0], _days_of(source, reading)
    else:
        workspace, first, files = _workspace_on_disk(source), source, iter([reading.file])
    *_, folder, name = path_parts(first.name)
    label = folder if _DAY.fullmatch(name) else PurePosixPath(name).stem
    channel = workspace.ids_by_folder.get(label, label)
    if channel not in workspace.channels:
        doubt = f"{source.name}: no list of channels names it, so its channel is taken to be {label!r}"
        reading.notes.append(Note("chat-name-guessed", doubt))
    for file in files:
        for record in json_values(file):
            message = Fields(record, record.value, "a Slack message")
            if message.text("subtype") in _EDIT_LOG:
                reading.remarks.skip("edit-log", record.line)
            else:
                yield from _message(message, channel, workspace, reading).items(reading, record.line)


def _days_of(channel: Channel, reading: Reading) -> Iterator[TextFile]:
    done = 0
    for day in channel.days:
        file = TextFile(day, reading.options.encoding)
        reading.notes += file.notes if day is not channel.days[0] else ()
        yield file
        channel.position = done = done + day.size


def _message(message: Fields, channel: str, workspace: Workspace, reading: Reading) -> Message:
    ts, parent, subtype = message.raw.get("ts"), message.raw.get("thread_ts"), message.text("subtype")
    if not (at := message.time("ts", reading)):
        raise message.record.error("a Slack message has no 'ts'")
    files = message.objects("files") or [file for file in [message.object("file")] if file.raw]
    return Message(
        id=content_hash(["slack", channel, ts]),
        at=at,
        chat=workspace.channels.get(channel, channel),
        speaker=_speaker(message, workspace, reading),
        text=_plain(_words(message), workspace),
        is_notice=subtype not in _SAID,
        media=", ".join(file.text("name") or file.text("title") or "file" for file in files),
        edited=message.object("edited").time("ts", reading),
        data={
            "action": subtype not in _SAID and subtype,
            "reply_to": parent not in (None, ts) and content_hash(["slack", channel, parent]),
            "reactions": reactions_to(message),
        },
    )


def _speaker(message: Fields, workspace: Workspace, reading: Reading) -> str:
    user = message.name("user") or message.object("comment").name("user")
    name = workspace.people.get(user) or _name_of(message.object("user_profile")) or message.text("username")
    name = name or message.object("bot_profile").text("name") or ("Slackbot" if user == "USLACKBOT" else "")
    id = user or message.name("bot_id")
    reading.remarks.note("speaker-unknown", message.record.line, bool(id and not name))
    return name or id


def _words(message: Fields) -> str:
    """Returns a message's words, with those in an app's blocks and attachments, but not links' previews."""
    text, blocks = message.text("text"), message.objects("blocks")
    # For a person's message the blocks are the same words again.
    parts = [text, *(_block_words(b.raw) for b in blocks if not text or b.text("type") != "rich_text")]
    for attachment in message.objects("attachments"):
        if attachment.raw.get("is_share") or attachment.raw.keys().isdisjoint(("from_url", "original_url")):
            own = [attachment.text(key) for key in ("pretext", "title", "text")]
            own += [f"{f.text('title')}: {f.raw.get('value') or ''}" for f in attachment.objects("fields")]
            own += map(_block_words, attachment.items("blocks"))
            parts += own if any(own) else [attachment.text("fallback")]
    return "\n".join(dict.fromkeys(filter(None, parts)))


def _block_words(block: Any) -> str:
    if not isinstance(block, Mapping) or block.get("type") == "actions":
        return ""
    if block.get("type") == "user":
        return f"<@{block.get('user_id')}>"
    if isinstance(text := block.get("text") or block.get("url"), str):
        return text
    lists = [block[key] for key in ("elements", "fields") if isinstance(block.get(key), list)]
    inner = [text, *(item for items in lists for item in items)]
    return ("" if block.get("type") == "rich_text_section" else "\n").join(
        filter(None, map(_block_words, inner))
    )


def _plain(text: str, workspace: Workspace) -> str:
    """Returns the text as Slack shows it, with names in place of ids."""
    shown = _MARKUP.sub(partial(_shown, workspace), text)
    return shown.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _shown(workspace: Workspace, markup: re.Match[str]) -> str:
    target, label = markup[1], markup[2]
    sign, id = target[:1], target[1:]
    if sign in ("@", "#"):
        return sign + ((workspace.people if sign == "@" else workspace.channels).get(id) or label or id)
    if sign == "!":
        return label or f"@{id}"
    if ":" not in target:
        return markup[0]
    return (label or target) if not label or target.endswith(label) else f"{label} ({target})"
