"""Finds the actions in a user's module, for `--actions`."""

from typing import Annotated

import typer

from onceward.actions import Action
from onceward.core.errors import InvalidInput

ActionModules = Annotated[
    list[str] | None,
    typer.Option(
        "--actions", metavar="MODULE", help="A Python module or file that declares actions; it is run."
    ),
]


def load_actions(modules: list[str] | None) -> list[Action]:
    found: dict[str, Action] = {}
    for name in modules or ():
        from onceward.formats.modules import load_module  # `formats` is slow to import

        actions = [
            value for value in vars(load_module(name, "--actions")).values() if isinstance(value, Action)
        ]
        if not actions:
            raise InvalidInput(f"{name} has no action at its top level; declare one with @onceward.action")
        for action in actions:
            if found.setdefault(action.name, action) is not action:
                raise InvalidInput(f"two different actions are named {action.name!r}")
    return list(found.values())
