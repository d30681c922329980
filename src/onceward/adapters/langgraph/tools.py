"""The toolbox as LangChain tools, and a LangChain tool as an action."""

import inspect
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError, WithJsonSchema

from onceward.actions import Action, Operation, Outcome, Refused, Undecided, action
from onceward.actions.errors import Suspended
from onceward.actions.executor import call as call_to_end
from onceward.adapters.langgraph.prompt import GraphRun
from onceward.adapters.tool_service import ToolService, chooser
from onceward.agent.tools import DEFAULT_TOOLS
from onceward.aio.threads import on_thread
from onceward.core.errors import InvalidInput, NotFound
from onceward.memory import Also, Memory
from onceward.models.chat import Tool

_NO_RUNTIME: Any = None
_HOW_TO_ANSWER = 'resume with {"key": this key, "approved": true or false, "by": who decided}'


def memory_tools(
    memory: Memory | Callable[[str], Memory],
    *,
    actions: Iterable[Action] = (),
    tools: Sequence[str] = DEFAULT_TOOLS,
    by: str = "agent",
    tokens: int = 2000,
    also: Also = (),
    on_approval: Literal["interrupt", "tell"] = "interrupt",
) -> list[BaseTool]:
    """Makes the memory's tools and the actions into tools for a `ToolNode`.

    The request is `request_id` in `configurable`, or else the id of the state's last human message.
    `actions`, `tools`, `by`, `tokens` and `also` are as for `onceward.adapters.Tools`.

    Args:
        memory: A memory, or a function from a thread's id to its memory.
        on_approval: With "interrupt", an operation that awaits approval interrupts the graph. With "tell",
            the model is told that it waits, the graph goes on, and a worker sends it once it is approved.

    Examples:
        >>> [tool.name for tool in memory_tools(memory, actions=[refund], tools=["ask"])]
        ['ask', 'refund']
    """
    if on_approval not in ("interrupt", "tell"):
        raise InvalidInput(f"on_approval must be 'interrupt' or 'tell', not {on_approval!r}")
    chooser(memory, Memory)  # a mistake shows now, not in the first run
    service = ToolService(memory, actions, tools, by, tokens, also)
    asking = threading.Lock()

    def wrapped(tool: Tool) -> BaseTool:
        def call(*, onceward_runtime: ToolRuntime = _NO_RUNTIME, **arguments: Any) -> str:
            run = GraphRun.current(memory)
            chosen, request = run.memory, run.request(onceward_runtime.state if onceward_runtime else [])
            if request is None and tool.name in service.actions:
                raise InvalidInput(
                    f"the action {tool.name!r} needs a request: a human message with an id in the state's "
                    '"messages", or a "request_id" in "configurable"'
                )
            while True:
                result = service.call(chosen, tool.name, arguments, request)
                if (
                    on_approval == "tell"
                    or not result.outcome
                    or result.outcome.status != "awaiting-approval"
                ):
                    return result.text
                with asking:
                    _await_decision(chosen, result.outcome)

        async def acall(*, onceward_runtime: ToolRuntime = _NO_RUNTIME, **arguments: Any) -> str:
            return await on_thread(None, lambda: call(onceward_runtime=onceward_runtime, **arguments))

        made = StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=dict(tool.parameters),
            func=call,
            coroutine=acall,
        )
        made.name = _ToolName(tool.name, memory)
        return made

    return [wrapped(tool) for tool in service.tools]


