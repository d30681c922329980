"""Telegram Desktop's `result.json`, of one chat or of a whole account. It is read a message at a time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import islice
from typing import Any, TextIO

from onceward.core.errors import InvalidInput
from onceward.formats.histories.chats import Message, plain_name, reactions_to, zone_doubts
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading
from onceward.formats.parsers.json_stream import Scanner
from onceward.formats.parsers.text import Record, TextFile
from onceward.formats.products.fields import Fields

_CHAT_LISTS = ("chats", "left_chats")
_LISTS_BEFORE_CHATS = ("profile_pictures", "stories", "profile_music")
_KEYS_LOOKED_AT = 30
_CHAT_TYPE = re.compile(r"saved_messages|(personal|bot)_chat|(private|public)_(group|supergroup|channel)")
_ESCAPE = re.compile(r"\\[\\x]")
# A message's other keys go in `data`. These are read, or say nothing that one would ask about.
_NOT_DATA = re.compile(
    r"id|type|text(_entities)?|(date|edited)(_unixtime)?|(from|actor)(_id)?|reply_to_message_id|reactions"
    r"|(photo|file|thumbnail|contact_vcard)(_name|_size|_file_size)?|width|height|mime_type|inline_bot_buttons"
)
_MEDIA_KEYS = ("photo", "file", "poll", "todo_list", "game_title", "paid_stars_amount")


class _StandardEscapes:
    r"""Telegram writes a control character as `\x1B`, which is not JSON."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int, /) -> str:
        block = self._text.read(size)
        if (len(block) - len(block.rstrip("\\"))) % 2:
            block += self._text.read(1)
        return _ESCAPE.sub(lambda found: found[0].replace("x", "u00"), block) if "\\x" in block else block


@contextmanager
def _scanned(file: TextFile) -> Iterator[Scanner]:
    with file.open() as text:
        yield Scanner(file.name, _StandardEscapes(text))


def is_telegram(file: TextFile) -> bool:
    # A fault is reported by whichever reader then takes the file.
    with suppress(InvalidInput), _scanned(file) as scanner:
        return _is_export(scanner)
    return False


def _is_export(scanner: Scanner) -> bool:
    is_chat = False
    for key in islice(scanner.names(), _KEYS_LOOKED_AT):
        if key in _CHAT_LISTS and scanner.peek() == "{":
            for inner in scanner.names():
                if inner == "list":
                    return any(_is_export(scanner) for _ in islice(scanner.members("[", "]"), 1))
                scanner.value()
        elif key == "messages":
            first = next(scanner.items(), None)
            return is_chat or (first is not None and _is_message(first.value))
        elif scanner.peek() == "[" and key not in _LISTS_BEFORE_CHATS:
            break
        else:
            value = scanner.value().value
            is_chat |= key == "type" and isinstance(value, str) and bool(_CHAT_TYPE.fullmatch(value))
    return False


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict) or value.get("type") not in ("message", "service"):
        return False
    return "date_unixtime" in value or ("date" in value and ("from_id" in value or "actor_id" in value))


def _walk(file: TextFile, on_other: Callable[[int], None]) -> Iterator[tuple[bool, Record]]:
    """Each message, and after a chat's last one the chat's own keys, which are marked True."""
    with _scanned(file) as scanner:
        while scanner.peek():
            yield from _chat_or_account(scanner, on_other, is_top=True)


def _chat_or_account(
    scanner: Scanner, on_other: Callable[[int], None], *, is_top: bool = False
) -> Iterator[tuple[bool, Record]]:
    chat, is_chat = Record(scanner.file, scanner.line, {}), not is_top
    for key in scanner.names():
        if key == "messages":
            is_chat = True
            yield from ((False, message) for message in scanner.items())
        elif is_top and key in _CHAT_LISTS:
            for inner in scanner.names():
                if inner == "list":
                    for _ in scanner.members("[", "]"):
                        yield from _chat_or_account(scanner, on_other)
                else:
                    scanner.value()
        elif key in ("id", "name", "type"):
            chat.value[key] = scanner.value().value
        elif (other := scanner.value()).value and key != "about":
            on_other(other.line)
    if is_chat:
        yield True, chat


