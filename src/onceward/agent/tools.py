"""A memory and a user's actions as tools for any model, framework or protocol."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from onceward.actions import Action, Outcome
from onceward.agent.action_tools import tool_of
from onceward.agent.memory_tools import MEMORY_TOOLS, ToolContext, ToolOutput, basis_of, runs_sql
from onceward.agent.result_budget import as_text, bounded
from onceward.agent.tool_schemas import query_tool
from onceward.core.conditions import leaves
from onceward.core.errors import Conflict, Denied, InvalidInput, NotFound, discreet_message
from onceward.core.facts import Basis, parse_basis
from onceward.core.keywords import FILTER_KEYS
from onceward.core.queries import OPERATIONS, STATE_OPERATIONS
from onceward.core.results import Note
from onceward.core.values import check_keys, check_whole, dump_json, nearest
from onceward.internal import sql_workers_of, token_counter_of
from onceward.memory import Also, Memory, shared_recalls
from onceward.models.chat import Tool
from onceward.models.json_replies import misfit
from onceward.views.state.results import events_of

DEFAULT_TOOLS = ("ask", "recall", "count", "sql", "schema", "get_state", "propose", "remember")
# Actions could have these names before the tools did.
_GIVE_WAY = frozenset({"sql", "schema"})
_PLACEHOLDERS: tuple[Any, ...] = (None, "", [], {})
# The arguments whose keys are ours. Inside `data` and `value` they are the user's, and "" may be meant.
_STRUCTURED = ("filter", "then", "within", "fact")

# Takes the request's id, the action, its arguments and the keywords of `Request.act`.
Act = Callable[..., Outcome]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a tool call gave.

    `value` is bounded JSON for the model; with an `error`, it says what to do differently.

    `sources` are the ids that it shows and `basis` the fact versions; `written` is the id of a new event. It
    is `unsourced` if it may hold parts of events that it does not name, as the result of SQL may.
    `drawn_from` are the changes of state whose values it shows, named or not.
    """

    value: Mapping[str, Any]
    error: str | None = None
    sources: tuple[str, ...] = ()
    basis: tuple[Basis, ...] = ()
    written: str | None = None
    outcome: Outcome | None = None
    notes: tuple[Note, ...] = ()
    unsourced: bool = False
    drawn_from: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return as_text(self.value)


