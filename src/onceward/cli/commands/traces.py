import json
from typing import Annotated

import typer

from onceward.cli.options import AsJson, Db, MemoryName, open_memory
from onceward.cli.output import say_table, show
from onceward.core.errors import NotFound
from onceward.core.times import iso
from onceward.runs.reports import figure
from onceward.tracing import RunSummary


def command(
    run: Annotated[str | None, typer.Argument(help="A thread of `chat`, or the id of a run.")] = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List an agent's stored runs, or print one as a trace for `audit` and `compare`."""
    with open_memory(db, memory, embedder=None) as opened:
        if run is None:
            show({"runs": opened.traces.runs()}, as_json, lambda listed: _render(listed["runs"]))
        elif not opened.traces.page(run, limit=1).total:
            raise NotFound(f"no run has the id {run!r}; `onceward traces` lists them")
        else:
            for turn in opened.traces.turns(run):
                print(json.dumps(turn.to_dict()))


def _render(runs: tuple[RunSummary, ...]) -> None:
    rows = (
        [
            run.id,
            iso(run.ended_at),
            run.turns,
            run.not_finished,
            run.fallbacks,
            figure(run.cost_usd, "cost_usd"),
        ]
        for run in runs
    )
    say_table(["run", "last turn", "turns", "not finished", "fallbacks", "cost"], rows)
