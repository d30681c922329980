"""What a chat model is: one request in, one reply or one labelled failure out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from onceward.core.errors import Error

Message = Mapping[str, Any]
TextSink = Callable[[str], None]

# Another attempt may work after these. The rest would fail the same way again.
PASSING_CAUSES = frozenset({"rate-limit", "timeout", "connection", "server-error"})
# The key of an assistant's message that holds its `Reply.opaque`.
OPAQUE = "opaque"


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that a model may call. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Returns the tool in the form of OpenAI's Chat Completions."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's call to a tool. `arguments` is the text that the model wrote, which need not be JSON."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens as the server counted them.

    `cached_tokens` and `cache_write_tokens` are parts of the input, and `reasoning_tokens` of the output.
    """

    input_tokens: int
    output_tokens: int
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """What a chat model is asked.

    Attributes:
        messages: Mappings in OpenAI Chat's form, with the roles system, user, assistant and tool.
        purpose: What the call is for, such as "reply" or "extract". It names the call in traces.
        max_tokens: The room for the answer. A model that thinks first adds the room for that.
        tools: Each has a `name`, a `description` and `parameters`. `to_dict()` gives OpenAI's form.
        schema: If not None, the reply's text must be a JSON object that fits this JSON Schema.
        temperature: None means the server's default.
        seed: Likewise.
    """

    messages: Sequence[Message]
    purpose: str
    max_tokens: int = 1024
    tools: Sequence[Tool] = ()
    schema: Mapping[str, Any] | None = None
    temperature: float | None = None
    seed: int | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """What a chat model said.

    Args:
        text: The answer, without any reasoning.
        tool_calls: The tools that it calls.
        usage: None if it is not known.
        cost_usd: None if it is not known, never zero.
        opaque: A JSON object, such as signed reasoning, that comes back as the key `opaque` of this message.
            Keep yours under a key of your own, since another model may resume the turn.
        unsent: Which of "temperature", "seed" and "schema" the server was not given.
    """

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    cost_usd: float | None = None
    opaque: Mapping[str, Any] = field(default_factory=dict, hash=False)
    unsent: tuple[str, ...] = ()

    def message(self) -> dict[str, Any]:
        """The reply as a message to send back in the next request."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.tool_calls
        ]
        kept = {OPAQUE: self.opaque} if self.opaque else {}
        if not calls:
            return {"role": "assistant", "content": self.text, **kept}
        return {"role": "assistant", "content": self.text or None, "tool_calls": calls, **kept}


class ModelError(Error):
    """A call gave no usable reply. `cause` is stable, and `partial` is whatever did arrive."""

    code = "model-error"

    def __init__(
        self,
        cause: str,
        message: str = "the model call failed",
        *,
        partial: Reply | None = None,
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message
        self.partial = partial or Reply()
        self.retry_after_seconds = retry_after_seconds

    def __str__(self) -> str:
        return f"{self.cause}: {self.message}"


class ChatModel(Protocol):
    """What a chat model of your own must have. Optional `provider` and `server` attributes go into traces."""

    @property
    def name(self) -> str: ...

    @property
    def context_tokens(self) -> int:
        """The most that a prompt and its reply may hold together."""
        ...

    def complete(self, request: ChatRequest, on_text: TextSink | None = None) -> Reply:
        """Makes one attempt. It is synchronous, and may be called from several threads at once.

        Onceward does the retrying, finds and checks any JSON, and refuses an empty reply.

        Args:
            request: What to send.
            on_text: Call it, if it is given, with each piece of the text as it arrives.

        Raises:
            ModelError: The call gave no usable reply.
        """
        ...
