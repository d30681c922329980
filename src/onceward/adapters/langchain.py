"""Onceward as middleware of LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, NotRequired

from onceward.actions import Action
from onceward.adapters.recorder import Recorder
from onceward.adapters.tool_service import ToolService, with_context
from onceward.agent.tools import DEFAULT_TOOLS
from onceward.aio.threads import on_thread
from onceward.core.errors import needs_extra
from onceward.internal import ledger_of
from onceward.memory import Also, Memory

with needs_extra("langchain", "The LangChain adapter"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
    from langgraph.channels import UntrackedValue

from onceward.adapters.langgraph.dialogue import is_summary, said_in
from onceward.adapters.langgraph.prompt import GraphRun, last_asked
from onceward.adapters.langgraph.tools import memory_tools

__all__ = ["Onceward"]


class _State(AgentState[Any]):
    onceward_request: NotRequired[Annotated[str | None, PrivateStateAttr]]
    onceward_asked: NotRequired[Annotated[str | None, PrivateStateAttr]]
    # No checkpoint holds this, since forgetting could not reach it there.
    onceward_context: NotRequired[Annotated[str, UntrackedValue, PrivateStateAttr]]


class Onceward(AgentMiddleware[_State, Any]):
    """Middleware that gives LangChain's `create_agent` a memory, its tools and your actions.

    It stores each run's last human message and final reply, after other middleware has redacted them. The
    request and `on_approval` are as for LangGraph's `memory_tools`, and `actions`, `tools`, `by`, `tokens`
    and `also` as for `onceward.adapters.Tools`.

    Args:
        memory: A memory, or a function from a thread's id to its memory.
        context: Whether to add what `ask` packs for the message after your system prompt.
        store_messages: With False, nothing of the chat is stored.

    Examples:
        >>> middleware = [Onceward(memory, actions=[refund])]
    """

    state_schema = _State

    def __init__(
        self,
        memory: Memory | Callable[[str], Memory],
        *,
        actions: Iterable[Action] = (),
        tools: Sequence[str] = DEFAULT_TOOLS,
        by: str = "agent",
        tokens: int = 2000,
        also: Also = (),
        context: bool = True,
        store_messages: bool = True,
        on_approval: Literal["interrupt", "tell"] = "interrupt",
    ) -> None:
        self.tools = memory_tools(
            memory, actions=actions, tools=tools, by=by, tokens=tokens, also=also, on_approval=on_approval
        )
        self._memory = memory
        self._service = ToolService(memory, (), (), by, tokens, also)
        self._gives_context = context
        self._stores = store_messages

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        """Notes the request now, since a summary may replace the person's message before an action runs."""
        asked = last_asked(state["messages"])
        if asked is None or is_summary(asked):
            return {}
        request = GraphRun.current(self._memory).request({"messages": [asked]})
        return {"onceward_request": request, "onceward_asked": asked.id}

    def before_model(self, state: _State, runtime: Any) -> dict[str, Any] | None:
        """Reads the context once a run, so that the prompt's start stays the same from step to step."""
        if not self._gives_context or "onceward_context" in state:
            return None
        return {"onceward_context": GraphRun.current(self._memory).context(self._service, state)}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return handler(self._prepared(request))

    def after_agent(self, state: _State, runtime: Any) -> None:
        last = state["messages"][-1:]
        self._store(state, [each for each in last if isinstance(each, AIMessage) and not each.tool_calls])

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return await on_thread(None, lambda: self.before_agent(state, runtime))

    async def abefore_model(self, state: _State, runtime: Any) -> dict[str, Any] | None:
        return await on_thread(None, lambda: self.before_model(state, runtime))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await handler(await on_thread(None, lambda: self._prepared(request)))

    async def aafter_agent(self, state: _State, runtime: Any) -> None:
        await on_thread(None, lambda: self.after_agent(state, runtime))

    def _prepared(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        # Stored only now, so that other middleware has had its chance to redact it.
        self._store(request.state, [])
        context = with_context("", str(request.state.get("onceward_context", "")))
        if not context:
            return request
        system = request.system_message or SystemMessage("")
        if isinstance(own := system.content, list):
            content: Any = [*own, {"type": "text", "text": context}]
        else:
            content = f"{own}\n\n{context}" if own else context
        return request.override(system_message=system.model_copy(update={"content": content}))

    def _store(self, state: Any, replies: Sequence[BaseMessage]) -> None:
        """Stores the person's message, if it is still in the state, and these replies to it."""
        if not self._stores:
            return
        run = GraphRun.current(self._memory)
        asked = [each for each in state["messages"] if each.id == state.get("onceward_asked")]
        ledger = ledger_of(run.memory)
        with ledger.write() as tx:
            recorder = Recorder(ledger, tx, run.thread)
            for message in asked:
                recorder.record(said_in(message), None)
            request = recorder.identify(said_in(asked[0])) if asked else recorder.latest_request
            for reply in replies:
                recorder.record(said_in(reply), request)
