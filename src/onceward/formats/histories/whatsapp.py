"""A chat as WhatsApp exports it. WhatsApp does not document the form, which is one of these:

01/03/2024, 21:47 - Ida: The oven is on          Android
[01/03/2024, 21:47:05] Ida: The oven is on       iPhone
01/03/2024, 21:47:05: Ida: The oven is on        iPhone, before 2018
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from onceward.core import limits
from onceward.core.results import Note
from onceward.formats.histories.chats import DIRECTION_MARKS, Message, path_parts, plain_name, zone_doubts
from onceward.formats.histories.whatsapp_times import Stamp, days_of, order_of, stamp_in
from onceward.formats.items import Item, Reading, Remarks
from onceward.formats.parsers.text import TextFile, Unrecognised, error_at

IPHONE_FILE = "_chat.txt"
# An iPhone puts this before the words that are its own, and before a line that holds a picture or file.
_OWN = "\u200e"
_HEADERS = {
    "iphone": re.compile(r"[\u200e\u200f]{0,3}\[([^\]\n]{10,60})\]:?\s"),
    "android": re.compile(r"([^\n]{10,60}?)\s[-\u2013]\s"),
    "old iphone": re.compile(r"([^\n]{10,60}?):\s"),
}
_SPEAKER = re.compile(r"([^\n]{1,120}?)\s?:(?:[^\S\n]|$)", re.MULTILINE)
_QUOTES = re.compile('["“”„«»]')
_EDITED = re.compile(r" ?(?:\u200e<[^<>\n:]{5,60}>|<This message was edited>)$")
_DELETED = re.compile(r"(This message was deleted|You deleted this message)\.?")
_SENT = re.compile(r"POLL:|[^\n]*https?://")
# Each gives what was sent, in the first line of a message.
_MEDIA = (
    re.compile(r"\u200e?<(?:attached|[^<>:\n]{3,30})\s?: (?P<media>[^<>\n]{1,255}\.\w{2,5})>$"),
    re.compile(r"^\u200e?<(?P<media>[^\W\d][^<>=/\n]{0,25}[ \u0100-\uffff][^<>=/\n]{1,25})>$"),
    re.compile(r"^\u200e?(?P<media>[A-Z]{3}-\d{8}-WA\d{4}\.\w{2,5}) \([^()\n]{3,30}\)$"),
    re.compile(r"^\u200e(?P<media>[^\n]{1,255}\.\w{2,5}) \([^()\n]{3,30}\)$"),
    re.compile(r"^(?P<media>[^\n]{1,255}) \(file attached\)$"),
    re.compile(r"(?:^|\u200e)(?P<media>(?:image|video|audio|sticker|GIF|document|Contact card) omitted)$"),
)
_ANY_MEDIA = re.compile(r"\u200e(?P<media>[^\u200e\n]{1,255})$")
_WITH = "with|mit|con|avec|com|met|med|dengan|z|s uživatelem|с контактом|с|з|do|de|di|-|\u2013"
_CHAT_NAME = re.compile(
    rf"(?:[^\W\d]+ ){{0,2}}WhatsApp(?:[ -](?:Chat|chatt))? (?:{_WITH}) (?:com )?(.+)"
    r"|(.*WhatsApp.+|.+WhatsApp.*)",
    re.IGNORECASE,
)
_COPY_NUMBER = re.compile(r"( ?\(\d{1,3}\))?(\.txt|\.zip)?$", re.IGNORECASE)
_LEVEL = re.compile(r"\b(?:trace|debug|info|notice|warn(?:ing)?|err(?:or)?|critical|fatal|severe)\b", re.I)
_HALLMARK = re.compile(r"\u200e|<Media omitted>|end-to-end encrypt|\+\d[\d ()-]{7,}: ")
_LINES_LOOKED_AT = 200
_FEW_QUOTED = 10


class Entry(NamedTuple):
    line: int
    stamp: Stamp
    style: str
    is_marked: bool
    body: str


def _entry_at(line: str, number: int) -> Entry | None:
    for style, pattern in _HEADERS.items():
        found = pattern.match(line)
        if found and (stamp := stamp_in(plain_name(found[1]))):
            return Entry(number, stamp, style, line.startswith(_OWN), line[found.end() :])
    return None


def is_whatsapp(file: TextFile) -> bool:
    """Tells whether a file is a WhatsApp chat. A log's lines can look the same, so the form is not enough."""
    lines = [line for line in file.head.split("\n", _LINES_LOOKED_AT)[:_LINES_LOOKED_AT] if line.strip()]
    if not any(_entry_at(line, 0) for line in lines[:5]):
        return False
    if file.source.path.name == IPHONE_FILE:
        return True
    entries = [entry for line in lines if (entry := _entry_at(line, 0))]
    speakers = {speaker for entry in entries if (speaker := _speaker_and_words(entry.body)[0])}
    if file.source.path.suffix == ".txt" and own_name(file.name):
        return not speakers or not all(map(_LEVEL.search, speakers))
    if ".log" in file.source.path.suffixes or not speakers:
        return False
    if any(_HALLMARK.search(entry.body[:200]) for entry in entries):
        return not all(map(_LEVEL.search, speakers)) and 4 * _count_spoken(entries) >= len(entries)
    form, style = entries[0].stamp.form, entries[0].style
    is_phones = (style == "android" and not form.has_seconds) or (style == "iphone" and form.has_comma)
    is_talk = not any(map(_LEVEL.search, speakers)) and not all(speaker.islower() for speaker in speakers)
    return is_phones and is_talk and 2 * _count_spoken(entries) >= len(entries)


