"""Files that people write by hand and that are read whole: scripts, policies, reviews."""

import json
import tomllib
from pathlib import Path
from typing import Any

from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.formats.reading import read_text
from onceward.formats.reading.sources import PathLike

DOCUMENT_CHARACTERS = 16 * 2**20
_SYNTAXES = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}


def read_document(path: PathLike, *, default: str) -> Any:
    """A whole JSON, YAML or TOML file, told apart by its ending, or else by how it starts."""
    text = read_text(path)
    if len(text) > DOCUMENT_CHARACTERS:
        raise InvalidInput(f"{path} has {len(text):,} characters; the limit is {DOCUMENT_CHARACTERS:,}")
    syntax = _SYNTAXES.get(Path(path).suffix.lower(), "json" if text.lstrip().startswith("{") else default)
    try:
        if syntax == "yaml":
            from onceward.formats.reading.yaml_documents import load_yaml

            return load_yaml(text)
        return tomllib.loads(text) if syntax == "toml" else json.loads(text, object_pairs_hook=_unrepeated)
    except RecursionError:
        raise InvalidInput(f"{path} is nested deeper than the limit of {limits.JSON_DEPTH}") from None
    except ValueError as error:
        raise InvalidInput(f"{path} cannot be read as {syntax.upper()}: {error}") from None


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {key!r} is given twice, and one of its values would be lost")
        value[key] = item
    return value
