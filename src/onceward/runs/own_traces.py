"""What a comparison knows of Onceward's own traces, beyond any policy."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import ne
from typing import Any

from onceward.core.results import Note
from onceward.runs.paths import equal, find, split
from onceward.runs.policy import BUILT_IN, Policy

Line = Mapping[str, Any]
_GENERATED = re.compile(r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16})\b")
# The last line of an agent's instructions, a day's heading in its context, and an id in brackets.
_NOW = re.compile(r"It is \w+, (\d{4}-\d\d-\d\d)T\S+$")
_DAY = re.compile(r"^(\d{4}-\d\d-\d\d) \w{3}$", re.MULTILINE)
_CITED = re.compile(r"(?<=\[)[^\[\]]+(?=\])")
_NO_THREAD_OR_TIME = {"thread": None, "at": None}
_MADE_AT = [split(path) for path in ("id", "writes.*.id", "operations.*.key")]
# How a reply was fetched. Left out here and not by the policy, whose hash every recorded run holds.
_TRANSPORT = {"calls": ("opaque", "unsent", "adjusted", "provider", "server"), "tools": ("call",)}


def values_at(lines: Sequence[Line], path: str) -> list[Any]:
    """The different values of a field over a run, in order of appearance."""
    pattern = split(path)
    return list({repr(value): value for line in lines for value in find(line, pattern)}.values())


def normalised(lines: Sequence[Line]) -> list[Line]:
    """The turns with each generated id named by where it was made, and without attempts that were retried."""
    names: dict[str, str] = {}
    for line in lines:
        made = (
            found
            for path in _MADE_AT
            for value in find(line, path)
            for found in _GENERATED.findall(str(value))
        )
        for number, generated in enumerate(dict.fromkeys(made), 1):
            names.setdefault(generated, f"<id {line.get('turn')}.{number}>")
    return [_renamed(_without_transport(_without_retried(line)), names) for line in lines]


def held_apart(a: Sequence[Line], b: Sequence[Line]) -> bool:
    """Whether these are real conversations in other threads or at other times, as a script's never are."""
    settings = ([(line.get("thread"), line.get("at")) for line in run] for run in (a, b))
    return "chat" in values_at([*a, *b], "run.mode") and any(map(ne, *settings))


def without_thread_and_time(lines: Sequence[Line]) -> list[Line]:
    """The turns without their thread, their clock, and the ids that their messages were given."""
    ids = {
        f"{line.get('id')}{ending}": f"<message {line.get('turn')}>{ending}"
        for line in lines
        for ending in ("", "-reply")
    }
    days = {
        found[1] for text in values_at(lines, "context.instructions") for found in _NOW.finditer(str(text))
    }

    def plain(value: Any, key: str = "") -> Any:
        if isinstance(value, Mapping):
            return {name: plain(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [plain(item, key) for item in value]
        if not isinstance(value, str) or key in ("message", "content"):
            return value
        value = _DAY.sub(lambda found: "<today>" if found[1] in days else found[0], _NOW.sub("", value))
        return ids.get(value) or _CITED.sub(lambda found: ids.get(found[0], found[0]), value)

    def placeless(line: Line) -> Line:
        # Only a turn's own and its events': an action's argument may be called `at` too.
        writes = line.get("writes")
        if isinstance(writes, list):
            line = {
                **line,
                "writes": [{**w, **_NO_THREAD_OR_TIME} if isinstance(w, Mapping) else w for w in writes],
            }
        return {**line, **_NO_THREAD_OR_TIME}

    return [plain(placeless(line)) for line in lines]


def _without_retried(line: Line) -> Line:
    calls = line.get("calls")
    if not isinstance(calls, list):
        return line
    attempts = [call.get("attempt", 1) if isinstance(call, Mapping) else 1 for call in calls[1:]]
    return {**line, "calls": [call for call, after in zip(calls, [*attempts, 1], strict=False) if after == 1]}


def _without_transport(line: Line) -> Line:
    def without(item: Any, keys: tuple[str, ...]) -> Any:
        return {key: item[key] for key in item if key not in keys} if isinstance(item, Mapping) else item

    listed = {name: keys for name, keys in _TRANSPORT.items() if isinstance(line.get(name), list)}
    return {**line, **{name: [without(item, keys) for item in line[name]] for name, keys in listed.items()}}


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return _GENERATED.sub(lambda found: names.get(found[0], found[0]), value)
    if isinstance(value, Mapping):
        return {key: _renamed(item, names) for key, item in value.items()}
    return [_renamed(item, names) for item in value] if isinstance(value, list) else value


def built_in_for(left: Line, right: Line) -> Policy:
    """The built-in policy, sharpened for one pair of turns."""
    # While both runs made the same tool calls, the results are inputs: only the memory can have differed.
    results = []
    for index, uses in enumerate(zip(find(left, ("tools", "*")), find(right, ("tools", "*")), strict=False)):
        if not equal(*([*find(use, ("name",)), *find(use, ("arguments",))] for use in uses)):
            break
        if not any(find(left, ("operations", "*"))):
            results.append(f"tools.{index}.result")
    policy = replace(BUILT_IN, inputs=(*BUILT_IN.inputs, *results))
    # Scores move with every stored word. They matter only where they changed what the model was shown.
    if equal(*(list(find(line, ("context", "sources"))) for line in (left, right))):
        tolerated = {name: paths for name, paths in policy.tolerated.items() if name != "embedding-jitter"}
        return replace(policy, tolerated=tolerated, excluded=(*policy.excluded, "context.recalled"))
    return policy


def notes_on(left: Sequence[Line], right: Sequence[Line]) -> Iterator[Note]:
    settings = {
        path for run in (left, right) for given in find(run[0], ("run", "settings")) for path in given or ()
    }
    paths = [*(f"calls.*.{name}" for name in ("model", "temperature", "seed")), "run.script"]
    for path in [
        *paths,
        *(f"run.settings.{name}" for name in sorted(settings - {"model", "temperature", "seed"})),
    ]:
        ours, theirs = (", ".join(map(str, values_at(run, path))) for run in (left, right))
        if ours != theirs:
            yield Note("settings-differ", f"{path.rpartition('.')[2]}: {ours} in A, {theirs} in B")
    for name, run, other in (("A", left, right), ("B", right, left)):
        if unfinished := sum(line.get("status") != "finished" for line in run):
            yield Note("not-finished", f"{unfinished} of the turns of {name} did not finish")
        if retried := sum(attempt != 1 for line in run for attempt in find(line, split("calls.*.attempt"))):
            yield Note("retried", f"{name} made {retried} retries, which are not compared")
        related = [None, *values_at(other, "run.id"), *values_at(other, "run.reference")]
        if any(reference not in related for reference in values_at(run, "run.reference")):
            yield Note("other-reference", f"{name} followed a reference that is not the other run")
