"""A memory and a user's actions as tools for any model, framework or protocol."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from onceward.actions import Action, Outcome
from onceward.agent.action_tools import tool_of
from onceward.agent.bounding import as_text, bounded
from onceward.agent.memory_tools import MEMORY_TOOLS, Found, Occasion, basis_of
from onceward.core.errors import Conflict, Denied, InvalidInput, NotFound
from onceward.core.facts import Basis, parse_basis
from onceward.core.filters import FILTER_KEYS, leaves
from onceward.core.queries import STATE_OPERATIONS
from onceward.core.results import Note
from onceward.core.values import check_keys, check_whole, dump_json, nearest
from onceward.memory import Memory, parts_of
from onceward.models.chat import Tool
from onceward.models.parsing import misfit

DEFAULT_TOOLS = ("ask", "recall", "count", "get_state", "propose", "remember")
WRITING_TOOLS = frozenset({"propose", "remember"})

# Takes the request's id, the action, its arguments and the keywords of `Request.act`.
Act = Callable[..., Outcome]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """`value` is bounded JSON for the model; with an `error`, it says what to do differently.

    `sources` are the ids that it shows and `basis` the fact versions; `written` is the id of a new event.
    """

    value: Mapping[str, Any]
    error: str | None = None
    sources: tuple[str, ...] = ()
    basis: tuple[Basis, ...] = ()
    written: str | None = None
    outcome: Outcome | None = None
    notes: tuple[Note, ...] = ()

    @property
    def text(self) -> str:
        return as_text(self.value)


class Toolbox:
    """`tools` describes them, and `call` runs one. No tool can commit, approve or resolve.

    `by` is who proposes and acts, as the state's schema and the actions' policy see it.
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
        act: Act | None = None,
    ) -> None:
        check_keys(
            (tool if isinstance(tool, str) else tool.name for tool in tools), MEMORY_TOOLS, "the toolbox"
        )
        actions = [actions] if isinstance(actions, Action) else list(actions)
        own = (MEMORY_TOOLS[tool][0] if isinstance(tool, str) else tool for tool in tools)
        self.tools: tuple[Tool, ...] = (*own, *map(tool_of, actions))
        self._by_name = {tool.name: tool for tool in self.tools}
        if len(self._by_name) < len(self.tools):
            twice = next(tool.name for tool in self.tools if self._by_name[tool.name] is not tool)
            raise InvalidInput(f"two tools are named {twice!r}; give the action another name")
        self.actions = {action.name: action for action in actions}
        self._act = act or (lambda request, *call, **options: memory.request(request).act(*call, **options))
        self._count_tokens = parts_of(memory).shared.count_tokens
        tokens = check_whole(tokens, "tokens", 100)
        self._occasion = Occasion(
            memory=memory, by=by, tokens=tokens, request=None, now=None, basis=(), thorough=thorough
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
        and is reached by forgetting any of `sources`.
        """
        if name in self.actions and request is None:
            raise InvalidInput(f"the action {name!r} needs a request: the id of the person's message")
        budget = self._occasion.tokens if tokens is None else tokens
        occasion = replace(
            self._occasion, request=request, now=now, basis=parse_basis(requires), tokens=budget
        )
        try:
            checked = self._checked(name, arguments)
            if name in self.actions:
                return self._run_action(self.actions[name], checked, occasion, list(sources))
            return self._result(MEMORY_TOOLS[name][1](occasion, checked), budget)
        except (InvalidInput, Conflict, NotFound, Denied) as error:
            return ToolResult({"error": error.code, "message": str(error)[:600]}, error.code)

    def _checked(self, name: str, arguments: Mapping[str, Any] | str | None) -> dict[str, Any]:
        if name not in self._by_name:
            raise NotFound(f"there is no tool {name[:80]!r}; the nearest is {nearest(name, self._by_name)!r}")
        given, schema = parse_arguments(arguments), self._by_name[name].parameters
        if name in self.actions:
            problem = misfit(given, schema)
        else:
            given = _as_meant(given, schema["properties"])
            # A filter takes more forms than its schema shows.
            problem = misfit(
                given | ({"filter": {}} if isinstance(given.get("filter"), dict) else {}), schema
            )
        if problem:
            raise InvalidInput(f"the arguments of {name} are wrong: {problem}")
        return given

    def _run_action(
        self, action: Action, arguments: Mapping[str, Any], occasion: Occasion, sources: list[str]
    ) -> ToolResult:
        options = {"requires": occasion.basis, "by": occasion.by, "sources": sources}
        outcome = self._act(occasion.request, action, arguments, **options)
        shown = {"status": outcome.status, "cause": outcome.cause, "summary": str(outcome)}
        # Whatever is cut, the status is not.
        value = bounded(shown | {"receipt": outcome.receipt}, occasion.tokens, self._count_tokens)
        return ToolResult({"status": outcome.status, **value}, outcome=outcome)

    def _result(self, found: Found, tokens: int) -> ToolResult:
        value = bounded(found.value, tokens, self._count_tokens)
        shown = {item for _, item in leaves("", value)}
        facts = [fact for fact in found.facts if fact.id in shown or "text" in value]
        sources = (*found.sources, *(fact.id for fact in facts), found.written)
        kept = tuple(dict.fromkeys(source for source in sources if source and source in shown))
        basis = basis_of(self._occasion.memory, facts, dated=found.dated)
        notes = tuple(Note(**note) for note in found.value.get("notes", ()))
        return ToolResult(value, None, kept, basis, found.written, notes=notes)


def _as_meant(arguments: Mapping[str, Any], properties: Mapping[str, Any]) -> dict[str, Any]:
    """Undoes models' habits: null for what is left out, JSON sent as text, a filter's keys outside it."""
    given = {key: value for key, value in arguments.items() if value is not None}
    for key, value in given.items():
        if isinstance(value, str) and properties.get(key, {}).get("type") in ("object", "array", "integer"):
            with suppress(ValueError, RecursionError):  # it stays text, and is refused as that
                given[key] = json.loads(value)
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
