import typer

from onceward.cli import lab
from onceward.cli.discovery import add_commands

app = typer.Typer(no_args_is_help=True, help="Experiments on what a memory design can and cannot keep.")
add_commands(app, lab)