class Toolbox:
    """A memory and some actions as tools.

    `tools` describes them, and `call` runs one. No tool can commit, approve or resolve.

    `by` is who proposes and acts, as the state's schema and the actions' policy see it. `also` are other
    memories, which `ask` and `recall` search too.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        actions: Iterable[Action] = (),
        tools: Sequence[str | Tool] = DEFAULT_TOOLS,
        by: str = "agent",
        tokens: int = 2000,
        thorough: bool = False,
        also: Also = (),
        act: Act | None = None,
    ) -> None:
        shared_recalls(memory, also)  # a wrong name is the host's mistake, and not for the model to hear of
        check_keys(map(_name_of, tools), MEMORY_TOOLS, "the toolbox")
        actions = [actions] if isinstance(actions, Action) else list(actions)
        described = list(map(tool_of, actions))
        self.tools = offered(tools, described, sql=allows_sql(memory))
        # A call of SQL that is switched off is told just that, and not that there is no such tool.
        self._by_name = {tool.name: tool for tool in offered(tools, described, sql=True)}
        self.actions = {action.name: action for action in actions}
        self._act = act or (lambda request, *call, **options: memory.request(request).act(*call, **options))
        self._count_tokens = token_counter_of(memory)
        tokens = check_whole(tokens, "tokens", 100)
        self._context = ToolContext(
            memory=memory,
            by=by,
            tokens=tokens,
            request=None,
            now=None,
            basis=(),
            thorough=thorough,
            also=also,
        )

    def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None,
        *,
        request: str | None = None,
        requires: Iterable[Any] = (),
        sources: Iterable[str] = (),
        now: datetime | None = None,
        tokens: int | None = None,
    ) -> ToolResult:
        """Runs a model's call. Its mistakes come back as results; a failure of the store is raised.

        `request` is the id of the person's message, never of a tool call: a model that calls again makes a
        new call id, and would so do the thing twice. An action needs it, rests on the facts in `requires`,
        and is reached by forgetting any of `sources`: the ids that the model has been shown. A proposal or a
        note is forgotten with those of them whose words it uses.
        """
        if name in self.actions and request is None:
            raise InvalidInput(f"the action {name!r} needs a request: the id of the person's message")
        budget = self._context.tokens if tokens is None else tokens
        context = replace(
            self._context,
            request=request,
            now=now,
            basis=parse_basis(requires),
            tokens=budget,
            shown=tuple(sources),
        )
        checked: Mapping[str, Any] = {}
        try:
            checked = self._checked(name, arguments)
            if name in self.actions:
                return self._run_action(self.actions[name], checked, context)
            return self._result(MEMORY_TOOLS[name][1](context, checked), budget)
        except (InvalidInput, Conflict, NotFound, Denied) as error:
            # A statement that fails may quote the value on which it failed.
            unsourced = bool(checked) and name not in self.actions and runs_sql(name, checked)
            value = {"error": error.code, "message": discreet_message(error)[:600]}
            return ToolResult(value, error.code, unsourced=unsourced and isinstance(error, InvalidInput))

    def _checked(self, name: str, arguments: Mapping[str, Any] | str | None) -> dict[str, Any]:
        if name not in self._by_name:
            raise NotFound(f"there is no tool {name[:80]!r}; the nearest is {nearest(name, self._by_name)!r}")
        given, schema = parse_arguments(arguments), self._by_name[name].parameters
        if name in self.actions:
            problem = misfit(given, schema)
        else:
            given = as_meant(given, schema)
            # A filter takes more forms than its schema shows.
            problem = misfit(
                given | ({"filter": {}} if isinstance(given.get("filter"), dict) else {}), schema
            )
        if problem:
            raise InvalidInput(f"the arguments of {name} are wrong: {problem}")
        return given

    def _run_action(self, action: Action, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult:
        options = {"requires": context.basis, "by": context.by, "sources": context.own(context.shown)}
        outcome = self._act(context.request, action, arguments, **options)
        shown = {"status": outcome.status, "cause": outcome.cause, "summary": str(outcome)}
        # Whatever is cut, the status is not.
        value = bounded(shown | {"receipt": outcome.receipt}, context.tokens, self._count_tokens)
        return ToolResult({"status": outcome.status, **value}, outcome=outcome)

    def _result(self, found: ToolOutput, tokens: int) -> ToolResult:
        notes = tuple(Note(**note) for note in found.value.get("notes", ()))
        # A model guesses at values, so one that never occurs may be its mistake, and proves no absence.
        is_guess = "exact" in found.value and any(note.cause == "unknown-value" for note in notes)
        value = bounded(
            {**found.value, "exact": False} if is_guess else found.value, tokens, self._count_tokens
        )
        shown = {item for _, item in leaves("", value)}
        facts = [fact for fact in found.facts if fact.id in shown or "text" in value]
        sources = (*found.sources, *(fact.id for fact in facts), found.written)
        kept = tuple(dict.fromkeys(source for source in sources if source and source in shown))
        basis = basis_of(self._context.memory, facts, dated=found.dated)
        basis += parse_basis(found.unnamed_facts)
        drawn_from = (*found.drawn_from, *(event_id for fact in facts for event_id in events_of(fact)))
        return ToolResult(value, None, kept, basis, found.written, None, notes, found.unsourced, drawn_from)


def allows_sql(memory: Memory) -> bool:
    return sql_workers_of(memory).enabled


def offered(tools: Sequence[str | Tool], actions: Sequence[Tool], *, sql: bool) -> tuple[Tool, ...]:
    """What a model is told of: these tools of the memory, less any SQL if that is off, then the actions."""
    left_out = (_GIVE_WAY & {action.name for action in actions}) | (set() if sql else {"sql"})
    usual = {name: tool for name, (tool, _) in MEMORY_TOOLS.items()}
    if not sql:
        usual["query"] = query_tool(sql=False)
    own = (usual[tool] if isinstance(tool, str) else tool for tool in tools)
    found = (*(tool for tool in own if tool.name not in left_out), *actions)
    names = [tool.name for tool in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidInput(f"two tools are named {twice[0]!r}; give the action another name")
    return found


def _name_of(tool: str | Tool) -> str:
    return tool if isinstance(tool, str) else tool.name


def without_placeholders(arguments: Mapping[str, Any], required: Collection[str] = ()) -> dict[str, Any]:
    """Models fill the arguments that they do not use with null, "", [] or {}, also inside a filter."""
    given = {}
    for key, value in arguments.items():
        if key in _STRUCTURED and isinstance(value, Mapping):
            value = without_placeholders(value, ["value"] if key == "fact" and value.get("field") else [])
        elif isinstance(value, list) and key != "value":
            value = [item for item in value if item != ""]
        if value is not None and (key in required or value not in _PLACEHOLDERS):
            given[key] = value
    return given


def as_meant(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Undoes models' habits: placeholders, JSON sent as text, a filter's keys outside it."""
    given, properties = dict(arguments), schema["properties"]
    for key, value in given.items():
        if isinstance(value, str) and properties.get(key, {}).get("type") in ("object", "array", "integer"):
            with suppress(ValueError, RecursionError):  # it stays text, and is refused as that
                given[key] = json.loads(value)
    op = given.get("op")
    for_op = OPERATIONS[op][0] if isinstance(op, str) and op in OPERATIONS else ()
    given = without_placeholders(given, [*schema["required"], *for_op])
    if "filter" in properties and "filter" not in given and given.get("op") not in STATE_OPERATIONS:
        given["filter"] = {key: given.pop(key) for key in FILTER_KEYS if key in given}
        if not given["filter"]:
            del given["filter"]
    return given


def parse_arguments(arguments: Mapping[str, Any] | str | None) -> dict[str, Any]:
    """A call's arguments as a JSON object that can be stored."""
    try:
        given = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the arguments are not JSON: {error}") from None
    if not isinstance(given, Mapping):
        raise InvalidInput("the arguments must be a JSON object")
    dump_json(given, "arguments")
    return dict(given)
