"""YAML as a way of writing JSON: `no`, `12:30` and dates stay text, and aliases cannot blow up."""

import re
from typing import Any

import yaml

from onceward.core import limits
from onceward.formats.limits import DOCUMENT_CHARACTERS, DOCUMENT_VALUES

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9][0-9]{0,17})",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(_Base):  # type: ignore[misc]
    yaml_implicit_resolvers: Any = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{form})\Z")) for tag, form in _SCALARS.items()]
    }


def load_yaml(text: str) -> Any:
    """Raises ValueError, saying where."""
    try:
        _check_size(text)
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_keys(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        if not (mark := error.problem_mark):
            raise ValueError(error.problem) from None
        raise ValueError(f"line {mark.line + 1}: {error.problem}{_hint(text, mark.line)}") from None
    except (yaml.YAMLError, LookupError, AttributeError) as error:
        # The last two are how PyYAML meets a value that does not suit its explicit tag.
        raise ValueError(" ".join(str(error).split())) from None


def _hint(text: str, line: int) -> str:
    """Names the faults that cannot be seen, or that the parser describes in its own terms."""
    lines = text.split("\n", line + 1)[: line + 1]
    if lines[-1].startswith("```"):
        return "; take away the Markdown fence (```)"
    if re.match(" *\t", lines[-1]):
        return "; indent with spaces, not tabs"
    if any(":\xa0" in each for each in lines):
        return "; a no-break space follows a colon, where YAML needs a plain one"
    return ""


def _check_size(text: str) -> None:
    """Measures the document as its aliases would expand it, without expanding them."""
    values = characters = 0
    sizes: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, Loader=_Loader):
        line = f"line {event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise ValueError(f"{line}: *{event.anchor} names no anchor that has ended")
            values, characters = values + sizes[event.anchor][0], characters + sizes[event.anchor][1]
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = (1, len(event.value))
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            sizes[anchor] = (values - values_before, characters - characters_before)
        if len(opened) > limits.JSON_DEPTH:
            raise ValueError(f"{line}: it is nested deeper than the limit of {limits.JSON_DEPTH}")
        if values > DOCUMENT_VALUES or characters > DOCUMENT_CHARACTERS:
            raise ValueError(
                f"{line}: expanded, it passes the limit of {DOCUMENT_VALUES:,} values "
                f"or {DOCUMENT_CHARACTERS:,} characters"
            )


def _check_keys(node: yaml.Node) -> None:
    """PyYAML keeps the last of two equal keys, which would drop a check unseen."""
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: the key {key.value!r} is given twice")
            seen.add(str(key.value))
            _check_keys(value)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check_keys(item)
