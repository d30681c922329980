from datetime import timedelta
from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, MemoryName, open_memory
from onceward.cli.output import say_json, say_table, show

app = typer.Typer(no_args_is_help=True, help="Expire raw events by kind and age.")
Kind = Annotated[str, typer.Argument(help="A kind of event, or '*' for every kind without a rule.")]


@app.command("set")
def set_rule(
    kind: Kind,
    days: Annotated[
        float, typer.Option(metavar="N", min=0, max=365_000, help="How long to keep an event after its time.")
    ],
    db: Db = None,
    memory: MemoryName = "default",
) -> None:
    """Store a rule. Nothing expires until `retention apply`, or a running server, applies it."""
    with open_memory(db, memory) as opened:
        opened.retention.set(kind, timedelta(days=days))


@app.command()
def unset(kind: Kind, db: Db = None, memory: MemoryName = "default") -> None:
    """Remove a rule."""
    with open_memory(db, memory) as opened:
        opened.retention.set(kind, None)


@app.command("list")
def list_rules(db: Db = None, memory: MemoryName = "default", as_json: AsJson = False) -> None:
    """Show the rules."""
    with open_memory(db, memory) as opened:
        rules = opened.retention.rules()
    if as_json:
        say_json(rules)
    else:
        say_table(("kind", "days"), ((kind, f"{keep / timedelta(1):g}") for kind, keep in rules.items()))


@app.command()
def apply(db: Db = None, memory: MemoryName = "default", as_json: AsJson = False) -> None:
    """Drop the events that are past their rule. Declared statistics and facts stay."""
    with open_memory(db, memory) as opened:
        show(opened.retention.apply(), as_json)
