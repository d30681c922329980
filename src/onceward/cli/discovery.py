"""Turns a package of modules into commands."""

import pkgutil
from importlib import import_module
from types import ModuleType

import typer


def modules_of(package: ModuleType) -> dict[str, str]:
    """Each command's name and its module. A keyword takes an underscore: `import_`."""
    found = pkgutil.iter_modules(package.__path__)
    return {module.name.removesuffix("_"): f"{package.__name__}.{module.name}" for module in found}


def add_commands(app: typer.Typer, package: ModuleType, only: str | None = None) -> None:
    """A command's module defines `command`, a function, or `app`, a group of them."""
    for name, path in modules_of(package).items():
        if only in (None, name):
            module = import_module(path)
            if hasattr(module, "app"):
                app.add_typer(module.app, name=name)
            else:
                app.command(name)(module.command)
