"""A filter's and an event's keywords as parameters of an endpoint, with the types that they have in JSON."""

from typing import Annotated, Any, get_type_hints

from pydantic import Field, WithJsonSchema

from onceward.core.facts import FACT_KEYS
from onceward.core.keywords import EVENT_KEYWORDS, FILTER_KEYS, EventKeys, FilterKeys, Form, Keyword

_Json = dict[str, Any]
_IN_A_BODY: dict[Form, Any] = {
    "text": str,
    "texts": list[str],
    "time": str,
    "number": int,
    "object": _Json,
    "name-test": str | _Json,
    "text-test": str | _Json,
    "tags-test": list[str] | str | _Json,
}
# Operators and objects do not read well in a URL, so they are left out there.
_IN_A_URL: dict[Form, Any] = {
    "time": str,
    "number": int,
    "name-test": str,
    "text-test": str,
    "tags-test": list[str],
}
_USAGE: dict[Form, str] = {"time": ". ISO 8601; without an offset, in the memory's time zone"}
_FACT = {
    "type": "object",
    "description": f"{EVENT_KEYWORDS['fact'].meaning}. Its keys: {', '.join(FACT_KEYS)}",
    "properties": {"field": {"type": "string"}, "value": {}, "committed": {"type": "boolean"}},
    "required": ["field", "committed"],
}


def parameters_for(keys: type, *, in_url: bool) -> dict[str, Any]:
    """The parameters that `**name: Unpack[keys]` stands for in an endpoint's signature."""
    if keys is FilterKeys:
        return _typed(FILTER_KEYS, _IN_A_URL if in_url else _IN_A_BODY)
    if keys is EventKeys:
        return _typed(EVENT_KEYWORDS, _IN_A_BODY) | {"fact": Annotated[_Json, WithJsonSchema(_FACT)]}
    return get_type_hints(keys, include_extras=True)


def _typed(keywords: dict[str, Keyword], types: dict[Form, Any]) -> dict[str, Any]:
    return {
        name: Annotated[types[form], Field(description=meaning + _USAGE.get(form, ""))]
        for name, (form, meaning, _) in keywords.items()
        if form in types
    }
