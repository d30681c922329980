from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onceward.cli.import_options import events_in, with_import_options
from onceward.cli.lab_options import SYSTEM_HELP, CommitFilter, Counter, K, Seed, Slots, Window, load_system
from onceward.cli.options import AsJson
from onceward.cli.output import say, say_json, say_table, tell_notes
from onceward.core.errors import InvalidInput

if TYPE_CHECKING:
    from onceward.lab.canyon import Score

_COMPARED = ("replay", "window", "retrieval", "summary", "state", "onceward")


@with_import_options
def command(
    *,
    events: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your history, in place of a generated one.")
    ] = None,
    questions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Questions about it, in place of drawn ones.")
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="N", help="Events to generate; 4,096 by default.")
    ] = None,
    seed: Seed = 0,
    count: Annotated[int, typer.Option(metavar="N", help="Questions to draw in each family.")] = 256,
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Score only this; repeat it. {SYSTEM_HELP}")
    ] = None,
    window: Window = 128,
    k: K = 8,
    commit_filter: CommitFilter = False,
    slots: Slots = 1,
    counter: Counter = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Try each intervention in turn.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Sweep, and draw it as SVG.")] = None,
    as_json: AsJson = False,
    reading: dict[str, Any],
) -> None:
    """Score memory mechanisms on one stream of events and four families of questions."""
    from onceward.lab.canyon import Exam, interventions, score, sweep_plot
    from onceward.lab.mechanisms import Design

    if questions and not events:
        raise InvalidInput("--questions needs --events, the history that they are about")
    if reading and not events:
        raise InvalidInput("the options for reading files need --events FILE")
    if events and size is not None:
        raise InvalidInput("--size is for a generated history; leave it out with --events")
    if system and (sweep or plot):
        raise InvalidInput("a sweep is of the built-in mechanisms; leave out --system")
    if plot and plot.suffix.lower() != ".svg":
        raise InvalidInput(f"the plot is SVG, so name its file {plot.stem}.svg")
    design = Design(window=window, k=k, commit_filter=commit_filter, slots=slots, counter=counter)
    factories = {name: load_system(name, design) for name in system or _COMPARED}
    if events:
        exam = Exam.read(events_in(events, reading), questions, seed=seed, count=count)
    else:
        exam = Exam.generate(size=4096 if size is None else size, seed=seed, count=count)

    if sweep or plot:
        points = interventions.sweep(exam, design)
        if plot:
            plot.write_text(sweep_plot.as_svg(points), encoding="utf-8")
        scores = [point.score for point in points]
        names = [f"{point.score.mechanism} {point.intervention}={point.label}" for point in points]
        result: Sequence[object] = points
    else:
        result = scores = [score(factory, exam, name=name) for name, factory in factories.items()]
        names = list(factories)
    if as_json:
        say_json(result)
    else:
        _render(names, scores)
    tell_notes(exam.notes)


def _render(names: Sequence[str], scores: Sequence["Score"]) -> None:
    families = list(scores[0].right)

    def row(score: "Score", verdict: str) -> list[str]:
        return ["-" if share is None else f"{share:g}" for share in getattr(score, verdict).values()]

    named = list(zip(names, scores, strict=True))
    say_table(
        ("% right", *families, "bytes kept", "tokens shown"),
        ((name, *row(s, "right"), f"{s.bytes_kept:,}", f"{s.tokens_shown:,}") for name, s in named),
    )
    for verdict in ("wrong", "abstained"):
        say()
        say_table((f"% {verdict}", *families), ((name, *row(s, verdict)) for name, s in named))
