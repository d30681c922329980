"""Lists the public surface, a promise a line. `python -m tests.compatibility.surface` records what is new."""

import dataclasses
import inspect
import pkgutil
import re
import sys
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

import typer

import onceward
from onceward import cli
from onceward.server import openapi
from onceward.server.tools import EXPOSED_TOOLS

RECORD = Path(__file__).with_name("surface.txt")
REFERENCE = Path(__file__).parents[2] / "docs" / "reference.md"
PLAIN = (bool, int, float, str)
# Classes that are only returned, and have moved. Nobody imports them, so that breaks nothing.
FIRST_RECORDED_AS = {"query:Result": "context:Settled", "query:Statistics": "statistics:Statistics"}
FIRST_RECORDED_AS |= {f"extraction:{name}": f"context:{name}" for name in ("Extraction", "Discarded")}
REQUIRED = "is required"
# Exported for annotations. How they are constructed is no promise.
ONLY_RECEIVED = {"Store", "Memory", "Event", "Fact", "Answer", "Imported", "Turn", "Run", "ChatRequest"}
ONLY_RECEIVED |= {"Action", "Actions", "Request", "Outcome", "Operation", "Operations", "Claim"}
ONLY_RECEIVED |= {"Playbook", "Lesson", "Proposal", "Selection", "Question"}


def public_modules():
    """Each module in the reference's table, with the names that it lists."""
    rows = re.findall(r"^\| `(onceward[\w.]*)` \|([^|]*)", REFERENCE.read_text(encoding="utf-8"), re.M)
    return {module: set(re.findall(r"`(\w+)`", names)) for module, names in rows}


@cache
def manual():
    return "".join(page.read_text(encoding="utf-8") for page in REFERENCE.parent.glob("*.md"))


@cache
def names_in_the_manual():
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", manual(), re.S))))


@cache
def every_class():
    names = (module.name for module in pkgutil.walk_packages(onceward.__path__, "onceward."))
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    return [
        value
        for module in modules
        for value in vars(module).values()
        if inspect.isclass(value) and value.__module__ == module.__name__
    ]


def is_ours(value):
    return getattr(value, "__module__", "").startswith("onceward")


def classes_in(annotation, module_name):
    """Our classes that an annotation names, also where they are imported only for type checking."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    for home, name in re.findall(r"(?:(onceward[\w.]*)\.|(?<!\.))\b([A-Z]\w+)", text):
        found = getattr(sys.modules[home or module_name], name, None)
        namesakes = [k for k in every_class() if k.__name__ == name and ".aio" not in k.__module__]
        if found is None and len(namesakes) == 1 and is_imported_from_us(name, module_name):
            found = namesakes[0]
        if inspect.isclass(found) and is_ours(found):
            yield found


def is_imported_from_us(name, module_name):
    """Another library's class may have the name of one of ours."""
    source = inspect.getsource(sys.modules[module_name])
    return bool(re.search(rf"from onceward\S* import (\([^)]*|.*)\b{name}\b", source))


class PythonSurface:
    """A class that is only returned is known by its package and name."""

    def __init__(self):
        self.lines = []
        self._seen = set()
        self._returned = []
        for module in map(import_module, public_modules()):
            for name in module.__all__:
                self._exported(f"{module.__name__}.{name}", getattr(module, name))
        for path, kind in self._returned:
            self._members(path, kind)

    def _exported(self, path, value):
        self.lines.append(path)
        if inspect.isclass(value):
            self.lines += [f"{path} is a {base.__name__}" for base in value.__mro__[1:] if is_error(base)]
            has_arguments = is_ours(value.__init__) or dataclasses.is_dataclass(value)
            if has_arguments and value.__name__ not in ONLY_RECEIVED:
                self._call(path, value)
            self._members(path, value)
        elif inspect.isfunction(value):
            self._call(path, value)

    def _call(self, path, function):
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.name != "self" and p.name[0] != "_"]
        for position, parameter in enumerate(parameters, 1):
            stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
            self.lines.append(f"{path}({stars or parameter.name})")
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                self.lines.append(f"{path}({parameter.name}) is at {position}")
            if isinstance(parameter.default, PLAIN):
                self.lines.append(f"{path}({parameter.name}) defaults to {parameter.default!r}")
            if not stars and parameter.default is parameter.empty:
                self.lines.append(f"{path}({parameter.name}) {REQUIRED}")
        if inspect.iscoroutinefunction(function):
            self.lines.append(f"{path} is awaited")
        if not inspect.isclass(function):
            self._follow(signature.return_annotation, function.__module__)

    def _follow(self, annotation, module_name):
        self._returned += [(name_of(kind), kind) for kind in classes_in(annotation, module_name)]

    def _members(self, path, kind):
        if kind in self._seen:
            return
        self._seen.add(kind)
        for base in filter(is_ours, kind.__mro__):
            for name, annotation in inspect.get_annotations(base).items():
                if name[0] != "_":
                    self.lines.append(f"{path}.{name}")
                    self._follow(annotation, base.__module__)
            for name, member in vars(base).items():
                if name[0] != "_":
                    self._member(f"{path}.{name}", member, getattr(kind, name, None))

    def _member(self, path, member, bound):
        if isinstance(member, property | cached_property):
            self.lines.append(path)
            getter = member.fget if isinstance(member, property) else member.func
            self._follow(inspect.signature(getter).return_annotation, getter.__module__)
        elif not inspect.isroutine(bound):
            self.lines.append(path)
        elif path.rpartition(".")[2] in names_in_the_manual():
            self.lines.append(path)
            self._call(path, bound)


def is_error(kind):
    return issubclass(kind, Exception) and kind is not Exception


def name_of(kind):
    """`state:Proposal` and `playbook:Proposal` are two classes."""
    package = kind.__module__.removeprefix("onceward.").removeprefix("views.").split(".")[0]
    name = f"{package}:{kind.__name__}"
    return FIRST_RECORDED_AS.get(name, name)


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
    return sorted({kind.code for kind in every_class() if issubclass(kind, onceward.Error)})


def surface():
    codes = (f"error {code}" for code in error_codes())
    return {*PythonSurface().lines, *command_line(), *routes(), *tools(), *codes}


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
