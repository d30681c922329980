"""Public names that a package imports on first use, to keep start-up short."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def lazy_names(package: str, modules: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A `__getattr__` for the package, given the names that each of its modules holds.

    A module that is listed with no names is itself the attribute.
    """
    homes = {name: module for module, names in modules.items() for name in names or [module]}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name]}")
        return getattr(module, name) if modules[homes[name]] else module

    return load
