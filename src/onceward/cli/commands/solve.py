"""`onceward solve`: work through a list of tasks."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from onceward import tasks
from onceward.cli.model_options import (
    ContextTokens,
    ModelName,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import AsJson, Db, MemoryName, NoEmbed, open_memory
from onceward.cli.output import progress, say, say_json, show, tell_notes
from onceward.core.errors import InvalidInput
from onceward.formats.parsers import read_text
from onceward.memory import Memory
from onceward.tasks.prompts import GENERATOR
from onceward.tasks.scorers import SCORERS, find_scorer
from onceward.tasks.settings import APPROACHES
from onceward.tasks.task import read_tasks


def _option(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def command(
    file: Annotated[Path, typer.Argument(metavar="TASKS", help="JSON Lines or CSV: input, optional target.")],
    approach: Annotated[str, _option("Run", "NAME", f"One of {', '.join(APPROACHES)}.")] = "playbook",
    scorer: Annotated[str, _option("Run", "NAME", f"{', '.join(SCORERS)}, or FILE.py:FUNCTION.")] = "exact",
    run: Annotated[
        str | None, _option("Run", "NAME", "The run to begin or resume; FILE-APPROACH.", "--run")
    ] = None,
    out: Annotated[Path | None, _option("Run", "FILE", "Write the results here, as JSON Lines.")] = None,
    control: Annotated[
        bool, _option("Run", None, "Also solve with no memory, and compare.", "--control")
    ] = False,
    limit: Annotated[int | None, _option("Run", "N", "Stop after this many tasks.")] = None,
    shuffle: Annotated[int | None, _option("Run", "SEED", "Shuffle the tasks with this seed.")] = None,
    rounds: Annotated[int, _option("Run", "N", "Attempts at each task; the last is scored.")] = 1,
    continue_from: Annotated[Path | None, _option("Run", "FILE", "Take over a results file's rows.")] = None,
    tokens: Annotated[int | None, _option("Memory", "N", "The budget for memory in a prompt.")] = None,
    k: Annotated[int, _option("Memory", "N", "How many earlier tasks to retrieve.", "--k", "-k")] = 3,
    gate: Annotated[
        str, _option("Memory", "NAME", "What admits a change: verifier, approval, none.")
    ] = "verifier",
    guards: Annotated[
        bool, _option("Memory", None, "Guard a whole sheet as a playbook is.", "--guards")
    ] = False,
    initial_sheet: Annotated[Path | None, _option("Memory", "FILE", "A sheet to start from.")] = None,
    embeddings: Annotated[Path | None, _option("Memory", "FILE", "An input,tokens,embedding CSV.")] = None,
    validation: Annotated[
        Path | None, _option("Memory", "FILE", "Roll back what does worse on these.")
    ] = None,
    validate_every: Annotated[int, _option("Memory", "N", "Tasks between validations.")] = 1,
    instructions: Annotated[str | None, _option("Prompts", "TEXT", "Words to put before each task.")] = None,
    generator_template: Annotated[Path | None, _option("Prompts", "FILE", "Your prompt for solving.")] = None,
    curator_template: Annotated[Path | None, _option("Prompts", "FILE", "Your prompt for curating.")] = None,
    run_code: Annotated[
        bool, _option("Code", None, "Run the Python that the model writes.", "--run-code")
    ] = False,
    code_seconds: Annotated[float, _option("Code", "N", "Its time limit.")] = 10.0,
    code_memory_mb: Annotated[int, _option("Code", "N", "Its memory limit.")] = 1024,
    bubblewrap: Annotated[bool, _option("Code", None, "Contain it, if bubblewrap is installed.")] = True,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    max_tokens: Annotated[int | None, _option("Model", "N", "The longest answer.")] = None,
    curator_tokens: Annotated[int | None, _option("Model", "N", "The curator's longest reply.")] = None,
    temperature: Annotated[float | None, _option("Model", "T", "The server's own by default.")] = None,
    no_embed: NoEmbed = False,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Solve a list of tasks, carrying what is learnt from each to the next. Run it again to resume."""
    sandbox = tasks.Sandbox(seconds=code_seconds, memory_mb=code_memory_mb, bubblewrap=bubblewrap)
    settings = tasks.Settings(
        approach=approach,
        scorer=scorer,
        gate=gate,
        guards=guards,
        k=k,
        rounds=rounds,
        tokens=tokens,
        max_tokens=max_tokens,
        curator_tokens=curator_tokens,
        temperature=temperature,
        shuffle=shuffle,
        instructions=instructions,
        initial_sheet=read_text(initial_sheet) if initial_sheet else None,
        generator_template=read_text(generator_template) if generator_template else GENERATOR,
        curator_template=read_text(curator_template) if curator_template else None,
        embeddings=embeddings,
        validate_every=validate_every,
        sandbox=sandbox if run_code else None,
    )
    listed, name = read_tasks(file), run or f"{file.stem}-{approach}"
    if control and find_scorer(scorer).needs_target and all(task.target is None for task in listed):
        raise InvalidInput(f"--control has nothing to compare: no task in {file} has a `target`")
    # Code that is not contained is told of before any of it runs.
    tell_notes(sandbox.check() if run_code else ())
    chat = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens)
    with open_memory(db, memory, create=True, **({"embedder": None} if no_embed else {})) as opened:
        if out:
            _check_out(out, name)

        def solve(settings: tasks.Settings, name: str, **more: Any) -> tasks.Run:
            with progress(name) as advance:
                return tasks.solve(
                    opened, listed, chat, settings, run=name, limit=limit, progress=advance, **more
                )

        done = solve(settings, name, validation=validation or (), continue_from=continue_from or ())
        if out:
            _write(out, opened, name)
        if control:
            _show_with_control(opened, done, solve(_without_memory(settings), f"{name}-control"), as_json)
        else:
            show(done, as_json)


def _without_memory(settings: tasks.Settings) -> tasks.Settings:
    unused: dict[str, Any] = dict.fromkeys(("initial_sheet", "curator_template", "embeddings"))
    return replace(settings, approach="none", gate="none", guards=False, **unused)


def _show_with_control(memory: Memory, run: tasks.Run, control: tasks.Run, as_json: bool) -> None:
    comparison = tasks.compare(tasks.export(memory, run.name), tasks.export(memory, control.name))
    if as_json:
        say_json({"run": run, "control": control, "comparison": comparison})
    else:
        say(f"A is {run.name}, and B is {control.name}\n{comparison}")
    for side, notes in (("A", run.notes), ("B", control.notes)):
        tell_notes(replace(note, message=f"in {side}, {note.message}") for note in notes)
    tell_notes(comparison.notes)


def _check_out(out: Path, run: str) -> None:
    """Checks, before any model is paid, that the file can be written and holds nothing that would be lost."""
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise InvalidInput(f"--out {out} cannot be written: it must be a file in a folder that exists")
    if out.is_file() and out.stat().st_size:
        with out.open("rb") as file:
            if f'"onceward": {json.dumps({"run": run})[:-1]},'.encode() not in file.readline():
                raise InvalidInput(f"--out {out} exists and holds no results of this run; name another file")


def _write(out: Path, memory: Memory, run: str) -> None:
    with out.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row) + "\n" for row in tasks.export(memory, run))
