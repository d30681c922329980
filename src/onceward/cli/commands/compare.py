from pathlib import Path
from typing import Annotated

import typer

from onceward.cli.options import AsJson
from onceward.cli.output import say, show
from onceward.runs.comparison import compare
from onceward.runs.files import read_lines
from onceward.runs.policy import Policy
from onceward.runs.reports import comparison_lines


def command(
    a: Annotated[Path, typer.Argument(help="A trace in JSON Lines, one object a turn.")],
    b: Annotated[Path, typer.Argument(help="The trace to compare it with.")],
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML policy. Onceward's own traces need none.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on hard differences downstream of drift.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say whether two runs are equivalent, and how much that verdict rests on."""
    comparison = compare(read_lines(a), read_lines(b), Policy.read(policy) if policy else None)
    show(comparison, as_json, lambda result: say("\n".join(comparison_lines(result))))
    if (comparison.strict_verdict if strict else comparison.verdict) != "equivalent":
        raise typer.Exit(1)
