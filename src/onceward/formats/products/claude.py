"""Claude's `conversations.json`."""

import re
from collections.abc import Iterator
from typing import Any

from onceward.formats.items import Item, Reading
from onceward.formats.products.conversations import ExportedMessage, branch, conversation_items
from onceward.formats.products.fields import Fields

_BLOCKS_NOT_SAID = {
    "thinking": "reasoning",
    "redacted_thinking": "reasoning",
    "tool_use": "tool-use",
    "tool_result": "tool-use",
    "token_budget": "hidden",
}


def is_claude(value: Any) -> bool:
    return isinstance(value, dict) and ("chat_messages" in value or _is_manifest(value))


def _is_manifest(value: dict[str, Any]) -> bool:
    files = value.get("data_files")
    return isinstance(files, list) and any(isinstance(file, dict) and "export_url" in file for file in files)


def _what_to_download(manifest: Fields) -> str:
    """Tells the user which of a manifest's files to download. It leaves out the links, which are private."""
    names = [file.text("filename") for file in manifest.objects("data_files")]
    wanted = [name for name in names if re.fullmatch(r"conversations[\w.-]{0,40}", name)]
    return (
        "this is the manifest of a Claude export, which holds download links and no chats. Open the "
        f"export_url of {', '.join(wanted) or 'each conversations zip'} while you are signed in to Claude, "
        "and import what it downloads"
    )


def read_claude(reading: Reading) -> Iterator[Item]:
    for record in reading.json_values():
        conversation = Fields(record, record.value, "a Claude conversation")
        if _is_manifest(record.value):
            raise record.error(_what_to_download(conversation))
        conversation.require("chat_messages")
        title, started = conversation.text("name"), conversation.time("created_at", reading)
        yield from conversation_items(
            reading,
            record.line,
            _turns(conversation, reading),
            thread=conversation.name("uuid") or reading.ids.of(str(started or title)),
            title=title,
            started=started,
        )


def _turns(conversation: Fields, reading: Reading) -> Iterator[ExportedMessage]:
    line = conversation.record.line
    for position, message in enumerate(_kept(conversation, reading)):
        key, at = message.name("uuid") or str(position), message.time("created_at", reading)
        sender = message.text("sender")
        role = "user" if sender == "human" else sender or None
        attachments = message.objects("attachments")
        for number, attachment in enumerate(attachments):
            if text := attachment.text("extracted_content"):
                data = {"file_name": attachment.text("file_name")}
                yield ExportedMessage(
                    f"{key}/{number}", at, {"kind": "attachment", "role": role, "text": text, "data": data}
                )
        files = {file.text("file_name") for file in (*message.objects("files"), *attachments)}
        read = {file.text("file_name") for file in attachments if file.text("extracted_content")}
        reading.remarks.skip("media", line, len(files - read))
        if (text := _words(message, reading)).strip():
            yield ExportedMessage(key, at, {"role": role, "text": text})
        elif not files:
            reading.remarks.skip("empty", line)


def _kept(conversation: Fields, reading: Reading) -> list[Fields]:
    """Newer exports link each message to its parent, and hold the abandoned branches too."""
    messages = conversation.objects("chat_messages")
    by_id = {message.name("uuid"): message for message in messages}
    parents = {key: message.name("parent_message_uuid") for key, message in by_id.items()}
    roots = {parent for parent in parents.values() if parent not in by_id}
    is_tree = (
        len(by_id) == len(messages) and len(roots) == 1 and not by_id.keys().isdisjoint(parents.values())
    )
    if not is_tree or list(parents.values()).count("") > 1:
        return messages
    leaf = conversation.name("current_leaf_message_uuid")
    kept = branch(conversation, parents, leaf if leaf in by_id else next(reversed(by_id)))
    reading.remarks.skip("abandoned-branch", conversation.record.line, len(messages) - len(kept))
    return [by_id[key] for key in kept]


def _words(message: Fields, reading: Reading) -> str:
    blocks, words = message.objects("content"), []
    for block in blocks:
        cause = _BLOCKS_NOT_SAID.get(block.text("type"))
        if cause or "text" not in block.raw:
            reading.remarks.skip(cause or "media", message.record.line)
        else:
            words.append(block.text("text"))
    if any(words):
        return "\n\n".join(filter(None, words))
    # `text` sums up the blocks, and may have the reasoning mixed in.
    text = message.text("text")
    for block in blocks:
        text = text.replace(block.text("thinking"), "")
    return text
