"""Loads a user's own Python, named as a module or a file."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from onceward.core.errors import InvalidInput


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
    spec = importlib.util.spec_from_file_location(f"onceward_user_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
