"""The items of OpenAI's Responses API."""

from collections.abc import Sequence

from onceward.core.messages.blocks import result_content, text_at
from onceward.core.messages.forms.form import Form, Lost
from onceward.core.messages.forms.openai_chat import FAILURE
from onceward.core.messages.turns import FunctionCall, FunctionResult, Json, Media, Opaque, Turn, as_text

_OTHER_ITEMS = {
    "reasoning",
    "compaction",
    "compaction_trigger",
    "item_reference",
    "additional_tools",
    "program",
}
_OTHER_ITEMS |= {"mcp_list_tools", "mcp_approval_request", "mcp_approval_response"}
# The Agents SDK gives this id to every item of a model that has none.
_NO_ID = "__fake_id__"


def is_item(message: Json) -> bool:
    """Whether this is an item other than a message."""
    kind = message.get("type")
    if "role" in message and "content" in message:  # its type is the application's own label
        return False
    return isinstance(kind, str) and (kind in _OTHER_ITEMS or kind.endswith(("_call", "_output")))


class OpenAIResponses(Form):
    name = "openai-responses"
    replies_in_pieces = True

    def id_of(self, message: Json) -> object:
        # These two hold the id of another item.
        refers = message.get("type") in ("item_reference", "local_shell_call_output")
        return None if refers or message.get("id") == _NO_ID else message.get("id")

    def sendable(self, message: Json) -> Json:
        return message

    def split(self, message: Json) -> list[Json]:
        return [message]

    def read(self, share: Json) -> Turn:
        if not is_item(share):
            return super().read(share)
        kind = share["type"]
        if kind == "function_call":
            arguments = as_text(share.get("arguments") or {})
            return Turn(
                "assistant", (FunctionCall(text_at(share, "call_id"), text_at(share, "name"), arguments),)
            )
        if kind == "local_shell_call_output":
            share = {"call_id": share.get("id")} | share
        if kind == "function_call_output" or (share.get("call_id") and kind.endswith("_output")):
            output = share.get("output", share.get("tools", share.get("result")))
            content = result_content([output] if kind == "computer_call_output" else output)
            return Turn("tool", (FunctionResult(text_at(share, "call_id"), content),))
        if share.get("call_id"):
            keys = ("input", "action", "actions", "operation", "arguments", "code")
            arguments = as_text({key: share[key] for key in keys if share.get(key) is not None})
            name = str(share.get("name") or kind.removesuffix("_call"))
            return Turn("assistant", (FunctionCall(text_at(share, "call_id"), name, arguments),))
        if kind == "image_generation_call":
            return Turn("assistant", (Media.at(share.get("result"), "image/png"),))
        return Turn("assistant", (Opaque(kind, share),))

    def takes_plain(self, message: Json) -> bool:
        return isinstance(message["content"], str)

    def write(self, turn: Turn, lost: Lost) -> list[Json]:
        content = self.text_or_blocks(turn.parts, turn.role, lost)
        calls = [
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            for call in turn.calls
        ]
        return [{"role": turn.role, "content": content}, *calls] if content else calls

    def write_results(self, results: Sequence[FunctionResult], messages: list[Json], lost: Lost) -> None:
        for result in results:
            lost += [FAILURE] * result.failed
            output = self.text_or_blocks(result.content, "tool", lost)
            messages.append({"type": "function_call_output", "call_id": result.id, "output": output})

    def write_text(self, text: str) -> Json:
        return {"type": "input_text", "text": text}

    def write_media(self, media: Media, role: str) -> Json | None:
        if role == "assistant":
            return None
        if media.is_image:
            return {"type": "input_image", "image_url": media.link, "detail": "auto"}
        if media.type.startswith(("audio/", "video/")):
            return None
        if media.data:
            name = media.filename or f"file.{media.type.rpartition('/')[2]}"
            return {"type": "input_file", "file_data": media.link, "filename": name}
        return {"type": "input_file", "file_url": media.url}
