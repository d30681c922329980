"""Onceward as a capability of a Pydantic AI agent."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from pydantic_core import to_json

from onceward.actions import Action
from onceward.adapters.recorder import Recorder, Requests, Said
from onceward.adapters.tool_service import ToolService, chooser, with_context
from onceward.agent.tools import DEFAULT_TOOLS
from onceward.aio.threads import on_thread
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.values import digest
from onceward.internal import ledger_of
from onceward.ledger.blobs import LATEST
from onceward.ledger.records import Records
from onceward.ledger.transaction import Transaction
from onceward.memory import Also, Memory
from onceward.models import chat

with needs_extra("pydantic-ai", "The Pydantic AI adapter"):
    from pydantic_ai import AgentRunResult, ApprovalRequired, DeferredToolRequests, RunContext, Tool
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import TextContent, ToolReturnPart, UserContent, UserPromptPart
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.toolsets import FunctionToolset

__all__ = ["Onceward"]


@dataclass
class _Run:
    memory: Memory
    thread: str
    message: str | None
    may_be_first: bool
    request: str | None
    context: str | None = None

    def requests(self, tx: Transaction) -> Requests:
        opening = self.message if self.may_be_first else None
        return Requests(ledger_of(self.memory), tx, self.thread, opening=opening)

    def name_of(self, call_id: str | None) -> str:
        """The name of the record that says which operation a deferred call waits for."""
        return digest([self.request, call_id])[:32]


class Onceward(AbstractCapability[Any]):
    """A capability that gives a Pydantic AI agent a memory, its tools and your actions.

    It stores each run's prompt and output. The request is the run's `metadata["request_id"]`, or else the
    stored prompt's id. `actions`, `tools`, `by`, `tokens` and `also` are as for `onceward.adapters.Tools`.

    Args:
        memory: A memory, or a function from the run's context to its memory.
        context: Whether to add what `ask` packs for the prompt to the instructions.
        store_messages: With False, nothing of the chat is stored, and actions need a `request_id`.

    Examples:
        >>> capabilities = [Onceward(lambda ctx: store.memory(ctx.deps.user), actions=[refund])]
    """

    def __init__(
        self,
        memory: Memory | Callable[[RunContext[Any]], Memory],
        *,
        actions: Iterable[Action] = (),
        tools: Sequence[str] = DEFAULT_TOOLS,
        by: str = "agent",
        tokens: int = 2000,
        also: Also = (),
        context: bool = True,
        store_messages: bool = True,
    ) -> None:
        self._memory_for = chooser(memory, Memory)
        self._service = ToolService(memory, actions, tools, by, tokens, also)
        self._gives_context = context
        self._stores = store_messages
        self._run: _Run

    @classmethod
    def get_serialization_name(cls) -> None:
        """Returns None, since an open memory cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy(self)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        parts = (part for message in ctx.messages for part in message.parts)
        prompts = [part.content for part in parts if isinstance(part, UserPromptPart)]
        # A run without a prompt goes on with the last one, as after an approval.
        prompts += [] if ctx.prompt is None else [ctx.prompt]
        self._run = _Run(
            self._memory_for(ctx),
            ctx.conversation_id or "main",
            _words(prompts[-1]) if prompts else None,
            len(prompts) == 1,
            (ctx.metadata or {}).get("request_id"),
        )
        last = (part for message in ctx.messages[-1:] for part in message.parts)
        goes_on = ctx.prompt is None and not any(isinstance(part, UserPromptPart) for part in last)
        if self._stores:
            await on_thread(None, lambda: self._begin(goes_on))
        elif self._service.actions and not self._run.request:
            raise InvalidInput(
                'with store_messages=False, actions need the run\'s metadata={"request_id": ...}'
            )

    def _begin(self, goes_on: bool) -> None:
        run, ledger = self._run, ledger_of(self._run.memory)
        with ledger.write() as tx:
            # The history's last prompt may be a summary by now, so the thread's own record comes first.
            asked = (run.request or Recorder(ledger, tx, run.thread).latest_request) if goes_on else None
            if event := tx.entries_by_id([asked]).get(asked) if asked else None:
                run.request, run.message, run.may_be_first = event.id, event.text, True
            elif run.message is not None:
                run.request = run.requests(tx).begin(Said("user", run.message, run.request)).id

    def get_instructions(self) -> Callable[[], str] | None:
        return self._context if self._gives_context else None

    def _context(self) -> str:
        """Read when the model first needs it. A call that waited for approval keeps its older basis."""
        run = self._run
        if run.context is None and run.message is not None:
            run.context = self._service.context(run.memory, run.message, run.request)
        return with_context("", run.context or "")

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(tool) for tool in self._service.tools])

    def _tool(self, tool: chat.Tool) -> Tool[Any]:
        async def call(ctx: RunContext[Any], /, **arguments: Any) -> str:
            return await on_thread(None, lambda: self._call(ctx, tool.name, arguments))

        return Tool.from_schema(call, tool.name, tool.description, dict(tool.parameters), takes_ctx=True)

    def _call(self, ctx: RunContext[Any], name: str, arguments: dict[str, Any]) -> str:
        memory, request = self._run.memory, self._run.request
        result = self._service.call(memory, name, arguments, request)
        if result.outcome is None or result.outcome.status != "awaiting-approval":
            return result.text
        if not ctx.tool_call_approved:
            with ledger_of(memory).write() as tx:
                record = self._run.name_of(ctx.tool_call_id)
                Records(tx, LATEST).put(record, result.outcome.key, [request] if request else [])
            raise ApprovalRequired({"key": result.outcome.key})
        memory.actions.approve(result.outcome.key, by=(ctx.tool_call_metadata or {}).get("by", "application"))
        return self._service.call(memory, name, arguments, request).text

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """A call that was denied is never run, so this is the only place to learn of it."""
        parts = (part for message in ctx.messages[-1:] for part in message.parts)
        for part in parts:
            if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                await on_thread(None, partial(self._deny, part))
        return request_context

    def _deny(self, denial: ToolReturnPart) -> None:
        memory = self._run.memory
        with ledger_of(memory).read() as tx:
            key = Records(tx, LATEST).get(self._run.name_of(denial.tool_call_id))
        if key and memory.actions.get(key).status == "awaiting-approval":
            memory.actions.deny(key, by="application", reason=str(denial.content))

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        if self._stores and not isinstance(result.output, DeferredToolRequests):
            await on_thread(None, lambda: self._finish(result.output))
        return result

    def _finish(self, output: object) -> None:
        run = self._run
        text = output if isinstance(output, str) else to_json(output, bytes_mode="hex", fallback=str).decode()
        name = run.request and f"{run.request}-r{digest(text)[:8]}"
        with ledger_of(run.memory).write() as tx:
            run.requests(tx).add(Said("assistant", text, name), run.request)


def _words(prompt: str | Sequence[UserContent]) -> str:
    parts = [prompt] if isinstance(prompt, str) else prompt
    texts = (part.content if isinstance(part, TextContent) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
