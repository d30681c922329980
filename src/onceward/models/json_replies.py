"""Finding the JSON object in what a model wrote. The result is the right object or a labelled failure."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import canonical_json, dump_json
from onceward.models.chat import ModelError

# The call itself worked when one of these is its cause: only the reading of its text failed.
PARSING_CAUSES = frozenset({"no-json", "bad-json", "cut-off-json", "ambiguous-json", "wrong-shape"})

_OPENING = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:|\Z)""")
_BRACE_OR_STRING = re.compile(r'[{}]|"(?>[^"\\]|\\.?)*+(?:"|\Z)', re.DOTALL)


def parse_object(text: str, schema: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The one object in `text` that fits `schema`, wherever prose, fences or reasoning put it.

    Nothing is repaired or guessed. An object that fits is not taken while another that looks like the
    answer is broken or differs, since the first may only be the model's example of an empty one.
    """
    required = (schema or {}).get("required", ())
    found: dict[str, dict[str, Any]] = {}
    beside: ModelError | None = None
    for span in _spans(_without_reasoning(text)):
        try:
            value = _decoded(span, schema)
        except ModelError as error:
            if span.strip("{} \n") and (not required or any(key in span for key in required)):
                raise
            beside = error
        else:
            found[canonical_json(value)] = value
    if len(found) > 1:
        raise ModelError("ambiguous-json", f"the reply holds {len(found)} different objects that fit")
    if not found:
        raise beside or ModelError("no-json", "the reply holds no JSON object")
    return next(iter(found.values()))


def misfit(value: Any, schema: Mapping[str, Any]) -> str | None:
    """Where and how a value breaks a JSON Schema, or None if it fits."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    error = best_match(Draft202012Validator(schema).iter_errors(value))
    if error is None:
        return None
    place = ".".join(map(str, error.absolute_path))
    return f"{place}: {error.message[:300]}" if place else error.message[:300]


def _without_reasoning(text: str) -> str:
    if not text.lstrip().startswith("<think>"):
        return text
    _, ended, answer = text.partition("</think>")
    if not ended:
        raise ModelError("cut-off-json", "the reply ends inside its reasoning")
    return answer


def _spans(text: str) -> Iterator[str]:
    """Each outermost stretch from a brace that opens like an object to the brace that closes it."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        for token in _BRACE_OR_STRING.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                position = token.end()
                break
        else:
            raise ModelError("cut-off-json", "the reply ends inside a JSON object")
        yield text[opening.start() : position]


def _decoded(span: str, schema: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        # Models often leave a real newline inside a string, which can mean only one thing.
        value: dict[str, Any] = json.loads(span, strict=False, object_pairs_hook=_without_repeats)
        dump_json(value, "it")
    except (ValueError, InvalidInput, RecursionError) as error:
        raise ModelError("bad-json", f"the reply's object is not usable JSON: {error}") from None
    if schema and (problem := misfit(value, schema)):
        raise ModelError("wrong-shape", f"the reply's object is not as asked: {problem}")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("a key is given twice")
    return value