def read_telegram(reading: Reading) -> Iterator[Item]:
    # A first pass for the chats' names: they may follow the messages, and two chats may share one.
    ends = (record for is_chat, record in _walk(reading.file, lambda line: None) if is_chat)
    chats = [_id_and_name(Fields(record, record.value, "a Telegram chat")) for record in ends]
    bearers = Counter(name for _, name in set(chats))
    place = count = 0
    for is_chat, record in _walk(reading.file, lambda line: reading.remarks.skip("account", line)):
        if is_chat:
            reading.remarks.skip("empty-conversation", record.line, not count)
            place, count = place + 1, 0
            continue
        count += 1
        message, (id, name) = Fields(record, record.value, "a Telegram message"), chats[place]
        if message.text("type") == "unsupported":
            reading.remarks.skip("unsupported", record.line)
        else:
            thread = name if bearers[name] == 1 else f"{name} ({id})"
            yield from _message(message, id, thread, reading).items(reading, record.line)


def _id_and_name(chat: Fields) -> tuple[str, str]:
    name = plain_name(chat.text("name")) or chat.text("type").replace("_", " ") or "Telegram"
    return chat.name("id") or name, name


def _message(message: Fields, chat: str, thread: str, reading: Reading) -> Message:
    if not (at := _time(message, "date", reading)):
        raise message.record.error("a Telegram message has no 'date'")
    is_notice, action = message.text("type") == "service", message.text("action").replace("_", " ")
    name, id = (message.name("from" + end) or message.name("actor" + end) for end in ("", "_id"))
    reading.remarks.note("speaker-unknown", message.record.line, bool(id and not name))
    words = [message.raw.get("text"), message.object("poll").raw.get("question")]
    text = "\n".join(filter(None, (_words(message, value) for value in words)))
    # A reply may be to a message in another chat.
    parent = "reply_to_peer_id" not in message.raw and message.name("reply_to_message_id")
    edited = _time(message, "edited", reading)
    return Message(
        id=content_hash(["telegram", chat, message.name("id") or reading.ids.of(message.raw)]),
        at=at,
        chat=thread,
        speaker=name or id,
        text=text or action,
        is_notice=is_notice,
        media=_media(message),
        edited=edited if edited and edited >= at else None,  # early versions wrote 1970 for none
        data={key: value for key, value in message.raw.items() if not _NOT_DATA.fullmatch(key)}
        | {
            "reply_to": parent and content_hash(["telegram", chat, parent]),
            "reactions": reactions_to(message),
        },
    )


def _time(message: Fields, key: str, reading: Reading) -> datetime | None:
    """Reads a message's time. Before 2022 there was only that of the exporting computer's clock."""
    if certain := message.time(f"{key}_unixtime", reading):
        return certain
    if key == "date":
        reading.notes += [note for note in zone_doubts(reading) if note not in reading.notes]
    return message.time(key, reading)


def _words(message: Fields, text: Any) -> str:
    """Joins a message's text, which with any formatting is a list of strings and objects."""
    words = []
    for part in text if isinstance(text, list) else [text or ""]:
        piece = Fields(message.record, {"text": part} if isinstance(part, str) else part, "a part of a text")
        words.append(piece.text("text") + (f" ({link})" if (link := piece.text("href")) else ""))
    return "".join(words)


def _media(message: Fields) -> str:
    """Names a message's media by its name or sort, since its path differs from one export to the next."""
    keys = (key for key in message.raw if key in _MEDIA_KEYS or key.endswith("_information"))
    sort = message.text("media_type") or next(keys, "").removesuffix("_information").removesuffix("_title")
    return message.text("file_name") or sort.replace("_", " ")