def _count_spoken(entries: list[Entry]) -> int:
    return sum(bool(_speaker_and_words(entry.body)[0]) for entry in entries)


def own_name(source: str) -> str | None:
    """The chat's name, if the file or the zip or folder around it is named as WhatsApp names it."""
    *_, folder, file = path_parts(source)
    found = _CHAT_NAME.fullmatch(_stem(folder if file == IPHONE_FILE else file))
    return found and (found[1] or found[2])


def _stem(name: str) -> str:
    return _COPY_NUMBER.sub("", name, count=1)


def _entries(file: TextFile, remark: Callable[[str, int], None]) -> Iterator[Entry]:
    """Yields the messages. A line whose time has another form was pasted, and is part of the one above."""
    start, lines, size = None, [""], 0
    for number, line in enumerate(file.lines(), 1):
        entry = _entry_at(line, number)
        if entry and (not start or (entry.style, entry.stamp.form) == (start.style, start.stamp.form)):
            if start:
                yield start._replace(body="".join(lines).rstrip())
            start, lines, size = entry, [entry.body], 0
        elif start:
            if entry:
                remark("time-quoted", number)
            lines.append(line)
            if (size := size + len(line)) > limits.TEXT_BYTES:
                raise error_at(file.name, start.line, f"a message is longer than {limits.TEXT_BYTES:,} bytes")
        elif line.strip():
            remark("title", number)
    if not start:
        raise Unrecognised(f"{file.name} is no WhatsApp chat: no line starts with a date and a time")
    yield start._replace(body="".join(lines).rstrip("\x1a").rstrip())


def _stamps(reading: Reading) -> Iterator[tuple[int, Stamp]]:
    """Each message's line and time. Where most times are in another form, they were hardly pasted."""
    remarks, count = Remarks(), 0
    for entry in _entries(reading.file, remarks.note):
        count += 1
        yield entry.line, entry.stamp
    quoted, line = remarks.tally("time-quoted")
    if quoted > max(count, _FEW_QUOTED) and not reading.options.format:
        raise error_at(
            reading.file.name,
            line,
            f"{quoted:,} lines from here on have their times in another form than the first message. Put "
            "each export in a file of its own, or give --format whatsapp to keep them in the message above",
        )


def read_whatsapp(reading: Reading) -> Iterator[Item]:
    file, zone = reading.file, reading.options.zone
    order = order_of(_stamps(reading), reading)
    *_, folder, name = path_parts(file.name)
    named = own_name(file.name)
    chat = named or _stem(folder if name == IPHONE_FILE else name) or "WhatsApp"
    if not named:
        doubt = f"{file.name} is not named as WhatsApp names a chat, so the chat is taken to be {chat!r}"
        reading.notes.append(Note("chat-name-guessed", doubt))
    reading.notes += zone_doubts(reading)
    for entry in _entries(file, reading.remarks.note):
        if entry.stamp.clock is None:
            problem = f"the time of day in {entry.stamp.text!r} cannot be read"
            raise error_at(file.name, entry.line, f"{problem}; set the phone to 24 hours, and export again")
        at = datetime.combine(days_of(entry.stamp.numbers)[order], entry.stamp.clock, zone)
        reading.remarks.note("clock-change", entry.line, at.utcoffset() != at.replace(fold=1).utcoffset())
        message = _message(entry, at, chat)
        # Seconds, a contact's name and a picture's name can differ between two exports of one chat.
        words = unicodedata.normalize("NFC", message.text).split()
        message.id = reading.ids.of(["whatsapp", named or message.speaker, f"{at:%Y-%m-%d %H:%M}", words])
        yield from message.items(reading, entry.line)


def _speaker_and_words(body: str) -> tuple[str, str]:
    """Splits off the speaker. A notice has none, but may quote a colon: `Ida created group "Trip: May"`."""
    found = _SPEAKER.match(body)
    if not found or len(_QUOTES.findall(found[1])) % 2:
        return "", body
    return plain_name(found[1]).removeprefix("~ "), body[found.end() :]


def _message(entry: Entry, at: datetime, chat: str) -> Message:
    speaker, words = _speaker_and_words(entry.body)
    if edited := _EDITED.search(words, max(1, len(words) - 70)):
        words = words[: edited.start()]
    is_own = words.startswith(_OWN) and entry.style != "android"
    text, media = _text_and_media(words, is_marked=entry.is_marked) if speaker else (words, "")
    is_notice = (
        not speaker or bool(_DELETED.fullmatch(text)) or (is_own and not media and not _SENT.match(text))
    )
    if is_notice and speaker:
        # An iPhone puts the chat's name where the speaker's would be.
        speaker, text = "", text if speaker == chat else f"{speaker}: {text}"
    return Message(id="", at=at, chat=chat, speaker=speaker, text=text, is_notice=is_notice, media=media)


def _text_and_media(words: str, *, is_marked: bool) -> tuple[str, str]:
    lines = words.split("\n")
    # Android puts a caption below what was sent, and an iPhone before it.
    for place in dict.fromkeys((0, len(lines) - 1)):
        line = lines[place]
        for pattern in (*_MEDIA, _ANY_MEDIA) if is_marked else _MEDIA:
            if found := pattern.search(line, max(0, len(line) - 400)):
                lines[place] = line[: found.start()]
                return _visible("\n".join(lines)), _visible(found["media"])
    return _visible(words), ""


def _visible(text: str) -> str:
    return (text if text.isascii() else DIRECTION_MARKS.sub("", text)).strip()
