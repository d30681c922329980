from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from onceward.cli.action_modules import ActionModules, load_actions
from onceward.cli.embedders import models_from_environment
from onceward.cli.model_options import (
    ContextTokens,
    ModelName,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import AsJson, NoEmbed
from onceward.cli.output import progress, show, tell
from onceward.core.errors import InvalidInput
from onceward.runs.files import read_turns
from onceward.runs.player import play
from onceward.runs.policy import BUILT_IN, Policy
from onceward.runs.script import Script
from onceward.tracing.trace_writer import TraceWriter
from onceward.tracing.turn import Turn


def _file(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def _setting(metavar: str, help: str) -> Any:
    return typer.Option(
        metavar=metavar, help=help, rich_help_panel="Settings (else the reference's or script's)"
    )


def command(
    script: Annotated[Path, typer.Argument(help="A JSON or YAML script.")],
    out: Annotated[Path, _file("TRACE", "Where to write the trace.")],
    lockstep: Annotated[Path | None, _file("TRACE", "Start each turn from this run's memory.")] = None,
    replay: Annotated[Path | None, _file("TRACE", "Serve this run's model replies, offline.")] = None,
    policy: Annotated[Path | None, _file("FILE", "The policy that this run will be compared under.")] = None,
    keep: Annotated[Path | None, _file("FILE", "Keep the run's store in this new file.")] = None,
    actions: ActionModules = None,
    live_actions: Annotated[bool, typer.Option("--live-actions", help="Really send actions.")] = False,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    seed: Annotated[int | None, _setting("N", "The sampling seed.")] = None,
    temperature: Annotated[float | None, _setting("T", "The sampling temperature.")] = None,
    tokens: Annotated[int | None, _setting("N", "The budget of each turn's context.")] = None,
    window_tokens: Annotated[int | None, _setting("N", "The budget of the recent turns.")] = None,
    reply_tokens: Annotated[int | None, _setting("N", "The most that a reply may take.")] = None,
    max_steps: Annotated[int | None, _setting("N", "The most steps with tools in a turn.")] = None,
    ranker: Annotated[str | None, _setting("NAME", "hybrid, words or thorough.")] = None,
    without: Annotated[
        list[str] | None, _setting("NAME", "Switch off window, recall, statistics, state, playbook or tools.")
    ] = None,
    no_embed: NoEmbed = False,
    as_json: AsJson = False,
) -> None:
    """Play a script on a clean store, with clock, ids, seed and temperature pinned."""
    _check_not_read(out, script, lockstep, replay, policy)
    parsed = Script.read(script)
    reference = read_turns(lockstep) if lockstep else None
    recorded = read_turns(replay) if replay else None
    if reference and context_tokens is None:
        context_tokens = reference[0].run.settings.get("context_tokens")
    if recorded and model not in (None, name := recorded[0].run.settings.get("model")):
        tell(f"note (other-model): the replies are those recorded from {name}, not {model}")
    settings: dict[str, Any] = {
        "seed": seed,
        "temperature": temperature,
        "ranker": "words" if no_embed else ranker,
        "tokens": tokens,
        "window_tokens": window_tokens,
        "reply_tokens": reply_tokens,
        "max_steps": max_steps,
        "without": without,
    }
    with ExitStack() as cleanup, progress("Playing") as report:
        writers: list[TraceWriter] = []

        def on_turn(turn: Turn) -> None:
            # Opened only now, so that a run which is refused leaves an earlier trace as it was.
            if not writers:
                writers.append(TraceWriter(cleanup.enter_context(out.open("wb"))))
            writers[0].write(turn)
            report(turn.turn - (turn.status == "unfinished"), len(parsed.turns))

        played = play(
            parsed,
            None if replay else open_model(model, model_url, context_tokens, model_timeout, thinking_tokens),
            actions=load_actions(actions),
            live_actions=live_actions,
            lockstep=reference,
            replay=recorded,
            policy=Policy.read(policy) if policy else BUILT_IN,
            keep=keep,
            on_turn=on_turn,
            **models_from_environment(),
            **{name: value for name, value in settings.items() if value is not None},
        )
    show(played, as_json)
    if not played.passed:
        raise typer.Exit(1)


def _check_not_read(out: Path, *inputs: Path | None) -> None:
    for path in filter(None, inputs):
        if out.exists() and path.exists() and out.samefile(path):
            raise InvalidInput(f"--out would overwrite {path}, which this run reads")
