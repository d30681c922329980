"""Anthropic's Messages API."""

from collections.abc import Sequence

from onceward.core.messages.forms.form import Form, Lost
from onceward.core.messages.turns import FunctionResult, Json, Media, Turn

_IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")


class Anthropic(Form):
    name = "anthropic"
    system_apart = True
    replies_in_pieces = True

    def sendable(self, message: Json) -> Json:
        """Keeps only the role and content of a response, since a request may hold no more."""
        if message.get("type") == "message":
            return {"role": message.get("role"), "content": message.get("content")}
        return super().sendable(message)

    def takes_plain(self, message: Json) -> bool:
        return message["role"] in ("user", "assistant")

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.input} for c in turn.calls]
        write = self.write_content if calls else self.text_or_blocks
        content = write(turn.parts, turn.role, lost)
        return (
            [{"role": turn.role, "content": [*content, *calls] if calls else content}]
            if content or calls
            else []
        )

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        blocks = []
        for result in results:
            content = self.text_or_blocks(result.content, "tool", lost)
            block: Json = {"type": "tool_result", "tool_use_id": result.id, "content": content}
            # The API refuses an error that says nothing.
            blocks.append(
                block | {"is_error": True, "content": content or "Failed."} if result.failed else block
            )
        messages.append({"role": "user", "content": blocks})

    def write_media(self, media: Media, role: str) -> Json | None:
        is_image = media.type in _IMAGES if media.data else media.is_image
        if role == "assistant" or not (is_image or media.type == "application/pdf"):
            return None
        inline = {"type": "base64", "media_type": media.type, "data": media.data}
        source = inline if media.data else {"type": "url", "url": media.url}
        return {"type": "image" if is_image else "document", "source": source}
