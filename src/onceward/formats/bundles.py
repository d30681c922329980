"""Finds other products' exports among the files of a folder or zip.

Beside its messages an export holds account details, contacts, bills and uploads, which must not be read.
"""

import re
from contextlib import ExitStack, suppress

from onceward.core.errors import InvalidInput
from onceward.formats.detection import HISTORY_FORMATS
from onceward.formats.histories.otlp import protobuf
from onceward.formats.histories.slack import channels_in
from onceward.formats.histories.telegram import is_telegram
from onceward.formats.histories.whatsapp import IPHONE_FILE, is_whatsapp, own_name
from onceward.formats.items import Options
from onceward.formats.parsers.sources import Source
from onceward.formats.parsers.text import TextFile
from onceward.formats.report import SkippedFile
from onceward.formats.transcripts.folders import transcripts_in

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_TELEGRAM_PAGE = re.compile(r"(messages\d*|export_results)\.html")
# The parts of an account's export that hold no chats, and where the chats are.
_WITHOUT_CHATS = {
    re.compile(r"/user online activity/"): "User Online Activity/Conversations_*.zip",
    re.compile(r"(^|/)(light_metadata|projects|memories|feedback|frames|design_chats)-\d{3}\.zip/"): (
        "conversations-000.zip"
    ),
}


def exports_in(
    files: list[Source], options: Options, cleanup: ExitStack, skipped: list[SkippedFile]
) -> tuple[list[Source], list[Source]]:
    """The files that hold the exports' messages, and those that belong to no export."""
    if chats := [file for file in files if _CONVERSATIONS.fullmatch(file.path.name)]:
        _skip(files, {file.name for file in chats}, "not the conversations of the chat export", skipped)
        return chats, []
    if options.mapping or options.records or options.format not in (None, *HISTORY_FORMATS):
        return [], files
    transcripts, beside = transcripts_in(files)
    _skip(beside, set(), "in a coding assistant's folder, but not a transcript", skipped)
    assistants = {file.name for file in transcripts + beside}
    files = [file for file in files if file.name not in assistants]
    channels, folders, used = channels_in(files)
    wanted: list[Source] = [*transcripts, *channels]
    for file in files:
        _refuse_pages(file, options)
        if file.path.suffix in protobuf.SUFFIXES and protobuf.is_protobuf(file):
            wanted.append(protobuf.as_json(file, cleanup))
            used.add(file.name)
        elif _is_chat(file):
            wanted.append(file)
            used.add(file.name)
            folders |= {file.path.parent} if _has_own_folder(file) else set()
    inside = [file for file in files if file.name in used or not folders.isdisjoint(file.path.parents)]
    _skip(inside, used, "not the messages of the export", skipped)
    taken = {file.name for file in inside}
    rest = [file for file in files if file.name not in taken]
    for pattern, missing in _WITHOUT_CHATS.items():
        if part := next((file for file in rest if pattern.search(str(file.path))), None):
            raise InvalidInput(
                f"{part.name} is part of an account's export that holds no chats; those are in {missing}"
            )
    return wanted, rest


def lone_file(file: Source, options: Options, cleanup: ExitStack) -> Source:
    """A file that was named by itself, in the form in which it is read."""
    _refuse_pages(file, options)
    return protobuf.as_json(file, cleanup) if protobuf.is_protobuf(file) else file


def _refuse_pages(file: Source, options: Options) -> None:
    """Telegram exports HTML unless told otherwise. As a document it would have no speakers and no times."""
    if options.format or not _TELEGRAM_PAGE.fullmatch(file.path.name):
        return
    with file.open() as stream:
        if b"<title>Exported Data</title>" in stream.read(2**10):
            raise InvalidInput(
                f"{file.name} is Telegram's export as web pages. Export again and choose the format JSON, "
                "or give --format html to read it as a document"
            )


def _skip(files: list[Source], used: set[str], reason: str, skipped: list[SkippedFile]) -> None:
    skipped += [SkippedFile(file.name, reason) for file in files if file.name not in used]


def _is_chat(file: Source) -> bool:
    with suppress(InvalidInput):  # it is no text, which is for its own reader to say
        if file.path.suffix == ".txt":
            return is_whatsapp(TextFile(file))
        return file.path.name == "result.json" and is_telegram(TextFile(file))
    return False


def _has_own_folder(file: Source) -> bool:
    """Whether all that lies beside a chat is what was sent in it."""
    folder = file.path.parent
    if file.path.name in ("result.json", IPHONE_FILE):
        return True
    return bool(own_name(file.name)) and (folder.suffix == ".zip" or "whatsapp" in folder.name)
