"""What each form of message provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from onceward.core.errors import InvalidInput
from onceward.core.messages.blocks import read_block, read_content
from onceward.core.messages.turns import (
    ROLES,
    FormName,
    FunctionResult,
    Json,
    Media,
    Opaque,
    Part,
    Text,
    Turn,
)

# What a conversion could not carry over, once for each time.
Lost = list[str]


class Form(ABC):
    name: ClassVar[FormName]
    parts_key: ClassVar[str] = "content"
    # The provider takes instructions beside the messages, not among them.
    system_apart: ClassVar[bool] = False
    # A model's reply may come as several messages, of which none may be sent without the others.
    replies_in_pieces: ClassVar[bool] = False

    def id_of(self, message: Json) -> Any:
        return message.get("id")

    def sendable(self, message: Json) -> Json:
        """The message without what a request may not hold."""
        return {key: value for key, value in message.items() if key != "id"}

    def split(self, message: Json) -> list[Json]:
        """The message as one message for each turn, so that each tool result is an event of its own."""
        blocks = message.get(self.parts_key)
        if not isinstance(blocks, list):
            return [message]
        runs: list[list[Any]] = []
        ended = True
        for block in blocks:
            is_result = any(isinstance(part, FunctionResult) for part in self.read_part(block, message))
            if is_result or ended:
                runs.append([])
            runs[-1].append(block)
            ended = is_result
        return self.shares(message, runs)

    def shares(self, message: Json, runs: list[list[Any]]) -> list[Json]:
        """Makes a message of each run of parts.

        Only the first has the other keys, so that nothing is kept twice.
        """
        bare = {key: message[key] for key in ("id", "role") if key in message}
        return [(bare if n else message) | {self.parts_key: run} for n, run in enumerate(runs or [[]])]

    def join(self, shares: Sequence[Json]) -> Json:
        """Undoes `split`."""
        return shares[0] | {self.parts_key: [part for share in shares for part in share[self.parts_key]]}

    def read_part(self, block: Any, message: Json) -> list[Part]:
        return read_block(block)

    def read(self, share: Json) -> Turn:
        blocks = share.get(self.parts_key)
        if isinstance(blocks, list):
            parts = [part for block in blocks for part in self.read_part(block, share)]
        else:
            parts = read_content(blocks)
        is_result = any(isinstance(part, FunctionResult) for part in parts)
        return Turn("tool" if is_result else self.role_of(share), tuple(parts))

    def role_of(self, message: Json) -> str:
        if (role := message.get("role")) not in ROLES:
            raise InvalidInput(f"a message's role must be one of {', '.join(ROLES)}, not {role!r}")
        return str(role)

    def takes_plain(self, message: Json) -> bool:
        """Whether this message, which is only a role and text, is in this form as it is."""
        return False

    @abstractmethod
    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        """The messages for a turn that is no tool result."""

    @abstractmethod
    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        """Adds the results of the calls that `messages` ends with."""

    def write_media(self, media: Media, role: str) -> Json | None:
        """Writes an image or a file as a part, or returns None if a message of this role cannot hold it."""
        return None

    def write_text(self, text: str) -> Json:
        return {"type": "text", "text": text}

    def write_content(self, parts: Sequence[Part], role: str, lost: Lost) -> list[Json]:
        """The blocks for the text and media among these parts."""
        blocks = []
        for part in parts:
            if isinstance(part, Text) and part.text.strip():
                blocks.append(self.write_text(part.text))
            elif isinstance(part, Media):
                if block := part.link and self.write_media(part, role):
                    blocks.append(block)
                else:
                    lost.append(f"a file ({part.type})")
            elif isinstance(part, Opaque):
                lost.append(part.what)
        return blocks

    def text_or_blocks(self, parts: Sequence[Part], role: str, lost: Lost) -> str | list[Json]:
        blocks = self.write_content(parts, role, lost)
        return "\n".join(block["text"] for block in blocks) if all("text" in b for b in blocks) else blocks
