from typing import Annotated

import typer

from onceward.actions import Operation, Operations
from onceward.actions.declaration import period_of
from onceward.cli.loading import ActionModules, load_actions
from onceward.cli.options import AsJson, Db, MemoryName, account_name, open_memory, parse_value
from onceward.cli.output import say, say_table, show, tell, tell_notes
from onceward.core.filters import quoted
from onceward.core.times import iso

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
        int | None, typer.Option(metavar="N", help="Go on from where an earlier list ended.")
    ] = None,
    modules: ActionModules = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List operations, newest first."""
    load_actions(modules)
    with open_memory(db, memory) as opened:
        found = opened.actions.list(status=status, action=action, request=request, limit=limit, cursor=cursor)
    show(found, as_json, _table)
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
        tell("nothing was sent yet: the agent's next call sends it, or `actions reconcile --actions MODULE`")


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
def reconcile(
    modules: ActionModules = None, db: Db = None, memory: MemoryName = "default", as_json: AsJson = False
) -> None:
    """Look up every unresolved operation, and send those that may be sent."""
    actions = load_actions(modules)
    with open_memory(db, memory) as opened:
        examined = opened.actions.reconcile(actions)
    show(examined, as_json, _table)
    if left := sum(op.unresolved for op in examined):
        tell(f"still unresolved: {left:,} of {len(examined):,}; `onceward actions show KEY` says why")


def _person(by: str | None) -> str:
    return account_name() if by is None else by


def _table(operations: Operations) -> None:
    if not operations:
        say(operations)
        return
    rows = (
        (op.key, op.action, op.status, op.cause, "yes" if op.current else "no", _short(quoted(op.arguments)))
        for op in operations
    )
    say_table(("key", "action", "status", "cause", "current", "arguments"), rows)


def _short(text: str) -> str:
    return text if len(text) <= _ARGUMENT_CHARACTERS else f"{text[:_ARGUMENT_CHARACTERS]}..."


def _details(op: Operation) -> None:
    """The payload is shown whole and as JSON: this is what a person approves."""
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
