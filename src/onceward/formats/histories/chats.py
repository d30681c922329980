"""What the readers of chats between people share: the event that a message becomes."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from onceward.core.results import Note
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.products.fields import Fields

# What the program wrote, such as "Ida joined", as against what a person did.
NOTICE_KIND = "notice"
# Marks of writing direction, which phones put around names, numbers and times.
DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_NAME_CHARACTERS = 200


@dataclass(kw_only=True, slots=True)
class Message:
    """One message of a chat.

    `id` is the same in a later export. `media` names what was sent beside the text.
    """

    id: str
    at: datetime
    chat: str
    speaker: str
    text: str
    is_notice: bool = False
    media: str = ""
    edited: datetime | None = None
    data: dict[str, Any] = field(default_factory=dict)

    def items(self, reading: Reading, line: int) -> Iterator[Item]:
        """Its event, unless it holds nothing."""
        if not (self.text.strip() or self.media or self.is_notice):
            reading.remarks.skip("empty", line)
            return
        reading.remarks.note("media-named", line, bool(self.media))
        data = self.data | {"media": self.media, "updated_at": self.edited and self.edited.isoformat()}
        event = {
            "id": self.id,
            "at": self.at,
            "kind": NOTICE_KIND if self.is_notice else "message",
            "actor": plain_name(self.speaker),
            "thread": plain_name(self.chat),
            "text": self.text,
            "data": {key: value for key, value in data.items() if value},
        }
        given = {key: value for key, value in event.items() if value}
        yield Item(line, repaired(given, line, reading.remarks), revised=self.edited)


def reactions_to(message: Fields) -> int:
    counts = (reaction.name("count") or "0" for reaction in message.objects("reactions"))
    try:
        return sum(map(int, counts))
    except ValueError:
        raise message.record.error("the count of a reaction must be a whole number") from None


def zone_doubts(reading: Reading) -> list[Note]:
    """Returns a note if times without an offset were read as UTC, which is seldom what was meant."""
    doubt = f"{reading.file.name}: its times name no zone and were read in UTC; for another, give --timezone"
    return [Note("zone-assumed", doubt)] if str(reading.options.zone) == "UTC" else []


def plain_name(name: str) -> str:
    """A name as one would type it in a question."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", DIRECTION_MARKS.sub("", name))
    return " ".join(name.split())[:_NAME_CHARACTERS]


def path_parts(name: str) -> list[str]:
    """The folders and the file in a source's name, in the case in which they are written."""
    whole = os.path.normpath(Path.cwd() / name.removesuffix(".gz"))
    return [plain_name(_as_utf8(part)) for part in re.split(r"[/\\]", whole)]


def _as_utf8(part: str) -> str:
    """Many zips hold names in UTF-8 without saying so, and those are read as code page 437."""
    with suppress(UnicodeError):
        return part.encode("cp437").decode()
    return part
