"""Lists the public surface, a promise a line. `python -m tests.compatibility.surface` records what is new."""

import dataclasses
import inspect
import pkgutil
import re
import sys
import tomllib
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer

import onceward
from onceward import cli
from onceward.core.causes import Cause
from onceward.core.keywords import EVENT_KEYWORDS, FILTER_KEYS
from onceward.core.queries import OPERATIONS
from onceward.server import openapi
from onceward.server.tools import EXPOSED_TOOLS

RECORD = Path(__file__).with_name("surface.txt")
PUBLIC = tomllib.loads(Path(__file__).with_name("public.toml").read_text(encoding="utf-8"))
PLAIN = (bool, int, float, str)
REQUIRED = "is required"
# Exported for annotations. How they are constructed is no promise.
ONLY_RECEIVED = {"Store", "Memory", "Event", "Fact", "Answer", "Imported", "Turn", "Run", "ChatRequest"}
ONLY_RECEIVED |= {"Action", "Actions", "Request", "Outcome", "Operation", "Operations", "Claim"}
ONLY_RECEIVED |= {"Playbook", "Lesson", "Proposal", "Selection", "Question"}


def exported():
    for module in map(import_module, PUBLIC["modules"]):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)


def public_classes():
    """Each listed class: its name in the record, the class, and its entry in the list."""
    for name, entry in PUBLIC["classes"].items():
        yield name, pkgutil.resolve_name(entry.get("path", name)), entry


def is_ours(value):
    return getattr(value, "__module__", "").startswith("onceward")


def members_of(kind):
    bases = filter(is_ours, kind.__mro__)
    return {
        name for base in bases for name in (*inspect.get_annotations(base), *vars(base)) if name[0] != "_"
    }


def python_api():
    for path, value in exported():
        yield path
        if inspect.isclass(value):
            bases = (base.__name__ for base in value.__mro__[1:] if is_error(base))
            yield from (f"{path} is a {PUBLIC['recorded_as'].get(base, base)}" for base in bases)
            has_arguments = is_ours(value.__init__) or dataclasses.is_dataclass(value)
            if has_arguments and value.__name__ not in ONLY_RECEIVED:
                yield from signature_of(path, value)
        elif inspect.isfunction(value):
            yield from signature_of(path, value)
    for path, kind, entry in public_classes():
        for name in members_of(kind).intersection(entry["members"]):
            yield f"{path}.{name}"
            if is_method(kind, name):
                yield from signature_of(f"{path}.{name}", getattr(kind, name))


def is_method(kind, name):
    is_property = isinstance(inspect.getattr_static(kind, name, None), property | cached_property)
    return not is_property and inspect.isroutine(getattr(kind, name, None))


def signature_of(path, function):
    parameters = inspect.signature(function).parameters.values()
    for position, parameter in enumerate((p for p in parameters if p.name != "self" and p.name[0] != "_"), 1):
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
        yield f"{path}({stars or parameter.name})"
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{path}({parameter.name}) is at {position}"
        if isinstance(parameter.default, PLAIN):
            yield f"{path}({parameter.name}) defaults to {parameter.default!r}"
        if not stars and parameter.default is parameter.empty:
            yield f"{path}({parameter.name}) {REQUIRED}"
    if inspect.iscoroutinefunction(function):
        yield f"{path} is awaited"


def is_error(kind):
    return issubclass(kind, Exception) and kind is not Exception


def vocabulary():
    """The words that programs send and branch on."""
    yield from (f"cause {cause}" for cause in get_args(Cause))
    yield from (f"filter {key}" for key in FILTER_KEYS)
    yield from (f"event {key}" for key in EVENT_KEYWORDS)
    for op, (required, optional) in OPERATIONS.items():
        yield from keys_of(f"query {op}", {"properties": (*required, *optional), "required": required})


def commands(command=None, path="onceward"):
    command = command or typer.main.get_command(cli.build())
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def command_line():
    for path, command in commands():
        yield path
        arguments = [each for each in command.params if not each.opts[0].startswith("-")]
        for parameter in command.params:
            is_argument = parameter in arguments
            names = [f"argument {arguments.index(parameter) + 1}"] if is_argument else parameter.opts
            for name in (*names, *parameter.secondary_opts):
                yield f"{path} {name}"
                if parameter.required:
                    yield f"{path} {name} {REQUIRED}"


def keys_of(path, schema):
    yield path
    yield from (f"{path} {key}" for key in schema.get("properties", ()))
    yield from (f"{path} {key} {REQUIRED}" for key in schema.get("required", ()))


def routes():
    for path, methods in openapi.document()["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            yield from keys_of(route, body.get("schema", {}))
            for parameter in operation.get("parameters", ()):
                yield f"{route} {parameter['name']}"
                if parameter.get("required") and parameter["in"] != "path":
                    yield f"{route} {parameter['name']} {REQUIRED}"


def tools():
    for name, offer in EXPOSED_TOOLS.items():
        yield from keys_of(f"MCP {name}", offer.tool.parameters)


def error_codes():
    for module in pkgutil.walk_packages(onceward.__path__, "onceward."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    kinds = [onceward.Error]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return sorted({kind.code for kind in kinds if is_ours(kind)})


def surface():
    codes = (f"error {code}" for code in error_codes())
    return {*python_api(), *vocabulary(), *command_line(), *routes(), *tools(), *codes}


def recorded():
    return set(RECORD.read_text(encoding="utf-8").splitlines())


def broken(before, now):
    """What is gone, and what an existing call must now give. To require less breaks nobody."""
    gone = {line for line in before - now if not line.endswith(REQUIRED)}
    demanded = {line for line in now - before if line.endswith(REQUIRED) and owner_of(line) in before}
    return sorted(gone | demanded)


def owner_of(requirement):
    return re.sub(rf"(\(\w+\)| argument \d+| \S+) {REQUIRED}$", "", requirement)


if __name__ == "__main__":
    current = surface()
    if faults := broken(recorded(), current):
        sys.exit("These would break released programs:\n" + "\n".join(faults))
    RECORD.write_text("".join(f"{line}\n" for line in sorted(current)), encoding="utf-8")
