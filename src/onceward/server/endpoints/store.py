"""Across the store: operations, what waits, notifications and the default policy.

Each read takes in only the memories that the caller's token reaches.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from onceward.actions import Operation
from onceward.core.errors import Denied
from onceward.core.pages import Page
from onceward.core.values import quoted
from onceward.internal import confined
from onceward.notifications import Notification
from onceward.notifications.waiting import Kind, Waiting
from onceward.query.sql.rows import Rows
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import PAGE, Cursor, Json, Limit, says
from onceward.store import Store

endpoint = Endpoints("store")
_Prefix = Annotated[str, says("the start of the memories' names")]
_Time = Annotated[str, says("ISO 8601; without an offset, in UTC")]


@dataclass(frozen=True, slots=True)
class DefaultPolicy:
    """The store's policy. `rules` is null if it has none."""

    rules: list[Json] | None


def _reached(call: Call) -> Store:
    return confined(call.store, call.access.scope)


@endpoint("GET /v1/operations", "read")
def list_all_operations(
    call: Call,
    status: Annotated[str, says("a status, or unresolved")] | None = None,
    action: str | None = None,
    prefix: _Prefix | None = None,
    since: _Time | None = None,
    until: _Time | None = None,
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
) -> Page[Operation]:
    """List the operations of every memory that the caller can reach, newest first."""
    found = _reached(call).actions.list(
        status=status, action=action, prefix=prefix, since=since, until=until, limit=limit, cursor=cursor
    )
    return Page(
        found.operations, found.total, None if found.cursor is None else str(found.cursor), found.notes
    )


@endpoint("GET /v1/waiting", "read")
def list_waiting(
    call: Call,
    kind: Kind | None = None,
    action: str | None = None,
    prefix: _Prefix | None = None,
    since: _Time | None = None,
    until: _Time | None = None,
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
) -> Page[Waiting]:
    """List what waits for a person, the longest waiting first."""
    return _reached(call).waiting(
        kind=kind, action=action, prefix=prefix, since=since, until=until, limit=limit, cursor=cursor
    )


@endpoint("GET /v1/notifications", "read")
def list_notifications(
    call: Call,
    cursor: Cursor | None = None,
    prefix: _Prefix | None = None,
    limit: Limit = PAGE,
    details: Annotated[bool, says("include users' text: arguments, proposed values and lessons")] = False,
) -> Page[Notification]:
    """Follow the feed of notifications, oldest first.

    The `cursor` is never null: keep it and ask again. `total` is how many follow the one that was sent.
    """
    return _reached(call).notifications.list(cursor=cursor, prefix=prefix, limit=limit, details=details)


@endpoint("POST /v1/sql", "read", Effect.SQL)
def sql_on_operations(
    call: Call,
    statement: Annotated[str, says("one SELECT on the table operations, which has the column memory")],
    parameters: list[Any] | Json | None = None,
    max_rows: Annotated[int, says("the most rows to give", ge=1, le=100_000)] = 1_000,
    now: _Time | None = None,
) -> Rows:
    """Run a SELECT on the operations of every memory that the caller can reach."""
    return _reached(call).sql(statement, parameters or (), max_rows=max_rows, now=now)


@endpoint("GET /v1/policy", "read", Effect.LOOKUP)
def get_default_policy(call: Call) -> DefaultPolicy:
    """Read the policy of the memories that have none of their own."""
    rules = call.store.actions.policy
    return DefaultPolicy(None if rules is None else [dict(rule) for rule in rules])


@endpoint("PUT /v1/policy", "admin", Effect.UNKEYED)
def set_default_policy(
    call: Call, rules: Annotated[list[Json], says("each with `action`, `by`, `arguments`, `then` and `cap`")]
) -> None:
    """Set the policy of the memories that have none of their own. The token must reach every memory."""
    _whole_store(call).actions.set_policy(rules)


@endpoint("DELETE /v1/policy", "admin", Effect.UNKEYED)
def remove_default_policy(call: Call) -> None:
    """Allow every action in the memories that have no policy. The token must reach every memory."""
    _whole_store(call).actions.set_policy(None)


def _whole_store(call: Call) -> Store:
    if not call.access.scope.is_whole_store:
        raise Denied(f"{quoted(call.by)} does not reach every memory, so it cannot change the store's policy")
    return call.store
