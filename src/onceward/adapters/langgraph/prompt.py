"""The memory's context as the first message of a model's prompt."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import ensure_config

from onceward.adapters.langgraph.dialogue import is_summary, request_for
from onceward.adapters.recorder import Recorder
from onceward.adapters.tool_service import ToolService, chooser, with_context
from onceward.core.errors import InvalidInput
from onceward.internal import ledger_of
from onceward.memory import Also, Memory


def memory_prompt(
    memory: Memory | Callable[[str], Memory], instructions: str = "", *, tokens: int = 2000, also: Also = ()
) -> Callable[[Any], list[BaseMessage]]:
    """Makes a function from a graph's state to the messages for its model.

    They start with `instructions`, the owner's profile and what bears on the last human message. `memory`,
    `tokens` and `also` are as for `memory_tools`. In an async node, call it on a thread.

    Examples:
        >>> prompt = memory_prompt(memory, "You help customers.")  # in a node: model.invoke(prompt(state))
    """
    chooser(memory, Memory)  # a mistake shows now, not in the first run
    service = ToolService(memory, (), (), "agent", tokens, also)

    def prompt(state: Any) -> list[BaseMessage]:
        text = with_context(instructions, GraphRun.current(memory).context(service, state))
        return [SystemMessage(text), *messages_in(state)] if text else messages_in(state)

    return prompt


class GraphRun(NamedTuple):
    """The memory, the thread and any `request_id` that the running graph's configuration names."""

    memory: Memory
    thread: str
    request_id: str | None

    @classmethod
    def current(cls, memory: Memory | Callable[[str], Memory]) -> Self:
        given = ensure_config().get("configurable", {})
        if callable(memory) and "thread_id" not in given:
            raise InvalidInput("the memory is chosen by thread_id, and the run has none")
        thread = str(given.get("thread_id", "main"))
        return cls(chooser(memory, Memory)(thread), thread, given.get("request_id"))

    def request(self, state: Any) -> str | None:
        noted = state.get("onceward_request") if isinstance(state, Mapping) else None  # by the middleware
        return self.request_id or noted or self._stored_id(last_asked(messages_in(state)))

    def context(self, service: ToolService, state: Any) -> str:
        asked = last_asked(messages_in(state))
        replaced = self._stored_id(asked) if is_summary(asked) else None
        message = (replaced and self.memory.get(replaced)) or asked
        return service.context(self.memory, str(message.text) if message else "", self.request(state))

    def _stored_id(self, asked: HumanMessage | None) -> str | None:
        ledger = ledger_of(self.memory)
        with ledger.read() as tx:
            return request_for(Recorder(ledger, tx, self.thread), asked)


def messages_in(state: Any) -> list[Any]:
    messages = state.get("messages", ()) if isinstance(state, Mapping) else getattr(state, "messages", state)
    return messages if isinstance(messages, list) else []


def last_asked(messages: list[Any]) -> HumanMessage | None:
    return next((each for each in reversed(messages) if isinstance(each, HumanMessage)), None)
