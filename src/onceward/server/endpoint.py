"""An endpoint: one thing that a caller can ask for, defined once for HTTP, MCP and the inspector.

It is a function of a `Call` and of keyword arguments. Its signature is its schema, and its docstring is its
description.
"""

import enum
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import NotRequired, TypedDict  # noqa: UP035 (pydantic needs these before Python 3.12)

from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys
from onceward.internal import ledger_of
from onceward.ledger.ledger import Ledger
from onceward.memory import Memory
from onceward.server.access import Access, Right
from onceward.server.keywords import parameters_for
from onceward.store import Store

Function = TypeVar("Function", bound=Callable[..., Any])


class Effect(enum.Enum):
    """What an endpoint does to the store, which decides where it runs and how a retry is answered."""

    LOOKUP = enum.auto()  # reads a few rows by their key
    READ = enum.auto()
    SQL = enum.auto()  # a read that may take seconds, in another process
    WRITE = enum.auto()  # one transaction, which an Idempotency-Key's record joins
    STEPS = enum.auto()  # several transactions; the key is recorded after the last
    UNKEYED = enum.auto()  # a write whose reply is never given twice
    LONG = enum.auto()  # the same, and it may take minutes
    MODEL = enum.auto()  # the same, and it waits for a chat model

    @cached_property
    def writes(self) -> bool:
        return self not in (Effect.LOOKUP, Effect.READ, Effect.SQL)

    @cached_property
    def keyed(self) -> bool:
        return self in (Effect.WRITE, Effect.STEPS)


@dataclass
class Call:
    """One request to one memory, by a caller whose identity is known."""

    store: Store
    access: Access
    memory_name: str | None
    if_match: int | str | None = None  # a fact's version, or "*" for any version in force
    also: Sequence[str] = ()  # the memories that an MCP server's tools search too
    etag: int | None = None  # set by an endpoint whose reply is a version of a fact

    @property
    def by(self) -> str:
        return self.access.name

    @property
    def queue(self) -> Hashable:
        """The queue in which it waits for a thread: its memory's or, if it spans the store, its token's."""
        return self.access if self.memory_name is None else self.memory_name

    @cached_property
    def memory(self) -> Memory:
        assert self.memory_name is not None
        return self.store.memory(self.memory_name)

    def shared(self, names: Sequence[str] | None) -> Sequence[str]:
        """The names of other memories to read, if the caller may read each."""
        for name in names or ():
            self.access.require("read", None if name in self.access.also else name)
        return names or []

    @property
    def ledger(self) -> Ledger:
        return ledger_of(self.memory)


@dataclass(frozen=True, eq=False)
class Endpoint:
    function: Callable[..., Any]
    method: str
    path: str
    right: Right
    effect: Effect
    conditional: bool  # whether it takes If-Match
    runs_sql: Callable[[Mapping[str, Any]], bool] | None = None  # for a read whose arguments decide that

    def effect_of(self, arguments: Mapping[str, Any]) -> Effect:
        return Effect.SQL if self.runs_sql and self.runs_sql(arguments) else self.effect

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def returns(self) -> Any:
        return get_type_hints(self.function)["return"]

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Each argument's type. `**keys: Unpack[Keys]` stands for the keys of that TypedDict."""
        hints, found = get_type_hints(self.function, include_extras=True), dict[str, Any]()
        for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]:
            if parameter.kind is parameter.VAR_KEYWORD:
                keys = parameters_for(get_args(hints[name])[0], in_url=self.method == "GET")
                found |= {key: NotRequired[hint] for key, hint in keys.items()}
            else:
                found[name] = (
                    hints[name] if parameter.default is parameter.empty else NotRequired[hints[name]]
                )
        return found

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        arguments = TypedDict(self.name, self.parameters)  # type: ignore[misc]
        return TypeAdapter(with_config(ConfigDict(strict=True, extra="forbid"))(arguments))

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""
        schema = self._adapter.json_schema()
        defaults = {name: each.default for name, each in inspect.signature(self.function).parameters.items()}
        for name, described in schema["properties"].items():
            _tidy(described, defaults.get(name))
        return {key: value for key, value in schema.items() if key != "title"}

    def checked(self, arguments: Mapping[str, Any], also_required: Iterable[str] = ()) -> dict[str, Any]:
        """Checks the arguments' types; the library checks their values. Null counts as left out."""
        if "by" in arguments and "by" not in self.parameters:
            raise InvalidInput(f"{self.name} takes no `by`: the caller's identity is recorded instead")
        check_keys(arguments, self.parameters, self.name)
        given = {key: value for key, value in arguments.items() if value is not None or key == "value"}
        if missing := [key for key in (*self.schema.get("required", ()), *also_required) if key not in given]:
            raise InvalidInput(f"{self.name} needs {' and '.join(dict.fromkeys(missing))}")
        try:
            return dict(self._adapter.validate_python(given))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            raise InvalidInput("; ".join(faults)) from None


def _tidy(schema: dict[str, Any], default: object) -> None:
    """Drops what makes a schema longer and says nothing: titles, and null as a way to leave a key out."""
    schema.pop("title", None)
    if options := [option for option in schema.pop("anyOf", ()) if option != {"type": "null"}]:
        schema |= options[0] if len(options) == 1 else {"anyOf": options}
    if isinstance(default, str | int | float):
        schema["default"] = default


@dataclass
class Endpoints:
    """Collects a module's endpoints. A path that does not start with /v1/ lies under a memory's."""

    topic: str
    members: list[Endpoint] = field(default_factory=list)

    def __call__(
        self,
        route: str,
        right: Right,
        effect: Effect = Effect.READ,
        *,
        conditional: bool = False,
        runs_sql: Callable[[Mapping[str, Any]], bool] | None = None,
    ) -> Callable[[Function], Function]:
        method, _, path = route.partition(" ")
        path = path if path.startswith("/v1/") else f"/v1/memories/{{memory}}{path}"

        def add(function: Function) -> Function:
            self.members.append(Endpoint(function, method, path, right, effect, conditional, runs_sql))
            return function

        return add
