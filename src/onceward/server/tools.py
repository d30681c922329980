"""What a model may do over MCP: the agent's own toolbox, and three endpoints for lessons and commits.

Nothing here approves, resolves, accepts or forgets.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from onceward.agent.bounding import bounded
from onceward.agent.memory_tools import MEMORY_TOOLS, runs_sql
from onceward.agent.tools import Toolbox, ToolResult, without_placeholders
from onceward.core.errors import Error
from onceward.core.results import to_plain
from onceward.core.values import check_keys
from onceward.models.chat import Tool
from onceward.server.access import Right
from onceward.server.endpoint import Call, Effect
from onceward.server.endpoints import ENDPOINTS
from onceward.store import shared_of

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Offer:
    """A tool and the right that it needs. `run` takes a token budget, and keeps its result within it."""

    tool: Tool
    right: Right
    effect: Effect
    run: Callable[[Call, Arguments, int], ToolResult]
    gives: Mapping[str, str]  # what the main keys of its result mean

    def effect_of(self, arguments: Arguments) -> Effect:
        return Effect.SQL if runs_sql(self.tool.name, arguments) else self.effect

    @property
    def result_schema(self) -> dict[str, Any]:
        keys = {**self.gives, "notes": "what was cut, degraded or unknown"}
        return {"type": "object", "properties": {key: {"description": text} for key, text in keys.items()}}


def failed(error: Error) -> ToolResult:
    return ToolResult({"error": error.code, "message": str(error)[:600]}, error.code)


def _use_toolbox(name: str, call: Call, arguments: Arguments, tokens: int) -> ToolResult:
    if name == "remember" and "fact" in without_placeholders(arguments):
        call.access.require("propose", to="propose a fact")
    return Toolbox(call.memory, tools=[name], by=call.by, tokens=tokens).call(name, arguments)


def _from_toolbox(name: str, right: Right = "read", /, **gives: str) -> Offer:
    effect = Effect.READ if right == "read" else Effect.WRITE
    return Offer(MEMORY_TOOLS[name][0], right, effect, partial(_use_toolbox, name), gives)


def _from_endpoint(
    name: str, endpoint_name: str, description: str, required: str, optional: str, **gives: str
) -> Offer:
    """A tool that takes only these of the endpoint's arguments."""
    endpoint, keys = ENDPOINTS[endpoint_name], [*required.split(), *optional.split()]
    properties = {key: endpoint.schema["properties"][key] for key in keys}
    parameters = endpoint.schema | {"properties": properties, "required": required.split()}

    def run(call: Call, arguments: Arguments, tokens: int) -> ToolResult:
        check_keys(arguments, keys, name)
        # The rest of the budget is for the notes, and for the escapes that JSON adds to the text.
        budget = {"tokens": tokens * 2 // 3} if "tokens" in endpoint.parameters else {}
        given = without_placeholders(arguments, required.split()) | budget
        result = endpoint.function(call, **endpoint.checked(given, required.split()))
        return ToolResult(bounded(to_plain(result), tokens, shared_of(call.store).count_tokens))

    return Offer(Tool(name, description, parameters), endpoint.right, endpoint.effect, run, gives)


_EXACT = {"exact": "whether `value` is certain; if not, read the notes", "value": "the answer"}
OFFERS = {
    offer.tool.name: offer
    for offer in (
        _from_toolbox("remember", "append", id="the event's id", seq="its position in the memory"),
        _from_toolbox("ask", **_EXACT, text="evidence, with [ids] to cite", sources="the ids shown"),
        _from_toolbox("recall", hits="the events, best first", searched="how many passed the filter"),
        _from_toolbox("count", **_EXACT, rule="what was counted"),
        _from_toolbox("query", **_EXACT, rule="how the query was read"),
        _from_toolbox("sql", **_EXACT, columns="the names of the cells in a row", rule="what was run"),
        _from_toolbox("schema", text="the tables, with their columns and values"),
        _from_toolbox(
            "get_state",
            fact="with subject and field: the fact",
            facts="else: all that match",
            pending="mere proposals",
        ),
        _from_toolbox("propose", "propose", proposal="what now waits for an authority"),
        _from_endpoint(
            *("get_lessons", "select_lessons"),
            "Read the lessons that earlier tasks have taught. Call it before you start on a task.",
            *("task", ""),
            text="the lessons, best first",
            ids="their ids",
        ),
        _from_endpoint(
            *("propose_lessons", "propose_lessons"),
            "Propose what a task has taught, for later tasks. It is not used until a person approves it.",
            *("changes", "task sources"),
            rulings="what became of each change",
        ),
        _from_endpoint(
            *("commit", "commit"),
            "Make a value the fact. Do so only on the person's clear word; otherwise propose it. `expect` is "
            "the version that get_state showed; if the fact has changed since, read it again.",
            *("subject field value expect", "reason evidence valid_until"),
            version="the new version",
        ),
    )
}
