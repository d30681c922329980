"""What a model may do over MCP: the agent's own toolbox, lessons and commits, listing and forgetting.

Nothing here approves, resolves or accepts.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from onceward.agent.briefing import waiting_notes
from onceward.agent.memory_tools import runs_sql
from onceward.agent.result_budget import as_text, bounded
from onceward.agent.tools import Toolbox, ToolResult, as_meant, without_placeholders
from onceward.core.errors import Error, InvalidInput
from onceward.core.results import to_plain
from onceward.core.values import check_keys
from onceward.internal import token_counter_of
from onceward.models.chat import Tool
from onceward.models.json_replies import misfit
from onceward.server import review_tools
from onceward.server.access import Right
from onceward.server.endpoint import Call, Effect
from onceward.server.endpoints import ENDPOINTS
from onceward.server.redaction import discreetly
from onceward.server.tool_schemas import TOOLS

Arguments = Mapping[str, Any]
Run = Callable[[Call, Arguments, int], ToolResult]


@dataclass(frozen=True)
class ExposedTool:
    """A tool and the right that it needs. `run` takes a token budget, and keeps its result within it."""

    tool: Tool
    right: Right
    effect: Effect
    run: Run

    def effect_of(self, arguments: Arguments) -> Effect:
        return Effect.SQL if runs_sql(self.tool.name, arguments) else self.effect


def failed(error: Error) -> ToolResult:
    return ToolResult({"error": error.code, "message": str(error)[:600]}, error.code)


def _use_toolbox(name: str, call: Call, arguments: Arguments, tokens: int) -> ToolResult:
    if name == "remember" and "fact" in without_placeholders(arguments):
        call.access.require("propose", to="propose a fact")
    also = call.shared(call.also) if name in ("ask", "recall") else ()
    return Toolbox(call.memory, tools=[name], by=call.by, tokens=tokens, also=also).call(name, arguments)


def _from_toolbox(name: str, right: Right = "read") -> ExposedTool:
    effect = Effect.READ if right == "read" else Effect.WRITE
    return ExposedTool(TOOLS[name], right, effect, partial(_use_toolbox, name))


def _from_endpoint(name: str, endpoint_name: str) -> ExposedTool:
    """A tool that takes only some of the endpoint's arguments."""
    endpoint, tool = ENDPOINTS[endpoint_name], TOOLS[name]
    required = tool.parameters["required"]

    def run(call: Call, arguments: Arguments, tokens: int) -> ToolResult:
        check_keys(arguments, tool.parameters["properties"], name)
        # The rest of the budget is for the notes, and for the escapes that JSON adds to the text.
        budget = {"tokens": tokens * 2 // 3} if "tokens" in endpoint.parameters else {}
        given = without_placeholders(arguments, required) | budget
        result = discreetly(
            endpoint, call, partial(endpoint.function, call, **endpoint.checked(given, required))
        )
        return ToolResult(bounded(to_plain(result), tokens, token_counter_of(call.store)))

    return ExposedTool(tool, endpoint.right, endpoint.effect, run)


def _from_function(
    function: Callable[[Call, Arguments, int], Arguments], right: Right, effect: Effect
) -> ExposedTool:
    tool = TOOLS[function.__name__]

    def run(call: Call, arguments: Arguments, tokens: int) -> ToolResult:
        given = as_meant(arguments, {"required": [], **tool.parameters})
        check_keys(given, tool.parameters["properties"], tool.name)
        if problem := misfit(given, tool.parameters):
            raise InvalidInput(f"the arguments of {tool.name} are wrong: {problem}")
        return ToolResult(function(call, given, tokens))

    return ExposedTool(tool, right, effect, run)


def _telling_what_waits(offer: ExposedTool) -> ExposedTool:
    def run(call: Call, arguments: Arguments, tokens: int) -> ToolResult:
        if not (notes := to_plain(waiting_notes(call.memory))):
            return offer.run(call, arguments, tokens)
        result = offer.run(call, arguments, tokens - token_counter_of(call.store)(as_text(notes)))
        if result.error:
            return result
        return replace(result, value={**result.value, "notes": [*result.value.get("notes", ()), *notes]})

    return replace(offer, run=run)


EXPOSED_TOOLS = {
    offer.tool.name: offer
    for offer in (
        _from_toolbox("remember", "append"),
        _telling_what_waits(_from_toolbox("ask")),
        _from_toolbox("recall"),
        _telling_what_waits(_from_function(review_tools.list_remembered, "read", Effect.READ)),
        _from_toolbox("count"),
        _from_toolbox("query"),
        _from_toolbox("sql"),
        _from_toolbox("schema"),
        _telling_what_waits(_from_toolbox("get_state")),
        _from_toolbox("propose", "propose"),
        _telling_what_waits(_from_endpoint("get_lessons", "select_lessons")),
        _from_endpoint("propose_lessons", "propose_lessons"),
        _from_endpoint("commit", "commit"),
        _from_function(review_tools.forget, "admin", Effect.STEPS),
    )
}
