from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, open_store
from onceward.cli.output import say, say_json, say_table, tell
from onceward.core.errors import InvalidInput
from onceward.core.results import to_plain
from onceward.core.values import quoted
from onceward.server.access import EVERY_MEMORY, RIGHTS
from onceward.server.tokens import Token, Tokens

app = typer.Typer(no_args_is_help=True, help="Make, list and revoke the tokens that a server accepts.")
_USUAL_RIGHTS = "read,append,propose"


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who holds it. This is recorded as the authority on commits.")],
    rights: Annotated[
        list[str] | None,
        typer.Option(
            "--rights",
            "--right",
            metavar="LIST",
            show_default=_USUAL_RIGHTS,
            help=f"Any of {', '.join(RIGHTS)}, with commas; or all. None implies another.",
        ),
    ] = None,
    memory: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", show_default="default", help="A memory that it reaches; repeatable."),
    ] = None,
    prefix: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Reach every memory whose name starts with this.")
    ] = None,
    all_memories: Annotated[bool, typer.Option("--all-memories", help="Reach every memory.")] = False,
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A shared memory that it may search, and not change; repeatable."),
    ] = None,
    days: Annotated[float | None, typer.Option(metavar="N", help="Expire after so many days.")] = None,
    db: Db = None,
    as_json: AsJson = False,
) -> None:
    """Make a token and print it. Only its hash is stored, so it cannot be shown again."""
    if EVERY_MEMORY in (prefix or ()):
        raise InvalidInput("an empty --prefix would reach every memory; if you mean that, say --all-memories")
    if days is not None and not 0 < days <= 36_500:
        raise InvalidInput("--days must be above 0, and at most 36,500")
    prefixes = [EVERY_MEMORY] if all_memories else prefix or []
    with open_store(db, create=True, embedder=None) as store:
        secret, token = Tokens(store).create(
            name,
            [right.strip() for listed in rights or [_USUAL_RIGHTS] for right in listed.split(",")],
            memories=memory or ([] if prefixes else ["default"]),
            prefixes=prefixes,
            also=also or (),
            lifetime=None if days is None else timedelta(days=days),
        )
    if as_json:
        say_json({"token": secret, **to_plain(token)})
    else:
        say(secret)
        tell(f"token {token.id} may {', '.join(token.rights)} in {_reach(token)}; it is not shown again")


@app.command("list")
def list_tokens(db: Db = None, as_json: AsJson = False) -> None:
    """Show every token, without its secret."""
    with open_store(db, embedder=None) as store:
        _show(Tokens(store).list(), as_json)


@app.command()
def revoke(
    which: Annotated[str, typer.Argument(metavar="ID|NAME", help="A name revokes every token that has it.")],
    db: Db = None,
    as_json: AsJson = False,
) -> None:
    """Refuse a token from now on, on every server."""
    with open_store(db, embedder=None) as store:
        _show(Tokens(store).revoke(which), as_json)


def _show(tokens: Iterable[Token], as_json: bool) -> None:
    if as_json:
        say_json(tokens)
        return
    rows = (
        (t.id, t.name, t.status, ",".join(t.rights), t.expires_at and t.expires_at.date(), _reach(t))
        for t in tokens
    )
    say_table(("id", "name", "status", "rights", "expires", "memories"), rows)


def _reach(token: Token) -> str:
    if EVERY_MEMORY in token.prefixes:
        return "every memory"
    names = [*map(quoted, token.memories), *(f"{quoted(start)}..." for start in token.prefixes)]
    return ", ".join([*names, *(f"{quoted(name)} (search only)" for name in token.also)])
