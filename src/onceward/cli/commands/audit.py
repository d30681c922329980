from pathlib import Path
from typing import Annotated

import typer

from onceward.cli.options import AsJson
from onceward.cli.output import say, say_table, show, tell
from onceward.runs.files import read_turns
from onceward.runs.reports import audit_lines, figure
from onceward.runs.trace_audit import Audit, audit

_MEASURES = ("input_tokens", "output_tokens", "cost_usd", "latency_ms")


def command(
    trace: Annotated[Path, typer.Argument(help="A trace in JSON Lines, Onceward's or anyone's.")],
    input: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field with a turn's input; guessed by default.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also fail on a suspected fallback.")] = False,
    otlp: Annotated[
        str | None, typer.Option(metavar="URL", help="Also send the turns to this OpenTelemetry collector.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report a trace's fallbacks, labelled or not, its unfinished turns, and its cost as it grows."""
    result = audit(trace, input=input)
    show(result, as_json, _render)
    if otlp:
        from onceward.tracing.otel import send_spans

        tell(f"sent {send_spans(read_turns(trace), otlp):,} spans")
    if not result.sound or (strict and result.repeats):
        raise typer.Exit(1)


def _render(result: Audit) -> None:
    if result.growth or result.by_turn[0].status:
        rows = (
            [
                turn.turn,
                turn.status,
                *(figure(getattr(turn, m), m) for m in _MEASURES),
                ",".join(turn.fallbacks),
            ]
            for turn in result.by_turn
        )
        say_table(["turn", "status", *_MEASURES, "fallbacks"], rows)
        say()
    say("\n".join(audit_lines(result)))
