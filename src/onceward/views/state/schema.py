"""A memory's optional schema: each field's type, its transitions and who may commit it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from onceward.core.errors import Conflict, Denied, InvalidInput, quoting_stored
from onceward.core.values import canonical_json, check_keys, dump_json, load_json, nearest
from onceward.ledger.transaction import Transaction

SETTING = "state-schema"
_RULES = ("x-transitions", "x-initial", "x-committers")
# Facts change one at a time, so no keyword that relates two fields could be kept.
_ABOUT_FIELDS = ("properties", "patternProperties", "additionalProperties", "$defs", "definitions")
_ACCEPTED = (*_ABOUT_FIELDS, "$schema", "$id", "$comment", "type", "title", "description", "required")
# The formats that are checked the same whichever optional packages are installed.
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")


class Schema:
    def __init__(self, document: Mapping[str, Any]) -> None:
        from jsonschema import Draft202012Validator, FormatChecker
        from referencing import Registry

        formats = FormatChecker(_FORMATS)
        formats.checks("date-time", raises=ValueError)(_is_date_time)
        rules = {key: document[key] for key in _ABOUT_FIELDS if key in document}
        # With a registry of its own, the validator fetches no reference from the network.
        self._validator = Draft202012Validator(rules, registry=Registry(), format_checker=formats)
        self._fields: Mapping[str, Any] = document.get("properties", {})

    def _rule(self, field: str, name: str) -> Any:
        rules = self._fields.get(field)
        return rules.get(name) if isinstance(rules, dict) else None

    def fault(self, field: str, value: Any) -> str | None:
        """Why the field cannot have this value, if it cannot."""
        from jsonschema.exceptions import best_match

        try:
            error = best_match(self._validator.iter_errors({field: value}))
        except RecursionError:
            return "the schema refers to itself without end"
        if error is None:
            return None
        if error.validator == "additionalProperties" and not error.absolute_path:
            guess = nearest(field, self._fields)
            return "it has no such field" + (f"; the nearest is {guess!r}" if guess else "")
        where = ".".join(map(str, list(error.absolute_path)[1:]))
        return (f"at {where}, " if where else "") + str(error.message)[:300]

    def check_value(self, field: str, value: Any, what: str, *, is_stored: bool = False) -> None:
        """Raises `InvalidInput` if a value does not fit.

        `is_stored` says that the value holds more than the caller gave, as a set or a proposal does.
        """
        if fault := self.fault(field, value):
            error = InvalidInput(f"{what} does not fit the schema: {fault}")
            raise quoting_stored(error, f"{what} would not fit the schema") if is_stored else error

    def check_authority(self, field: str, by: str | None) -> None:
        allowed = self._rule(field, "x-committers")
        if allowed is not None and by not in allowed:
            who = "a change without `by`" if by is None else repr(by)
            raise Denied(f"{who} may not decide {field!r}; the schema allows {_listed(allowed)}")

    def has_transitions(self, field: str) -> bool:
        return self._rule(field, "x-transitions") is not None or self._rule(field, "x-initial") is not None

    def check_transition(self, field: str, before: Mapping[str, Any] | None, value: Any, what: str) -> None:
        """Raises `Conflict` if the schema forbids this change.

        `before` is the committed `fact` that the value would follow. Restating it is always allowed.
        """
        if before is None:
            step, allowed = "start as", self._rule(field, "x-initial")
        else:
            old, transitions = before["value"], self._rule(field, "x-transitions")
            if transitions is None or canonical_json(old) == canonical_json(value):
                return
            step = f"go from {old!r} to"
            allowed = transitions.get(old if isinstance(old, str) else canonical_json(old), [])
        if allowed is not None and canonical_json(value) not in map(canonical_json, allowed):
            error = Conflict(f"{what} cannot {step} {value!r}; the schema allows {_listed(allowed)}")
            raise quoting_stored(error, f"the schema does not allow this change of {what}")


def stored_schema(tx: Transaction) -> Schema | None:
    document = tx.setting(SETTING)
    return None if document is None else _compiled(dump_json(document, "the schema"))


@lru_cache(maxsize=64)
def _compiled(text: str) -> Schema:
    return Schema(load_json(text))


def schema_document(given: object) -> dict[str, Any]:
    """Checks a JSON Schema or a pydantic model, and returns the JSON Schema to store."""
    from jsonschema import Draft202012Validator, SchemaError

    if hasattr(given, "model_json_schema"):
        given = _of_model(given)
    if not isinstance(given, Mapping):
        raise InvalidInput(f"a schema must be a pydantic model or a JSON Schema, not {type(given).__name__}")
    document: dict[str, Any] = load_json(dump_json(given, "the schema"))
    check_keys(document, _ACCEPTED, "a schema for facts")
    try:
        Draft202012Validator.check_schema(document)
    except SchemaError as error:
        raise InvalidInput(f"the schema is not valid at {error.json_path}: {error.message}") from None
    if document.get("type", "object") != "object":
        raise InvalidInput("a schema for facts must describe an object whose properties are the fields")
    _check_references(document)
    for field, rules in document.get("properties", {}).items():
        if isinstance(rules, dict):
            _check_rules(Schema(document), field, rules)
    return document


def _of_model(model: Any) -> Any:
    from pydantic import PydanticUserError

    try:
        document = model.model_json_schema()
    except PydanticUserError as error:
        raise InvalidInput(f"the model has no JSON Schema: {error.message}") from None
    if "$ref" in document:  # a model that contains itself is only named at the top
        document |= document["$defs"][document.pop("$ref").rpartition("/")[2]]
    return document


def _check_references(document: dict[str, Any]) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = DRAFT202012.create_resource({key: document[key] for key in _ABOUT_FIELDS if key in document})
    resolver = Registry[Any]().resolver_with_root(root)
    for reference in _references(root):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise InvalidInput(
                f"the schema refers to {reference!r}, which is not in it; put that part under $defs"
            ) from None


def _references(resource: Any) -> Iterator[str]:
    if isinstance(contents := resource.contents, dict):
        yield from (contents[key] for key in ("$ref", "$dynamicRef") if key in contents)
        for part in resource.subresources():
            yield from _references(part)


def _check_rules(schema: Schema, field: str, rules: dict[str, Any]) -> None:
    # A misspelt rule would silently guard nothing.
    near = [key for key in rules if key not in _RULES and nearest(key, _RULES, cutoff=0.8)]
    check_keys(near, _RULES, f"the schema of {field!r}")
    committers, transitions = rules.get("x-committers", []), rules.get("x-transitions", {})
    if not isinstance(committers, list) or not all(isinstance(name, str) for name in committers):
        raise InvalidInput(f"x-committers of {field!r} must be a list of names")
    if not isinstance(transitions, dict) or not all(isinstance(to, list) for to in transitions.values()):
        raise InvalidInput(f"x-transitions of {field!r} must map each value to a list of the next ones")
    if not isinstance(initial := rules.get("x-initial", []), list):
        raise InvalidInput(f"x-initial of {field!r} must be a list of values")
    sources = [name if schema.fault(field, name) is None else _as_json(name) for name in transitions]
    for value in (*initial, *sources, *(value for to in transitions.values() for value in to)):
        schema.check_value(field, value, f"{value!r}, in the transitions of {field!r},")


def _as_json(name: str) -> Any:
    try:
        return load_json(name)
    except ValueError:
        return name


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None


def _listed(allowed: list[Any]) -> str:
    return ", ".join(map(repr, allowed)) or "none"
