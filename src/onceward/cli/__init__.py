"""The command line: parse, call the library, print.

Each module in `commands` is one command, found by its name, and only the one that is called is imported.
Results go to standard output, and notes and errors to standard error (`output`). The exit status is 1 for a
check that failed, and 2 for bad input or a failure to run.
"""

import sys
from typing import Any

import typer

from onceward.cli import commands
from onceward.cli.discovery import add_commands, modules_of
from onceward.cli.output import complain
from onceward.core.errors import Error

BAD_INPUT = 2


def build(only: str | None = None) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    add_commands(app, commands, only)
    return app


def _with_plain_metavars(command: Any) -> Any:
    """Typer shows Python's types in help, even `<bool>` after a flag that takes no value."""
    for parameter in command.get_params(command.context_class(command)):
        if parameter.metavar is not None:
            continue
        if parameter.param_type_name == "argument":
            parameter.metavar = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
        elif parameter.is_flag:
            parameter.metavar = ""
    for child in getattr(command, "commands", {}).values():
        _with_plain_metavars(child)
    return command


def _subcommand_first(command: Any, arguments: list[str]) -> list[str]:
    """Options belong to the subcommands, but may follow the command's name: `actions --db FILE list`."""
    subcommands = getattr(command, "commands", {})
    with_value = {
        flag
        for subcommand in subcommands.values()
        for parameter in subcommand.params
        if parameter.param_type_name == "option" and not parameter.is_flag
        for flag in parameter.opts
    }
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in with_value else 1
    if at < len(arguments) and arguments[at] in subcommands:
        return [arguments[at], *arguments[:at], *arguments[at + 1 :]]
    if at == len(arguments) > 0 and "list" in subcommands and "--help" not in arguments:
        return ["list", *arguments]
    return arguments


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"onceward {version('onceward')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Print the version and exit."
    ),
) -> None:
    """Memory an agent can act on."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    only = arguments[0] if arguments and arguments[0] in modules_of(commands) else None
    try:
        root = _with_plain_metavars(typer.main.get_command(build(only)))
        if only is not None:
            arguments = [only, *_subcommand_first(root.commands[only], arguments[1:])]
        root(arguments, prog_name="onceward")
    except (Error, OSError) as error:
        complain(error)
        sys.exit(BAD_INPUT)
