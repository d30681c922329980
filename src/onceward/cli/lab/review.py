from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onceward.cli.lab_options import Seed, load_system
from onceward.cli.options import AsJson
from onceward.cli.output import say, say_table, show

if TYPE_CHECKING:
    from onceward.lab.review import Review


def command(
    file: Annotated[Path, typer.Argument(help="The design and its promises, in YAML, JSON or TOML.")],
    system: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:FACTORY", help="What the file's mechanism 'system' stands for; it is run."
        ),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Name the promises that a memory design cannot keep. Exits 1 if there are any."""
    from onceward.lab.review import review

    result = review(file, load_system(system) if system else None, seed=seed)
    show(result, as_json, _render)
    if not result.passed:
        raise typer.Exit(1)


def _render(result: "Review") -> None:
    broken = [verdict for verdict in result.promises if not verdict.kept]
    if result.promises:
        rows = ((v.object, v.mechanism, v.promise, "kept" if v.kept else "BROKEN") for v in result.promises)
        say_table(("object", "mechanism", "promise", "verdict"), rows)
        say()
    for verdict in broken:
        say(f"{verdict.object} cannot promise {verdict.promise}: {verdict.reason}.")
        for collision in verdict.collisions[:1]:
            say("\n".join(f"  {line}" for line in str(collision).split("\n")))
        say()
    for missing in result.missing_invariants:
        say(f"{missing.object} lacks the invariant {missing.invariant}: {missing.consequence}.")
    if result.missing_invariants:
        say()
    if result.classes:
        cases = (
            (", ".join(c.questions), c.events, c.symbols, f"{c.classes:,}", c.bits) for c in result.classes
        )
        say_table(("questions", "events", "symbols", "classes", "least bits"), cases)
        say()
    if (size := result.attention_cache_bytes) is not None:
        say(f"The history in an attention cache: {size:,} bytes ({size / 2**30:.4g} GiB).\n")
    say(f"{len(broken) or 'None'} of {len(result.promises)} promises broken.")
