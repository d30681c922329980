"""The tools for a loop of one's own, on OpenAI's or Anthropic's API. It needs neither SDK."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from onceward.actions import Action
from onceward.adapters.tool_service import ToolService, checked
from onceward.agent.tools import DEFAULT_TOOLS
from onceward.aio.threads import on_thread
from onceward.core.errors import InvalidInput
from onceward.core.values import check_name, check_text
from onceward.memory import Also, Memory


class Tools:
    """A memory and some actions as tools, for a loop of your own. The other adapters take the same options.

    Args:
        memory: The memory that the tools read and write.
        actions: Actions to offer as tools.
        tools: Which of the memory's tools to offer. There is also "query". None can commit or approve.
        by: Who acts and proposes, for the policy and the schema.
        tokens: The budget of each result, and of the context.
        also: Other memories, such as a handbook, which are searched too and never written to.

    Raises:
        InvalidInput: A tool's name is unknown.

    Examples:
        >>> call = {"type": "tool_use", "id": "t-1", "name": "refund", "input": {"order": "o-1", "cents": 1}}
        >>> Tools(memory, actions=[refund]).dispatch(call, request="m-1")["is_error"]
        False
    """

    def __init__(
        self,
        memory: Memory,
        *,
        actions: Iterable[Action] = (),
        tools: Sequence[str] = DEFAULT_TOOLS,
        by: str = "agent",
        tokens: int = 2000,
        also: Also = (),
    ) -> None:
        self._memory = checked(memory, Memory)
        self._service = ToolService(memory, actions, tools, by, tokens, also)

    @property
    def openai(self) -> list[Any]:
        """The definitions, for `tools=` of the Chat Completions API."""
        return [deepcopy(tool.to_dict()) for tool in self._service.tools]

    @property
    def openai_responses(self) -> list[Any]:
        """The definitions, for `tools=` of the Responses API."""
        return [{"type": "function", **tool["function"], "strict": False} for tool in self.openai]

    @property
    def anthropic(self) -> list[Any]:
        """The definitions, for `tools=` of the Messages API."""
        return [
            {"name": tool.name, "description": tool.description, "input_schema": deepcopy(tool.parameters)}
            for tool in self._service.tools
        ]

    def __contains__(self, name: object) -> bool:
        return any(tool.name == name for tool in self._service.tools)

    def dispatch(self, call: Any, *, request: str) -> dict[str, Any]:
        """Runs a tool call, and answers in the same API's form. A model's mistake is a result too.

        Args:
            call: One of OpenAI's or Anthropic's, as a mapping or the SDK's object.
            request: The id of the person's message. The call's own id would not do, since a model that calls
                again makes a new one.
        """
        run = partial(self._service.call, self._memory, request=check_name(request, "request"))
        match call.model_dump() if hasattr(call, "model_dump") else call:
            case {"type": "tool_use", "id": str(id), "name": str(name), "input": arguments}:
                result = run(name, arguments)
                failed = result.error is not None
                return {"type": "tool_result", "tool_use_id": id, "content": result.text, "is_error": failed}
            case {"type": "function_call", "call_id": str(id), "name": str(name), "arguments": arguments}:
                return {"type": "function_call_output", "call_id": id, "output": run(name, arguments).text}
            case {"id": str(id), "function": {"name": str(name), "arguments": arguments}}:
                return {"role": "tool", "tool_call_id": id, "content": run(name, arguments).text}
            case other:
                found = f"the keys {sorted(other)}" if isinstance(other, Mapping) else type(other).__name__
                raise InvalidInput(
                    "dispatch takes one of a message's tool_calls, a function_call item or a tool_use block, "
                    f"not {found}"
                )

    async def adispatch(self, call: Any, *, request: str) -> dict[str, Any]:
        """Does what `dispatch` does with a `call` and a `request`, for asyncio."""
        return await on_thread(None, lambda: self.dispatch(call, request=request))

    def context(self, message: str, *, request: str) -> str:
        """Returns what the memory holds about a `message`, for the prompt.

        The actions of this `request` then rest on the facts that it shows.
        """
        return self._service.context(
            self._memory, check_text(message, "a message"), check_name(request, "request")
        )
