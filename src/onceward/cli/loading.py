"""Finds the actions in a user's module, for `--actions`."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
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
        actions = [
            value for value in vars(load_module(name, "--actions")).values() if isinstance(value, Action)
        ]
        if not actions:
            raise InvalidInput(f"{name} has no action at its top level; declare one with @onceward.action")
        for action in actions:
            if found.setdefault(action.name, action) is not action:
                raise InvalidInput(f"two different actions are named {action.name!r}")
    return list(found.values())


def load_module(name: str, option: str) -> ModuleType:
    """Runs a dotted module or a `.py` file. `option` is the one that named it, for the error."""
    file = Path(name).resolve() if name.endswith(".py") else None
    # As `python FILE` and `python -m MODULE` would, so that the module finds its neighbours.
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:
        return _run(file) if file else importlib.import_module(name)
    except Exception as error:
        raise InvalidInput(f"{option} {name} cannot be loaded: {type(error).__name__}: {error}") from error


def _run(file: Path) -> ModuleType:
    # Not under its own name, which may be that of a module already loaded, such as email.
    spec = importlib.util.spec_from_file_location(f"onceward_actions_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
