"""An action as a tool: its JSON Schema comes from the signature of its function."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from onceward.actions import Action
from onceward.core.errors import InvalidInput
from onceward.models.chat import Tool

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_ADVICE = "Calling it again with the same arguments is safe, and gives its status."


def tool_of(action: Action) -> Tool:
    if not isinstance(action, Action):
        raise InvalidInput(f"{action!r} is not an action; declare it with @onceward.action(...)")
    if not _NAME.fullmatch(action.name):
        raise InvalidInput(f"as a tool, {action.name!r} needs a name of up to 64 letters, digits, _ or -")
    return Tool(action.name, f"{action.description}\n{_ADVICE}".strip(), _parameters(action))


def _parameters(action: Action) -> Mapping[str, Any]:
    from pydantic import ConfigDict, Field, PydanticUserError, create_model

    parameters = action.signature.parameters.values()
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD and _is_for_the_model(each)]
    # Under aliases, since an argument may be called `schema` or `_id`, which pydantic keeps for itself.
    fields: dict[str, Any] = {
        f"field{number}": (
            _type_of(each),
            Field(... if each.default is each.empty else each.default, alias=each.name),
        )
        for number, each in enumerate(named)
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    try:
        model = create_model(
            "Arguments", __config__=ConfigDict(extra="allow" if takes_any else "forbid"), **fields
        )
        schema: dict[str, Any] = model.model_json_schema()
    except PydanticUserError as error:
        problem = error.message.splitlines()[0]
        raise InvalidInput(f"the arguments of {action.name!r} cannot be given as JSON: {problem}") from None
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return schema


def _is_for_the_model(parameter: inspect.Parameter) -> bool:
    """A default that is not JSON, such as a client object, belongs to the code."""
    default = parameter.default
    return default is parameter.empty or isinstance(default, str | int | float | list | tuple | dict | None)


def _type_of(parameter: inspect.Parameter) -> Any:
    if parameter.annotation is not parameter.empty and not isinstance(parameter.annotation, str):
        return parameter.annotation
    return type(parameter.default) if isinstance(parameter.default, str | bool) else Any
