from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onceward.cli.import_options import events_in, with_import_options
from onceward.cli.lab_options import SYSTEM_HELP, CommitFilter, Counter, K, Seed, Slots, Window, load_system
from onceward.cli.options import AsJson
from onceward.cli.output import say, say_table, show
from onceward.core.errors import InvalidInput

if TYPE_CHECKING:
    from onceward.lab.collisions import Collisions


@with_import_options
def command(
    *,
    system: Annotated[str, typer.Option(metavar="NAME", help=SYSTEM_HELP)] = "onceward",
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your history, in place of a generated one.")
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="N", help="Events to generate; 300 by default.")] = None,
    seed: Seed = 0,
    family: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this family of questions; repeat it.")
    ] = None,
    perturbation: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this way of making pairs; repeat it.")
    ] = None,
    shrink_attempts: Annotated[
        int, typer.Option(metavar="N", help="The most pairs to play in shrinking one collision.")
    ] = 400,
    window: Window = 128,
    k: K = 8,
    commit_filter: CommitFilter = False,
    slots: Slots = 1,
    counter: Counter = False,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Find histories that a memory answers alike, though their answers differ. Exits 1 if there are any."""
    from onceward.lab import find_collisions
    from onceward.lab.histories import Stream
    from onceward.lab.mechanisms import Design

    if reading and not events:
        raise InvalidInput("the options for reading files need --events FILE")
    if events and size is not None:
        raise InvalidInput("--size is for a generated history; leave it out with --events")
    history: Iterable[Any] | None = (
        events_in(events, reading) if events else None if size is None else Stream(size, seed)
    )
    design = Design(window=window, k=k, commit_filter=commit_filter, slots=slots, counter=counter)
    found = find_collisions(
        load_system(system, design),
        history,
        families=family or None,
        perturbations=perturbation or None,
        seed=seed,
        shrink_attempts=shrink_attempts,
    )
    show(found, as_json, _render)
    if found.collisions:
        raise typer.Exit(1)


def _render(found: "Collisions") -> None:
    say(f"{found}\n")
    rows = ((family, *astuple(tally)) for family, tally in found.families.items())
    say_table(("family", "asked", "collided", "wrong", "abstained"), rows)
