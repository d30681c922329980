from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from onceward.actions import Operation, Operations
from onceward.actions.declaration import period_of
from onceward.cli.action_modules import ActionModules, load_actions
from onceward.cli.options import (
    AllMemories,
    AsJson,
    Db,
    MemoryName,
    Prefix,
    Since,
    Until,
    account_name,
    existing_memory,
    is_across_store,
    open_memory,
    open_store,
    parse_value,
)
from onceward.cli.output import say, say_json, say_table, show, tell, tell_notes
from onceward.core.errors import InvalidInput
from onceward.core.times import iso
from onceward.core.values import quoted
from onceward.store import Store

app = typer.Typer(no_args_is_help=True, help="See, approve and settle operations.")
Key = Annotated[str, typer.Argument(help="The operation's key.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decides. By default, your login name.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept with the operation.")]
Revision = Annotated[
    int | None, typer.Option(metavar="N", help="Refuse if the operation has changed since `show` gave this.")
]
_ARGUMENT_CHARACTERS = 60


@app.command("list")
def list_operations(
    status: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="completed, refused, unknown, not-sent, awaiting-approval or unresolved."
        ),
    ] = None,
    action: Annotated[str | None, typer.Option(metavar="NAME", help="Only this action's.")] = None,
    request: Annotated[str | None, typer.Option(metavar="ID", help="Only this request's.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many to show.")] = 100,
    cursor: Annotated[
        str | None, typer.Option(metavar="N", help="Go on from where an earlier list ended.")
    ] = None,
    all_memories: AllMemories = False,
    prefix: Prefix = None,
    since: Since = None,
    until: Until = None,
    modules: ActionModules = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List operations, newest first."""
    load_actions(modules)
    if across := is_across_store(all_memories, prefix, memory):
        if request is not None:
            raise InvalidInput("a request belongs to one memory; name that with --memory")
        with open_store(db) as store:
            _tell_of_hold(store)
            found = store.actions.list(
                status=status,
                action=action,
                prefix=prefix,
                since=since,
                until=until,
                limit=limit,
                cursor=cursor,
            )
    elif since or until:
        raise InvalidInput("--since and --until need --all-memories or --prefix")
    else:
        with open_memory(db, memory) as opened:
            found = opened.actions.list(
                status=status, action=action, request=request, limit=limit, cursor=cursor
            )
    show(found, as_json, partial(_table, with_memory=across))
    if found.cursor is not None:
        tell(f"for older ones, add --cursor {found.cursor}")


@app.command("show")
def show_operation(
    key: Key,
    modules: ActionModules = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Show one operation with its payload, basis, attempts, lookups and receipts."""
    load_actions(modules)
    with open_memory(db, memory) as opened:
        show(opened.actions.get(key), as_json, _details)


