"""Files that people write by hand and that are read whole: scripts, policies, reviews, schemas."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from onceward.core import limits
from onceward.core.errors import InvalidInput
from onceward.formats.parsers import read_text
from onceward.formats.parsers.json_stream import json_hint
from onceward.formats.parsers.sources import PathLike
from onceward.formats.parsers.text import check_record, json_parts

_SYNTAXES = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}
# tomllib takes time and memory by the square of a dotted key's length.
_DEEP_TOML_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{limits.JSON_DEPTH}}}"""
)


def read_document(path: PathLike, *, default: str) -> Any:
    """A whole JSON, YAML or TOML file, told apart by its ending, or else by how it starts."""
    text = read_text(path)
    check_record(str(path), 1, len(text), json_parts(text))
    syntax = _SYNTAXES.get(Path(path).suffix.lower(), "json" if text.lstrip().startswith("{") else default)
    if syntax == "json" and not text.strip():
        raise InvalidInput(f"{path} is empty")
    too_deep = InvalidInput(f"{path} is nested deeper than the limit of {limits.JSON_DEPTH}")
    if syntax == "toml" and _DEEP_TOML_KEY.search(text):
        raise too_deep
    try:
        if syntax == "yaml":
            from onceward.formats.parsers.yaml_documents import load_yaml

            return load_yaml(text)
        return tomllib.loads(text) if syntax == "toml" else json.loads(text, object_pairs_hook=_unrepeated)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        hint = json_hint(error) if isinstance(error, json.JSONDecodeError) else ""
        raise InvalidInput(f"{path} cannot be read as {syntax.upper()}: {error}{hint}") from None


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {key!r} is given twice, and one of its values would be lost")
        value[key] = item
    return value
