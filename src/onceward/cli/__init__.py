"""The command line. Each module in `commands` is one command, and only the one called for is imported."""

import os
import pkgutil
import sys
from importlib import import_module

import typer

from onceward.cli import commands
from onceward.cli.output import complain
from onceward.core.errors import Error

BAD_INPUT = 2


def command_names() -> list[str]:
    return [module.name.removesuffix("_") for module in pkgutil.iter_modules(commands.__path__)]


def build(only: str | None = None) -> typer.Typer:
    """A command's module defines `command`, a function, or `app`, a group of them."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for module_info in pkgutil.iter_modules(commands.__path__):
        name = module_info.name.removesuffix("_")
        if only in (None, name):
            module = import_module(f"{commands.__name__}.{module_info.name}")
            if hasattr(module, "app"):
                app.add_typer(module.app, name=name)
            else:
                app.command(name)(module.command)
    return app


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
    only = arguments[0] if arguments and arguments[0] in command_names() else None
    try:
        build(only)(arguments, prog_name="onceward")
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Error, OSError) as error:
        complain(error)
        sys.exit(BAD_INPUT)