class _ToolName(str):
    """Warns when a tool of another memory takes its place.

    A `ToolNode` keeps its tools in a dict and drops the earlier of two without a word, which would send one
    memory's calls to another. The dict's comparison of their names is the only moment that shows it.
    """

    memory: object

    def __new__(cls, name: str, memory: object = None) -> Self:
        made = super().__new__(cls, name)
        made.memory = memory
        return made

    def __eq__(self, other: object) -> bool:
        is_equal = str.__eq__(self, other) is True
        if is_equal and isinstance(other, _ToolName) and other.memory is not self.memory:
            warnings.warn(
                f"two memories each have a tool named {self!r}, and one node can call only the last; "
                "make one set of tools, with also=[...] for a shared memory",
                RuntimeWarning,
                stacklevel=2,
            )
        return is_equal

    __hash__ = str.__hash__

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def _await_decision(memory: Memory, waiting: Outcome) -> None:
    """Returns if there is news, and else interrupts the graph.

    The calls of one step share its answers, which LangGraph hands out by their order. So whichever call is
    handed an answer records it, for the operation that it names.
    """
    question = {"key": waiting.key, "action": waiting.action, "arguments": dict(waiting.arguments)}
    try:
        answer = interrupt(question | {"help": _HOW_TO_ANSWER})
    except GraphInterrupt:
        if _awaiting(memory, waiting.key):
            raise
        return
    match answer:
        case {"key": str(key), "approved": bool(approved), "by": str(by)} if named := _awaiting(memory, key):
            # A node that is run again is handed its earlier answers too, and an approval may have expired.
            if named.cause != "approval-expired" or not approved:
                decide = memory.actions.approve if approved else memory.actions.deny
                decide(key, by=by, reason=answer.get("reason") or "")


def _awaiting(memory: Memory, key: str) -> Outcome | None:
    try:
        found = memory.actions.get(key)
    except NotFound:
        return None
    return found if found.status == "awaiting-approval" else None


def _messages_in(result: Any) -> Iterator[ToolMessage]:
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command):
        update = result.update
        yield from _messages_in(list(update.values()) if isinstance(update, Mapping) else update)
    elif isinstance(result, list | tuple):
        for item in result:
            yield from _messages_in(item)


def as_action(tool: BaseTool, **options: Any) -> Action:
    """Makes an action of a LangChain tool. What the tool returns is the receipt.

    A tool that takes a `RunnableConfig` finds its key in `config["configurable"]["operation"].key`. One that
    returns an error `ToolMessage` is unknown, as if it had raised. One that calls `interrupt()` pauses the
    graph and is closed as not sent, so it must have no effect before that, and should not also need approval.

    Args:
        tool: The tool.
        **options: Those of `onceward.action`.

    Raises:
        InvalidInput: The tool has injected arguments, which a worker in another process could not supply.

    Examples:
        >>> from langchain_core.tools import StructuredTool
        >>> ping = StructuredTool.from_function(lambda: "pong", name="ping", description="Pings.")
        >>> as_action(ping, once_per="ever").name
        'ping'
    """
    if not isinstance(tool, BaseTool):
        raise InvalidInput(f"as_action takes a LangChain tool; declare {tool!r} with @onceward.action")
    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    properties, model = schema.get("properties", {}), tool.args_schema
    checks = model if isinstance(model, type) and issubclass(model, BaseModel) else None
    if injected := sorted(set(checks.model_fields) - set(properties)) if checks else []:
        raise InvalidInput(
            f"{tool.name!r} has the injected argument {injected[0]!r}; "
            "an action may be sent again by another process, so it takes only JSON"
        )
    unset = {name for name, spec in properties.items() if "default" not in spec} - {
        *schema.get("required", ())
    }
    # An error that the tool turned into words would pass for a receipt.
    strict = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})
    only_async = isinstance(tool, StructuredTool) and tool.func is None

    def send(operation: Operation, /, **arguments: Any) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None or name not in unset}
        try:
            if checks:
                checks.model_validate(given)
        except ValidationError as error:
            raise Refused(str(error), cause="invalid-arguments") from error
        config: RunnableConfig = {"configurable": {**ensure_config()["configurable"], "operation": operation}}
        try:
            result = call_to_end(partial(strict.ainvoke if only_async else strict.invoke, given, config))
        except GraphInterrupt as pause:
            # LangGraph resumes a tool from its start, so a tool must have no effect before it pauses.
            raise Suspended("the tool paused the graph", cause="paused") from pause
        if failed := next((each for each in _messages_in(result) if each.status == "error"), None):
            raise Undecided(failed.content, cause="error")
        return result

    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=spec.get("default", None if name in unset else inspect.Parameter.empty),
            annotation=Annotated[Any, WithJsonSchema(spec)],
        )
        for name, spec in properties.items()
    ]
    first = inspect.Parameter("_operation", inspect.Parameter.POSITIONAL_ONLY)
    send.__signature__ = inspect.Signature([first, *parameters])  # type: ignore[attr-defined]
    declared: Action = action(**{"name": tool.name, "description": tool.description, **options})(send)
    return declared
