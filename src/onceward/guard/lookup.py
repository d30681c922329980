"""A tool of the same server that tells whether a call has had its effect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from onceward.actions.policy import judge, parse_rules
from onceward.actions.record import Record
from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys, check_name
from onceward.guard.jsonrpc import text_of

_KEY = "$KEY"


@dataclass(frozen=True)
class Lookup:
    """A tool that tells whether a call had its effect.

    In `arguments` and `found`, "$NAME" stands for an argument of the call and "$KEY" for its key.
    """

    tool: str
    arguments: Mapping[str, Any]
    found: Mapping[str, Any]

    @classmethod
    def parse(cls, given: object) -> "Lookup":
        if not isinstance(given, Mapping):
            raise InvalidInput(f"lookup must be a mapping of tool, arguments and found, not {given!r}")
        check_keys(given, ("tool", "arguments", "found"), "lookup")
        arguments, found = given.get("arguments") or {}, given.get("found")
        if not isinstance(arguments, Mapping):
            raise InvalidInput(f"the lookup's arguments must be a mapping, not {arguments!r}")
        # Many tools report "not found" as a success, so a result alone proves nothing.
        if not isinstance(found, Mapping) or not found:
            raise InvalidInput(
                "lookup needs 'found': tests that its result passes only if the call had its effect, "
                "such as {status: succeeded}"
            )
        _passes(found, {})
        return cls(check_name(given.get("tool"), "the lookup's tool"), arguments, found)

    @property
    def argument_names(self) -> list[str]:
        return [name[1:] for name in _placeholders([self.arguments, self.found]) if name != _KEY]

    def params_for(self, record: Record) -> dict[str, Any]:
        return {"name": self.tool, "arguments": _filled(self.arguments, record)}

    def finding(self, result: Mapping[str, Any], record: Record) -> Mapping[str, Any] | None:
        """What the lookup's result holds, if that shows that the operation has had its effect."""
        fields = _fields_of(result)
        return fields if _passes(_filled(self.found, record), fields) else None


def _fields_of(result: Mapping[str, Any]) -> Mapping[str, Any]:
    """Its structured content, or else its text as a JSON object, or else its text as the field `text`."""
    if isinstance(structured := result.get("structuredContent"), Mapping):
        return structured
    text = text_of(result)
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError:
        parsed = None
    return parsed if isinstance(parsed, Mapping) else {"text": text}


def _passes(tests: Mapping[str, Any], fields: Mapping[str, Any]) -> bool:
    return judge(parse_rules([{"arguments": tests, "then": "allow"}]), "lookup", "guard", fields) == "allow"


def _placeholders(template: Any) -> Iterator[str]:
    if isinstance(template, Mapping | list):
        for item in template.values() if isinstance(template, Mapping) else template:
            yield from _placeholders(item)
    elif isinstance(template, str) and template.startswith("$"):
        yield template


def _filled(template: Any, record: Record) -> Any:
    if isinstance(template, Mapping):
        return {name: _filled(item, record) for name, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, record) for item in template]
    if not (isinstance(template, str) and template.startswith("$")):
        return template
    if template == _KEY:
        return record.key
    if template[1:] not in record.arguments:
        raise InvalidInput(f"the call had no argument {template[1:]!r}")
    return record.arguments[template[1:]]
