import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from onceward.cli.options import Db, open_store
from onceward.cli.output import say, tell
from onceward.core.errors import InvalidInput, NotFound
from onceward.core.values import check_name
from onceward.hook import protocol
from onceward.hook.project import memory_name
from onceward.hook.run import Hook

_UsageError = typer.BadParameter.__mro__[1]  # Typer does not export it
_Memory = Annotated[
    str | None, typer.Option("--memory", metavar="NAME", help="One memory, in place of each project's own.")
]
_Tokens = Annotated[
    int,
    typer.Option(metavar="N", min=200, max=protocol.MOST_TOKENS, help="The most context to supply at once."),
]
_Seconds = Annotated[
    float, typer.Option(metavar="N", min=0.1, max=protocol.MOST_SECONDS, help="When the hook gives up.")
]


class _NeverBlocking(TyperGroup):
    """A command that survives a wrong option, since status 2 would tell an assistant to refuse the prompt."""

    def make_context(self, info_name: str | None, args: list[str], *rest: Any, **keys: Any) -> Any:
        is_hook = not self.commands.keys() & set(args)
        try:
            return super().make_context(info_name, args, *rest, **keys)
        except Exception as error:
            if not is_hook or not isinstance(error, _UsageError):
                raise
            _finish(protocol.reply("", "", [f"the hook's command is wrong: {error}"]))


app = typer.Typer(cls=_NeverBlocking)


@app.callback(invoke_without_command=True)
def hook(
    context: typer.Context,
    db: Db = None,
    memory: _Memory = None,
    tokens: _Tokens = protocol.DEFAULT_TOKENS,
    seconds: _Seconds = protocol.DEFAULT_SECONDS,
) -> None:
    """Give Claude Code or Codex a memory. The assistant runs this, once `hook install` has told it to."""
    if context.invoked_subcommand:
        return
    if sys.stdin and sys.stdin.isatty():
        raise InvalidInput("an assistant runs this command; `onceward hook install` sets that up")
    opening = partial(open_store, db, create=True, embedder=None, reranker=None)
    running = Hook(opening, memory, tokens, seconds)
    reply = running.answer(lambda: sys.stdin.buffer.read())
    if running.is_still_reading:
        reply["systemMessage"] += f"; {_index_in_background(db, str(running.memory_name))}"
    _finish(reply)


def _index_in_background(db: str | None, memory: str) -> str:
    """The first search after a large import stores the indexes. One that is always given up never would."""
    import subprocess

    search = [sys.executable, "-P", "-m", "onceward", "recall", "index", "--no-embed", f"--memory={memory}"]
    environment = {**os.environ, "ONCEWARD_RERANKER": "", **({"ONCEWARD_DB": db} if db else {})}
    nowhere = subprocess.DEVNULL
    try:
        subprocess.Popen(
            search, stdin=nowhere, stdout=nowhere, stderr=nowhere, env=environment, start_new_session=True
        )
    except OSError as error:
        return f"`onceward recall` would build its indexes, but could not be started: {error}"
    return "its indexes are now being built in the background"


def _finish(reply: dict[str, Any]) -> NoReturn:
    """Exits without waiting for work that was given up. Its transaction is then rolled back."""
    try:
        print(json.dumps(reply), flush=True)
        if "systemMessage" in reply:
            tell(reply["systemMessage"])
    finally:
        os._exit(0)


@app.command()
def install(
    assistants: Annotated[
        list[str] | None,
        typer.Argument(metavar="[claude|codex]...", help="By default, those whose settings folder exists."),
    ] = None,
    project: Annotated[bool, typer.Option("--project", help="Only for the project in this folder.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the hook out again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Make the change without asking.")] = False,
    db: Annotated[
        str | None, typer.Option(metavar="PATH|URL", help="The hook's store, in place of the default one.")
    ] = None,
    memory: _Memory = None,
    tokens: _Tokens = protocol.DEFAULT_TOKENS,
    seconds: _Seconds = protocol.DEFAULT_SECONDS,
) -> None:
    """Show the change to the assistants' settings, and make it if you agree."""
    from onceward.hook.settings import ASSISTANTS, hook_command, planned

    if unknown := set(assistants or ()) - set(ASSISTANTS):
        raise InvalidInput(f"the assistants are {' and '.join(ASSISTANTS)}, and {min(unknown)!r} is neither")
    names = assistants or [name for name, each in ASSISTANTS.items() if each.settings().parent.is_dir()]
    if not names:
        raise NotFound("neither Claude Code nor Codex has a settings folder here; name one: claude or codex")
    command = None if undo else hook_command(_options(db, memory, tokens, seconds))
    paths = {name: ASSISTANTS[name].settings(Path.cwd() if project else None) for name in names}
    changes = {name: change for name, path in paths.items() if (change := planned(path, command))}
    for name, path in paths.items():
        say(changes[name].diff() if name in changes else f"{path} needs no change")
    if changes and not yes and not _agrees():
        tell("nothing was changed; --yes makes the change without asking")
        raise typer.Exit(1)
    for name, change in changes.items():
        change.apply()
        say(f"changed {change.path}")
        if name == "codex" and not undo:
            say("Codex runs a new hook once you have trusted it: use /hooks there")


@app.command("memory")
def name_memory() -> None:
    """Print the name of the memory that the hook keeps for this folder's project."""
    say(memory_name(Path.cwd()))


def _options(db: str | None, memory: str | None, tokens: int, seconds: float) -> list[str]:
    from onceward.formats.transcripts.secrets import mask

    if db and "://" in db and mask(db) != db:
        raise InvalidInput(
            "a password must not go in the settings; use ~/.pgpass, or set ONCEWARD_DB instead"
        )
    given = {
        "--db": db and (db if "://" in db else str(Path(db).expanduser().resolve())),
        "--memory": memory is not None and check_name(memory, "a memory's name"),
        "--tokens": tokens != protocol.DEFAULT_TOKENS and str(tokens),
        "--seconds": seconds != protocol.DEFAULT_SECONDS and f"{seconds:g}",
    }
    return [f"{flag}={value}" for flag, value in given.items() if value]


def _agrees() -> bool:
    try:
        return input("Make this change? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        say()
        return False