@app.command()
def approve(
    key: Key,
    by: By = None,
    reason: Reason = "",
    revision: Revision = None,
    minutes: Annotated[float, typer.Option(metavar="N", help="How long the approval holds.")] = 60,
    modules: ActionModules = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Approve this payload on this basis. With --actions it is also sent."""
    actions, valid_for = load_actions(modules), period_of(minutes * 60, "the approval's time")
    with open_memory(db, memory) as opened:
        op = opened.actions.approve(
            key, by=_person(by), reason=reason, revision=revision, valid_for=valid_for
        )
        if actions:
            sent = opened.actions.reconcile(actions, keys=[key])
            tell_notes(sent.notes)
            op = sent[0]
    show(op, as_json)
    if not actions:
        tell(
            "nothing was sent yet: a running `work --actions MODULE` sends it, "
            "or else the agent's next call or `actions reconcile --actions MODULE`"
        )


@app.command()
def deny(
    key: Key,
    by: By = None,
    reason: Reason = "",
    revision: Revision = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Let no further attempt be made. One that was made already is not cancelled."""
    with open_memory(db, memory) as opened:
        show(opened.actions.deny(key, by=_person(by), reason=reason, revision=revision), as_json)


@app.command()
def resolve(
    key: Key,
    status: Annotated[str, typer.Argument(help="What you found: completed, refused or not-sent.")],
    receipt: Annotated[str | None, typer.Option(metavar="JSON", help="The record, if it completed.")] = None,
    by: By = None,
    reason: Reason = "",
    revision: Revision = None,
    modules: ActionModules = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Record what really became of an unknown operation."""
    load_actions(modules)
    record = None if receipt is None else parse_value(receipt)
    with open_memory(db, memory) as opened:
        op = opened.actions.resolve(
            key, status, by=_person(by), reason=reason, receipt=record, revision=revision
        )
    show(op, as_json)


@app.command()
def supersede(
    key: Key,
    by: By = None,
    reason: Reason = "",
    revision: Revision = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Let a new request act on this identity, although this operation may have happened."""
    with open_memory(db, memory) as opened:
        show(opened.actions.supersede(key, by=_person(by), reason=reason, revision=revision), as_json)


@app.command()
def allow_repeat(
    key: Key,
    by: By = None,
    reason: Reason = "",
    revision: Revision = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Let one new request do again what this operation has completed."""
    with open_memory(db, memory) as opened:
        show(opened.actions.allow_repeat(key, by=_person(by), reason=reason, revision=revision), as_json)


@app.command()
def reconcile(
    modules: ActionModules = None,
    all_memories: AllMemories = False,
    prefix: Prefix = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Look up every unresolved operation, and send those that may be sent."""
    actions = load_actions(modules)
    if across := is_across_store(all_memories, prefix, memory):
        with open_store(db) as store:
            examined = store.actions.reconcile(actions, prefix=prefix)
    else:
        with open_memory(db, memory) as opened:
            examined = opened.actions.reconcile(actions)
    show(examined, as_json, partial(_table, with_memory=across))
    if left := sum(op.unresolved for op in examined):
        tell(f"still unresolved: {left:,} of {len(examined):,}; `onceward actions show KEY` says why")


@app.command()
def policy(
    file: Annotated[Path | None, typer.Argument(help="A JSON or YAML list of rules, to store.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the policy.")] = False,
    all_memories: Annotated[
        bool, typer.Option("--all-memories", help="The store's policy, for the memories that have none.")
    ] = False,
    db: Db = None,
    memory: MemoryName = "default",
) -> None:
    """Print a memory's own policy or the store's, as JSON, after setting it if a file is given."""
    from onceward.formats.parsers.documents import read_document  # `formats` is slow to import

    if file and remove:
        raise InvalidInput("give a file or --remove, not both")
    rules = read_document(file, default="yaml") if file else None
    if file and rules is None:
        raise InvalidInput(f"{file} holds no list of rules; to remove the policy, use --remove")
    is_default = is_across_store(all_memories, None, memory)
    with open_store(db, create=bool(file)) as store:
        actions = (
            store.actions
            if is_default
            else (store.memory(memory) if file else existing_memory(store, memory)).actions
        )
        if file or remove:
            actions.set_policy(rules)
        say_json(actions.policy)


@app.command()
def hold(db: Db = None) -> None:
    """Stop every process from sending any operation of the store, as after a restore."""
    with open_store(db) as store:
        store.actions.hold()
        _tell_of_hold(store)


@app.command()
def release(db: Db = None) -> None:
    """End the hold. Workers then send what has waited."""
    with open_store(db) as store:
        since = store.actions.held_since
        store.actions.release()
    tell(f"released the sends that were held since {iso(since)}" if since else "no sends were held")


def _tell_of_hold(store: Store) -> None:
    if since := store.actions.held_since:
        tell(f"all sends are held since {iso(since)}, until `onceward actions release`")


def _person(by: str | None) -> str:
    return account_name() if by is None else by


def _table(operations: Operations, *, with_memory: bool) -> None:
    if not operations:
        say(operations)
        return
    rows = (
        (
            op.memory,
            op.key,
            op.action,
            op.status,
            op.cause,
            "yes" if op.current else "no",
            _short(quoted(op.arguments)),
        )
        for op in operations
    )
    headings, first = (
        ("memory", "key", "action", "status", "cause", "current", "arguments"),
        0 if with_memory else 1,
    )
    say_table(headings[first:], (row[first:] for row in rows))


def _short(text: str) -> str:
    return text if len(text) <= _ARGUMENT_CHARACTERS else f"{text[:_ARGUMENT_CHARACTERS]}..."


def _details(op: Operation) -> None:
    """Prints an operation. Its payload is shown whole and as JSON, since that is what a person approves."""
    names = (
        "key",
        "action",
        "status",
        "cause",
        "current",
        "arguments",
        "receipt",
        "request",
        "by",
        "if_match",
    )
    for name in (*names, "predecessor", "successor", "compensates", "revision"):
        if (value := getattr(op, name)) is not None:
            say(f"{name:12} {quoted(value)}")
    for entry in op.basis:
        say(f"{'requires':12} {entry}")
    if op.history:
        say()
        rows = (
            (iso(each.at), each.kind, each.attempt, each.cause, each.by, each.detail) for each in op.history
        )
        say_table(("at", "what", "attempt", "cause", "by", "detail"), rows)
