from pathlib import Path
from typing import Annotated

import typer

from onceward.cli.options import AsJson
from onceward.cli.output import say, show
from onceward.core.errors import InvalidInput, needs_extra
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
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write both runs side by side, as one page.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether two runs are equivalent, and how much that verdict rests on."""
    left, right, rules = read_lines(a), read_lines(b), Policy.read(policy) if policy else None
    if html is None:
        comparison = compare(left, right, rules)
    else:
        if html.exists() and any(html.samefile(given) for given in (a, b, policy) if given):
            raise InvalidInput(f"--html would overwrite {html}, which is being compared")
        with needs_extra("server", "--html"):
            from onceward.server.inspector.run_comparison import as_document, side_by_side

        names = [str(a), str(b)] if a.name == b.name else [a.name, b.name]
        view = side_by_side(left, right, names, rules)
        html.write_text(as_document(view), "utf-8")
        comparison = view.comparison
    show(comparison, as_json, lambda result: say("\n".join(comparison_lines(result))))
    if (comparison.strict_verdict if strict else comparison.verdict) != "equivalent":
        raise typer.Exit(1)
