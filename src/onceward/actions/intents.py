"""Checks a call and freezes it, before anything is stored."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onceward.actions.declaration import Declaration
from onceward.actions.definition import Action
from onceward.actions.record import Intent, Record
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.facts import parse_basis
from onceward.core.values import check_name, digest, dump_json, load_json
from onceward.views.state import Fact, State

# Who acts when the caller names nobody.
AGENT = "agent"


def frozen(arguments: object) -> dict[str, Any]:
    """A private copy, as it will be read back from the store."""
    if arguments is None:
        return {}
    if not isinstance(arguments, dict | Mapping):
        raise InvalidInput(f"an action's arguments must be a mapping, not {type(arguments).__name__}")
    copy: dict[str, Any] = load_json(dump_json(arguments, "arguments"))
    return copy


def identity_of(
    declaration: Declaration, arguments: Mapping[str, Any], compensates: str | None = None
) -> str:
    for name in declaration.identity:
        if name not in arguments:
            raise InvalidInput(
                f"the action {declaration.name!r} needs {name!r}, which is part of its identity"
            )
    return digest([declaration.name, {name: arguments[name] for name in declaration.identity}, compensates])[
        :32
    ]


def make(
    state: State,
    request: str,
    declaration: Declaration,
    arguments: Mapping[str, Any],
    *,
    requires: Iterable[Any] = (),
    by: str = AGENT,
    sources: Iterable[Event | str] = (),
    compensates: str | None = None,
) -> Intent:
    required = _listed(requires, "requires")
    entries = parse_basis(required, "requires") if required else ()
    ids = [
        check_name(source.id if isinstance(source, Event) else source, "a source's id")
        for source in _listed(sources, "sources")
    ]
    if compensates is not None:
        check_name(compensates, "the key to compensate")
    return Intent(
        request,
        declaration,
        arguments,
        identity_of(declaration, arguments, compensates),
        tuple(sorted([(each.subject, each.field, each.version) for each in entries])),
        check_name(by, "by"),
        (*ids, *_events_behind(state, required)),
        compensates,
    )


def _listed(given: object, what: str) -> list[Any]:
    if not isinstance(given, list | tuple) and (
        isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable)
    ):
        raise InvalidInput(f"{what} must be a list, not {type(given).__name__}")
    return list(given)


def _events_behind(state: State, required: list[Any]) -> Iterator[str]:
    """Yields the ids of the required facts' events, so that forgetting one reaches the operation."""
    for item in required:
        if isinstance(item, Fact):
            yield item.id
            continue
        (entry,) = parse_basis([item])
        if entry.version:
            history = state.history(entry.subject, entry.field)
            yield from (fact.id for fact in history if fact.version == entry.version)


def as_call_of(action: Action, record: Record, intent: Intent) -> Intent:
    """The intent with the arguments and the identity that `action` itself would give this operation."""
    fills = action.observe.fills if action.observe else ()
    given = action.complete({name: value for name, value in record.arguments.items() if name not in fills})
    identity = identity_of(action.declaration, given, record.compensates)
    return intent._replace(arguments=given, identity=identity)


def is_call_of(action: Action, record: Record, intent: Intent) -> bool:
    """Whether the operation is stored under the identity by which later calls of `action` would find it."""
    try:
        return as_call_of(action, record, intent).identity == record.identity
    except InvalidInput:
        return False


def behind(record: Record, declaration: Declaration, sources: Iterable[str]) -> Intent | None:
    """The intent that opened an operation, unless it has been forgotten."""
    if record.request is None or record.by is None:
        return None
    return Intent(
        record.request,
        declaration,
        record.arguments,
        record.identity,
        record.basis,
        record.by,
        tuple(sources),
        record.compensates,
    )
