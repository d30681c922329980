"""`onceward state`: read and change facts, and decide proposals."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from onceward.cli.options import AsJson, Db, MemoryName, open_memory, parse_value
from onceward.cli.output import say_json, say_table, show, tell, tell_notes
from onceward.core.errors import InvalidInput
from onceward.core.times import iso
from onceward.formats.parsers.documents import read_document
from onceward.memory import Memory
from onceward.views.state import Fact, Member, Proposal
from onceward.views.state.results import proposed_in_words

app = typer.Typer(no_args_is_help=True, help="Read and change facts, and decide proposals.")

Subject = Annotated[str, typer.Argument(help="What the fact is about, such as pump-3.")]
Field = Annotated[str, typer.Argument(help="Which of its fields, such as status.")]
Value = Annotated[str, typer.Argument(help="Read as JSON if it is JSON, else as text.")]
ProposalId = Annotated[str, typer.Argument(help="The proposal's id, as `state proposals` shows it.")]
OnlySubject = Annotated[str | None, typer.Option("--subject", metavar="NAME", help="Only this subject.")]
OnlyField = Annotated[str | None, typer.Option("--field", metavar="NAME", help="Only this field.")]
AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="What held at this ISO 8601 time.")]
KnownAt = Annotated[str | None, typer.Option(metavar="TIME", help="From what was stored by this time.")]
Expect = Annotated[int | None, typer.Option(metavar="N", help="The version that you saw; 0 for none.")]
By = Annotated[str | None, typer.Option(metavar="NAME", help="On whose authority.")]
Evidence = Annotated[list[str] | None, typer.Option(metavar="ID", help="An event that shows it; repeatable.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")]
At = Annotated[str | None, typer.Option(metavar="TIME", help="When it took effect; by default, now.")]
ValidUntil = Annotated[str | None, typer.Option(metavar="TIME", help="When it expires.")]
Id = Annotated[str | None, typer.Option("--id", metavar="ID", help="Makes the command safe to repeat.")]


def _open(db: str | None, name: str, *, create: bool = False) -> AbstractContextManager[Memory]:
    return open_memory(db, name, create=create, embedder=None)


@app.command()
def get(
    subject: Subject,
    field: Field,
    as_of: AsOf = None,
    known_at: KnownAt = None,
    max_age: Annotated[
        int | None, typer.Option(metavar="SECONDS", min=0, max=10**11, help="Take no older version.")
    ] = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Show a fact and its pending proposals. Exit with 1 if it has no value."""
    age = None if max_age is None else timedelta(seconds=max_age)
    with _open(db, memory) as opened:
        standing = opened.state.read(subject, field, as_of=as_of, known_at=known_at, max_age=age)
    show(standing, as_json)
    if standing.fact is None:
        raise typer.Exit(1)


