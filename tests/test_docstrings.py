"""Each public call is documented, and the examples in the docstrings run."""

import dataclasses
import doctest
import inspect
import re
import sys
from pathlib import Path

import pytest

from tests.compatibility import surface

ROOT = Path(__file__).parent.parent
(SET_UP,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text("utf-8"), re.S)
# Their methods are another library's interface, or are those of a class that is checked here.
DOCUMENTED_ELSEWHERE = re.compile(r"aio\b|\.(Checkpointer|MemoryStore|Session)$")


def public_calls():
    """Each public function and method, with the class that it belongs to."""
    for path, value in surface.exported():
        if inspect.isfunction(value) and not DOCUMENTED_ELSEWHERE.search(path):
            yield path, value, None
    for path, kind, entry in surface.public_classes():
        if not DOCUMENTED_ELSEWHERE.search(path):
            methods = (name for name in entry["members"] if surface.is_method(kind, name))
            yield from ((f"{path}.{name}", getattr(kind, name), kind) for name in methods)


def with_examples():
    documented = {call: path for path, call, _ in public_calls()}
    documented |= {kind: path for path, kind, _ in surface.public_classes()}
    documented |= {value: path for path, value in surface.exported() if inspect.isclass(value)}
    return [pytest.param(each, id=path) for each, path in documented.items() if ">>>" in (each.__doc__ or "")]


def test_each_public_call_says_what_it_does_and_names_its_arguments():
    def left_out(call, kind):
        if not call.__doc__:
            return ["a docstring"]
        said = re.findall(r"\w+", call.__doc__ + (kind.__doc__ or "" if kind else ""))
        return [name for name in inspect.signature(call).parameters if name not in (*said, "self")]

    assert {path: names for path, call, kind in public_calls() if (names := left_out(call, kind))} == {}


def test_each_public_call_has_an_example_or_its_class_has():
    """The methods of plain values and of protocols need none."""
    assert [
        path
        for path, call, kind in public_calls()
        if not (dataclasses.is_dataclass(kind) or getattr(kind, "_is_protocol", False))
        and ">>>" not in f"{call.__doc__}{kind and kind.__doc__}"
    ] == []


@pytest.mark.parametrize("documented", with_examples())
def test_the_example_prints_what_it_shows(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    # An example may use the public names of the module that exports it.
    packages = [
        name for name in surface.PUBLIC["modules"] if f"{documented.__module__}.".startswith(f"{name}.")
    ]
    package = sys.modules[max(packages, key=len)]
    names = {name: getattr(package, name) for name in package.__all__ if package.__name__ != "onceward"}
    exec(SET_UP, names)
    example = doctest.DocTestParser().get_doctest(documented.__doc__, names, documented.__name__, None, None)
    report = []

    with names["store"]:
        doctest.DocTestRunner().run(example, out=report.append)

    assert not report, "".join(report)
