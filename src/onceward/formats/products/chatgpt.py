"""ChatGPT's `conversations.json`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from onceward.formats.items import Item, Reading
from onceward.formats.products.conversations import ExportedMessage, branch, conversation_items
from onceward.formats.products.fields import Fields

_CONTENT_NOT_SAID = {
    "user_editable_context": "custom-instructions",
    "model_editable_context": "hidden",
    "thoughts": "reasoning",
    "reasoning_recap": "reasoning",
}
# A citation or widget: its type and arguments, parted by U+E202. One that was cut off ends with its word.
_MARKER = re.compile(
    r"( ?)(?:\ue200([^\ue200\ue201]*+)\ue201|\ue200[^\s\ue200]*+|【[\d:]{1,20}†[^【】\n]{0,200}】)"
)
# What is left are the bounds of a cited passage.
_BOUNDS = re.compile("[\ue201-\ue206]")


def is_chatgpt(value: Any) -> bool:
    mapping = value.get("mapping") if isinstance(value, dict) else None
    if not isinstance(mapping, dict):
        return False
    return "current_node" in value or any(isinstance(n, dict) and "message" in n for n in mapping.values())


def read_chatgpt(reading: Reading) -> Iterator[Item]:
    for record in reading.json_values():
        conversation = Fields(record, record.value, "a ChatGPT conversation")
        conversation.require("mapping")
        title, started = conversation.text("title"), conversation.time("create_time", reading)
        thread = conversation.name("conversation_id") or conversation.name("id")
        yield from conversation_items(
            reading,
            record.line,
            _turns(conversation, reading),
            thread=thread or reading.ids.of(str(started or title)),
            title=title,
            started=started,
        )


def _turns(conversation: Fields, reading: Reading) -> Iterator[ExportedMessage]:
    tree, line = conversation.object("mapping"), conversation.record.line
    nodes = {key: tree.object(key) for key in tree.raw}
    parents = {key: node.name("parent") for key, node in nodes.items()}
    leaf = conversation.name("current_node")
    if leaf not in nodes and nodes:
        leaf = _newest_leaf(nodes, parents, reading)
    kept = branch(conversation, parents, leaf)
    abandoned = sum(bool(nodes[key].raw.get("message")) for key in nodes.keys() - kept)
    reading.remarks.skip("abandoned-branch", line, abandoned)
    for key in kept:
        message = nodes[key].object("message")
        if not message.raw:
            continue
        if cause := _why_not_said(message):
            reading.remarks.skip(cause, line)
        elif text := _words(message, reading):
            model = message.object("metadata").text("model_slug")
            names = [file.text("name") for file in message.object("metadata").objects("attachments")]
            data = {"model": model, "media": ", ".join(filter(None, names))}
            event = {"role": _role(message), "text": text, "data": {k: v for k, v in data.items() if v}}
            yield ExportedMessage(key, message.time("create_time", reading), event)


def _newest_leaf(nodes: dict[str, Fields], parents: dict[str, str], reading: Reading) -> str:
    def written(key: str) -> float:
        at = nodes[key].object("message").time("create_time", reading)
        return at.timestamp() if at else 0

    reading.remarks.note("branch-guessed", next(iter(nodes.values())).record.line)
    inner = set(parents.values())
    return max([key for key in reversed(nodes) if key not in inner] or nodes, key=written)


def _role(message: Fields) -> str:
    return message.object("author").text("role") or "user"


def _why_not_said(message: Fields) -> str | None:
    metadata = message.object("metadata").raw
    if cause := _CONTENT_NOT_SAID.get(message.object("content").text("content_type")):
        return cause
    if metadata.get("is_user_system_message"):
        return "custom-instructions"
    if _role(message) == "tool" or message.text("recipient") not in ("", "all"):
        return "tool-use"
    if message.text("channel") == "analysis":
        return "reasoning"
    if metadata.get("is_visually_hidden_from_conversation") or _role(message) == "system":
        return "hidden"
    return None


def _words(message: Fields, reading: Reading) -> str:
    content, line = message.object("content"), message.record.line
    # A part that is an object holds a picture, a sound, or the words that were spoken.
    parts = [part.get("text") if isinstance(part, dict) else part for part in content.items("parts")]
    words = [part for part in parts if isinstance(part, str)]
    # A picture is both a part and an attachment. The export has the text of no attached file.
    pointers = " ".join(
        str(part.get("asset_pointer")) for part in content.items("parts") if isinstance(part, dict)
    )
    ids = [file.name("id") for file in message.object("metadata").objects("attachments")]
    media = len(parts) - len(words) + sum(not id or id not in pointers for id in ids)
    reading.remarks.skip("media", line, media)
    text, markers = _MARKER.subn(_shown, "\n".join(filter(None, words)) or content.text("text"))
    reading.remarks.skip("citation", line, markers)
    if not (text := _BOUNDS.sub("", text)).strip():
        reading.remarks.skip("empty", line, not media)
        return ""
    return text


def _shown(marker: re.Match[str]) -> str:
    """The words that a marker stands for in its sentence. A citation has none."""
    match (marker[2] or "").split("\ue202"):
        case ["entity" | "product" | "product_entity", arguments]:
            with suppress(ValueError, RecursionError):
                match json.loads(arguments):
                    case [_, str(name), *_]:
                        return marker[1] + name
        case ["url", title, link] if link.startswith("http"):
            return f"{marker[1]}{title} ({link})"
        case ["url" | "link_title" | "video", title, *_]:
            return marker[1] + title
    return ""