@app.command("list")
def list_facts(
    subject: OnlySubject = None,
    field: OnlyField = None,
    value: Annotated[str | None, typer.Option("--value", metavar="VALUE", help="Only this value.")] = None,
    as_of: AsOf = None,
    known_at: KnownAt = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List the facts in force."""
    wanted = {} if value is None else {"value": parse_value(value)}
    with _open(db, memory) as opened:
        facts = opened.state.facts(subject, field, as_of=as_of, known_at=known_at, **wanted)
    show(facts, as_json, _say_facts)


@app.command()
def history(
    subject: Subject, field: Field, db: Db = None, memory: MemoryName = "default", as_json: AsJson = False
) -> None:
    """List every version of a fact, in the order in which they took effect."""
    with _open(db, memory) as opened:
        show(opened.state.history(subject, field), as_json, _say_facts)


@app.command()
def commit(
    subject: Subject,
    field: Field,
    value: Value,
    expect: Expect = None,
    by: By = None,
    evidence: Evidence = None,
    reason: Reason = None,
    at: At = None,
    valid_until: ValidUntil = None,
    id: Id = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Make a new version of a fact. With --expect, only if that version is in force."""
    options: dict[str, Any] = {"expect": expect, "by": by, "evidence": evidence or (), "reason": reason}
    options |= {"at": at, "valid_until": valid_until, "id": id}
    with _open(db, memory, create=True) as opened:
        show(opened.state.commit(subject, field, parse_value(value), **options), as_json)


@app.command()
def retract(
    subject: Subject,
    field: Field,
    expect: Expect = None,
    by: By = None,
    evidence: Evidence = None,
    reason: Reason = None,
    at: At = None,
    id: Id = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """End a fact without giving it another value."""
    with _open(db, memory) as opened:
        retraction = opened.state.retract(
            subject, field, expect=expect, by=by, evidence=evidence or (), reason=reason, at=at, id=id
        )
    show(retraction, as_json)


def _member_command(change: str, summary: str) -> None:
    @app.command(change, help=summary)
    def command(
        subject: Subject,
        field: Field,
        value: Value,
        expect: Expect = None,
        by: By = None,
        evidence: Evidence = None,
        reason: Reason = None,
        at: At = None,
        id: Id = None,
        db: Db = None,
        memory: MemoryName = "default",
        as_json: AsJson = False,
    ) -> None:
        options = {
            "expect": expect,
            "by": by,
            "evidence": evidence or (),
            "reason": reason,
            "at": at,
            "id": id,
        }
        with _open(db, memory, create=change == "add") as opened:
            show(getattr(opened.state, change)(subject, field, parse_value(value), **options), as_json)


_member_command("add", "Add a member to a set. What the fact held before stays among the members.")
_member_command("remove", "End one member of a set.")


@app.command()
def members(
    subject: Subject, field: Field, db: Db = None, memory: MemoryName = "default", as_json: AsJson = False
) -> None:
    """List every value that a fact has held, with its period and its evidence."""
    with _open(db, memory) as opened:
        show(opened.state.members(subject, field), as_json, _say_members)


@app.command()
def propose(
    subject: Subject,
    field: Field,
    value: Value,
    expect: Expect = None,
    by: By = None,
    evidence: Evidence = None,
    reason: Reason = None,
    valid_until: ValidUntil = None,
    id: Id = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Put a value forward. The fact stays as it is until someone accepts it."""
    options: dict[str, Any] = {"expect": expect, "by": by, "evidence": evidence or (), "reason": reason}
    options |= {"valid_until": valid_until, "id": id}
    with _open(db, memory, create=True) as opened:
        show(opened.state.propose(subject, field, parse_value(value), **options), as_json)


@app.command()
def proposals(
    subject: OnlySubject = None,
    field: OnlyField = None,
    status: Annotated[str, typer.Option(help="pending, superseded, accepted, rejected or all.")] = "pending",
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List proposals, oldest first."""
    with _open(db, memory) as opened:
        show(opened.state.proposals(subject, field, status=status), as_json, _say_proposals)


@app.command()
def accept(
    proposal: ProposalId,
    expect: Expect = None,
    by: By = None,
    reason: Reason = None,
    id: Id = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Commit a proposal. If the fact has changed since it was made, this takes --expect."""
    with _open(db, memory) as opened:
        show(opened.state.accept(proposal, expect=expect, by=by, reason=reason, id=id), as_json)


@app.command()
def reject(
    proposal: ProposalId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why.")],
    expect: Expect = None,
    by: By = None,
    id: Id = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Close a proposal and leave the fact as it is."""
    with _open(db, memory) as opened:
        show(opened.state.reject(proposal, reason=reason, expect=expect, by=by, id=id), as_json)


@app.command()
def schema(
    file: Annotated[Path | None, typer.Argument(help="A JSON Schema to store.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the stored schema.")] = False,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Print the memory's schema as JSON, after storing FILE if one is given."""
    if file and remove:
        raise InvalidInput("give a file or --remove, not both")
    document = _read_schema(file) if file else None
    with _open(db, memory, create=file is not None) as opened:
        if file or remove:
            tell_notes(opened.state.set_schema(document))
        stored = opened.state.schema
    if stored is None and not as_json:
        tell("the memory has no schema")
    else:
        say_json(stored)


def _read_schema(file: Path) -> dict[str, Any]:
    document = read_document(file, default="json")
    if not isinstance(document, dict):
        raise InvalidInput(f"{file} must hold a JSON object")
    return document


def _say_facts(facts: Sequence[Fact]) -> None:
    rows = (
        (
            fact.subject,
            fact.field,
            "-" if fact.status == "retracted" else _json(fact.value),
            fact.version,
            "stale" if fact.stale else fact.status,
            _time(fact.valid_from),
            _time(fact.valid_until),
            fact.by,
        )
        for fact in facts
    )
    say_table(("subject", "field", "value", "version", "status", "from", "expires", "by"), rows)


def _say_members(listed: Sequence[Member]) -> None:
    rows = (
        (
            _json(each.value),
            _time(each.valid_from),
            _time(each.valid_until),
            each.by,
            " ".join(each.evidence),
            each.reason,
        )
        for each in listed
    )
    say_table(("value", "from", "until", "by", "evidence", "reason"), rows)


def _say_proposals(listed: Sequence[Proposal]) -> None:
    rows = (
        (
            each.id,
            each.subject,
            each.field,
            proposed_in_words(each, _json(each.value)),
            each.status,
            each.against,
            _time(each.at),
            each.by,
        )
        for each in listed
    )
    say_table(("id", "subject", "field", "value", "status", "against", "at", "by"), rows)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _time(moment: datetime | None) -> str:
    return iso(moment.replace(microsecond=0)) if moment else "-"
