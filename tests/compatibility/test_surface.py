import inspect
import re
import typing
from importlib import import_module
from pathlib import Path
from typing import get_args, get_origin

import pytest

from onceward.core.causes import Cause
from tests.compatibility import surface

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def today():
    return surface.surface()


def test_nothing_that_was_released_is_gone(today):
    assert surface.broken(surface.recorded(), today) == []


def test_all_that_is_public_is_recorded(today):
    assert sorted(today - surface.recorded()) == [], "run python -m tests.compatibility.surface"


def test_a_removal_and_a_new_requirement_are_breaks_and_an_addition_is_none():
    before = {"f", "f(a)", "f(a) is required", "f(b)", "GET /x"}
    added = {"g", "g(a)", "g(a) is required", "f(c)"}

    assert surface.broken(before, before - {"f(a) is required"} | added) == []
    assert surface.broken(before, before - {"f(b)"}) == ["f(b)"]
    assert surface.broken(before, before | {"GET /x k is required"}) == ["GET /x k is required"]


def test_every_member_of_a_public_class_is_listed_as_public_or_as_internal():
    listed = {
        kind: {*entry["members"], *entry.get("internal", ())} for _, kind, entry in surface.public_classes()
    }
    classes = {*listed, *(value for _, value in surface.exported() if inspect.isclass(value))}

    differing = [
        f"{kind.__module__}.{kind.__name__}.{name}"
        for kind in classes
        for name in surface.members_of(kind) ^ listed.get(kind, set())
    ]
    assert differing == [], "list these in tests/compatibility/public.toml, or take them out of it"


def test_every_class_of_ours_that_a_public_call_returns_is_listed():
    listed = {kind for _, kind, _ in surface.public_classes()}
    calls = [value for _, value in surface.exported() if inspect.isfunction(value)]
    for _, kind, entry in surface.public_classes():
        calls += (getattr(kind, name) for name in entry["members"] if surface.is_method(kind, name))

    def classes_in(hint):
        own = [kind] if inspect.isclass(kind := get_origin(hint) or hint) and surface.is_ours(kind) else []
        return [*own, *(inner for part in get_args(hint) for inner in classes_in(part))]

    # A class that is imported only for type checking is annotated as text.
    hints = [inspect.signature(call).return_annotation for call in calls]
    named = {name for hint in hints if isinstance(hint, str) for name in re.findall(r"[A-Z]\w+", hint)}
    assert {kind for hint in hints for kind in classes_in(hint)} <= listed
    assert named - set(dir(typing)) <= {kind.__name__ for kind in listed}


def test_the_reference_lists_what_each_module_exports():
    rows = re.findall(r"^\| `(onceward[\w.]*)` \|([^|]*)", page("reference"), re.M)

    assert {module: set(re.findall(r"`(\w+)`", names)) for module, names in rows} == {
        module: set(import_module(module).__all__) for module in surface.PUBLIC["modules"]
    }


def test_the_manual_names_every_command_and_error_code():
    manual = "".join(page(path.stem) for path in DOCS.glob("*.md"))
    in_code = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", manual, re.S))))
    commands = {word for path, _ in surface.commands() for word in path.split()[-1].split("-")}

    assert commands - in_code == set()
    assert [code for code in surface.error_codes() if f"`{code}`" not in manual] == []


def test_the_manual_explains_every_cause_and_no_other():
    rows = re.findall(r"^\| (`[^|]*)\|", page("causes"), re.M)

    assert set(re.findall(r"`(.*?)`", "".join(rows))) == set(get_args(Cause))


def test_every_argument_and_flag_has_help():
    assert [
        (path, each.opts) for path, command in surface.commands() for each in command.params if not each.help
    ] == []
