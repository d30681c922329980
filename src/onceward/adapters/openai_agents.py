"""A session, instructions and tools for the OpenAI Agents SDK."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from onceward.actions import Action
from onceward.adapters.session_items import HeldItems, StoredItems
from onceward.adapters.tool_service import ToolService, checked, chooser, with_context
from onceward.agent.tools import DEFAULT_TOOLS
from onceward.aio.threads import on_thread
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.values import check_name
from onceward.memory import Also, Memory
from onceward.models.chat import Tool

with needs_extra("openai-agents", "The OpenAI Agents SDK adapter"):
    import agents
    from agents import FunctionTool, SessionSettings, TResponseInputItem
    from agents.tool_context import ToolContext

__all__ = ["Session", "memory_instructions", "memory_tools"]


class Session:
    """A session of the OpenAI Agents SDK, whose messages are events. Make one for each run.

    The methods are those of the SDK's `Session`, and `replace_items`.

    Args:
        memory: Where it is stored.
        session_id: The events' thread.
        request_id: The id of the person's message in the coming run.
        session_settings: The SDK's.
        store_messages: With False, the items last only as long as this object, and actions need a
            `request_id`.

    Examples:
        >>> session = Session(memory, "chat-1", request_id="m-1")
    """

    def __init__(
        self,
        memory: Memory,
        session_id: str,
        *,
        request_id: str | None = None,
        session_settings: SessionSettings | None = None,
        store_messages: bool = True,
    ) -> None:
        self.session_id = check_name(session_id, "session_id")
        self.session_settings = session_settings
        self._memory = checked(memory, Memory)
        given = None if request_id is None else check_name(request_id, "request_id")
        self._items = StoredItems(memory, session_id, given) if store_messages else HeldItems(given)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return await on_thread(None, lambda: self._items.get(None if limit is None or limit < 0 else limit))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if items:
            await on_thread(None, lambda: self._items.add(items))

    async def pop_item(self) -> TResponseInputItem | None:
        """Takes the last item out of the session. Its event stays in the memory."""
        item: TResponseInputItem | None = await on_thread(None, self._items.pop)
        return item

    async def clear_session(self) -> None:
        """Empties the session. Its events stay until `memory.forget(thread=session_id)`."""
        await on_thread(None, self._items.clear)

    async def replace_items(self, items: list[TResponseInputItem]) -> None:
        """Replaces the history with summarised, trimmed or edited `items`, none of which is new."""
        await on_thread(None, lambda: self._items.replace(items))

    def _context(self, service: ToolService) -> str:
        return service.context(self._memory, self._items.message(), self._items.request())

    def _call(self, service: ToolService, name: str, arguments: str) -> str:
        request = self._items.request()
        if request is None and name in service.actions:
            raise InvalidInput(
                f"the action {name!r} needs the person's message, and session {self.session_id!r} has none; "
                "give it a request_id, or let it store messages and pass it to the runner as session="
            )
        return service.call(self._memory, name, arguments, request).text


def memory_tools(
    session: Session | Callable[[Any], Session],
    *,
    actions: Iterable[Action] = (),
    tools: Sequence[str] = DEFAULT_TOOLS,
    by: str = "agent",
    tokens: int = 2000,
    also: Also = (),
) -> list[agents.Tool]:
    """Makes the memory's tools and the actions into tools for an agent.

    `session` is a `Session`, or a function from the run's context to its session. `actions`, `tools`, `by`,
    `tokens` and `also` are as for `onceward.adapters.Tools`.

    Examples:
        >>> [tool.name for tool in memory_tools(Session(memory, "chat-1"), actions=[refund], tools=["ask"])]
        ['ask', 'refund']
    """
    session_for = chooser(session, Session)
    service = ToolService(
        session._memory if isinstance(session, Session) else None, actions, tools, by, tokens, also
    )

    def made(tool: Tool) -> FunctionTool:
        async def call(run: ToolContext[Any], arguments: str) -> str:
            return await on_thread(
                None, lambda: session_for(run.context)._call(service, tool.name, arguments)
            )

        return FunctionTool(
            tool.name, tool.description, dict(tool.parameters), call, strict_json_schema=False
        )

    return [made(tool) for tool in service.tools]


def memory_instructions(
    session: Session | Callable[[Any], Session],
    instructions: str = "",
    *,
    tokens: int = 2000,
    also: Also = (),
) -> Callable[[agents.RunContextWrapper[Any], agents.Agent[Any]], Awaitable[str]]:
    """Makes an agent's instructions: your `instructions`, the profile and what bears on the message.

    `session`, `tokens` and `also` are as for `memory_tools`.

    Examples:
        >>> instructions = memory_instructions(Session(memory, "chat-1"), "You help customers.")
    """
    session_for, service = chooser(session, Session), ToolService(None, (), (), "agent", tokens, also)

    async def made(run: agents.RunContextWrapper[Any], agent: agents.Agent[Any]) -> str:
        return with_context(
            instructions, await on_thread(None, lambda: session_for(run.context)._context(service))
        )

    return made
