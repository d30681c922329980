"""A comparison's policy: which fields are inputs, which must be exact, and which noise is expected."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from onceward.core.errors import InvalidInput, located_at
from onceward.core.values import check_keys, check_name, check_whole, digest, is_number
from onceward.formats.parsers.documents import read_document
from onceward.runs.paths import Path, covers, overlaps, split

EXACT = "exact"
EXCLUDED = "excluded"
_KEYS = ("inputs", EXACT, EXCLUDED, "tolerated", "min_clean", "near_tie", "scores", "key", "amendment")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Says what a difference in each field of two runs means. The most specific path decides.

    A path covers all below it, and `*` is any one key or position.

    Args:
        inputs: The fields that must agree for a turn to be clean.
        exact: The fields in which a difference is hard.
        excluded: The fields that are ignored.
        tolerated: Fields by the name of the mechanism that may change them. One with "jitter" in its name
            acts before the model does, so it can also explain its own turn's inputs. Where a ranking has
            scores, jitter is accepted only between near ties.
        min_clean: The fewest clean turns for a verdict.
        near_tie: How far apart two scores may be and still tie; relative for scores above 1.
        scores: The path of a ranking's scores, if they are not in or beside its items.
        key: A field by which to pair turns, which are otherwise paired in order.
        amended_on: When the policy was changed, for the report.
        amended_because: Why.
    """

    inputs: tuple[str, ...]
    exact: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    tolerated: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    min_clean: int = 1
    near_tie: float = 0.01
    scores: str | None = None
    key: str | None = None
    amended_on: str | None = None
    amended_because: str | None = None

    @classmethod
    def parse(cls, given: Any) -> "Policy":
        if not isinstance(given, Mapping):
            raise InvalidInput("a policy must be a table with inputs, exact, excluded and tolerated")
        check_keys(given, _KEYS, "a policy")
        tolerated, amendment = _table(given, "tolerated"), _table(given, "amendment")
        check_keys(amendment, ("date", "reason"), "a policy's amendment")
        if misplaced := next((key for key in tolerated if key in _KEYS), None):
            raise InvalidInput(f"{misplaced} is below [tolerated], and so inside it; move it above")
        near_tie = given.get("near_tie", cls.near_tie)
        if not is_number(near_tie) or not 0 <= near_tie < 1:
            raise InvalidInput(f"near_tie must be a number from 0 to below 1, not {near_tie!r}")
        policy = cls(
            inputs=_paths(given, "inputs"),
            exact=_paths(given, EXACT),
            excluded=_paths(given, EXCLUDED),
            tolerated={check_name(name, "a mechanism's name"): _paths(tolerated, name) for name in tolerated},
            min_clean=check_whole(given.get("min_clean", 1), "min_clean"),
            near_tie=near_tie,
            scores=check_name(given["scores"], "scores") if "scores" in given else None,
            key=check_name(given["key"], "key") if "key" in given else None,
            amended_on=str(amendment["date"]) if "date" in amendment else None,
            amended_because=str(amendment["reason"]) if "reason" in amendment else None,
        )
        policy._check_lists()
        return policy

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Policy":
        """Reads the policy at `path`, in TOML, JSON or YAML. A malformed one raises `InvalidInput`."""
        document = read_document(path, default="toml")
        with located_at(str(path)):
            return cls.parse(document)

    def _check_lists(self) -> None:
        if not self.inputs:
            raise InvalidInput("a policy needs inputs: the fields that make two turns' inputs identical")
        listed = {split(path): "inputs" for path in self.inputs if path in self.excluded}
        for pattern, rule in self._rules:
            if listed.setdefault(pattern, rule) != rule:
                raise InvalidInput(f"{'.'.join(pattern)!r} is in both {listed[pattern]} and {rule}")

    @property
    def hash(self) -> str:
        """A hash of what the policy says, whatever its order, comments and amendment."""
        lists = {"inputs": self.inputs, EXACT: self.exact, EXCLUDED: self.excluded, **self.tolerated}
        settings = [self.min_clean, self.near_tie, self.scores, self.key]
        return digest([{name: sorted(set(paths)) for name, paths in lists.items()}, settings])[:16]

    def paths(self) -> Iterator[str]:
        """Yields every path that it names."""
        yield from (*self.inputs, *self.exact, *self.excluded)
        yield from (path for paths in self.tolerated.values() for path in paths)
        yield from filter(None, (self.scores, self.key))

    @cached_property
    def _rules(self) -> list[tuple[Path, str]]:
        lists = {EXACT: self.exact, **self.tolerated, EXCLUDED: self.excluded}
        rules = [(split(path), rule) for rule, paths in lists.items() for path in paths]
        return sorted(rules, key=lambda rule: _specificity(rule[0]), reverse=True)

    @cached_property
    def _inputs(self) -> list[Path]:
        return [split(path) for path in self.inputs]

    def rule_for(self, path: Path) -> tuple[bool, str | None]:
        """Whether a field is an input, and its other rule: exact, excluded, a mechanism or none."""
        pattern, rule = next((rule for rule in self._rules if covers(rule[0], path)), ((), None))
        as_input = max((_specificity(named) for named in self._inputs if covers(named, path)), default=None)
        if as_input is None or (rule == EXCLUDED and _specificity(pattern) >= as_input):
            return False, rule
        return True, rule if _specificity(pattern) >= as_input else None

    def looks_inside(self, path: Path) -> bool:
        patterns = (*self._inputs, *(pattern for pattern, _ in self._rules))
        return any(len(pattern) > len(path) and overlaps(pattern, path) for pattern in patterns)


def is_jitter(rule: str | None) -> bool:
    return "jitter" in (rule or "").lower()


def _specificity(pattern: Path) -> tuple[int, int]:
    return len(pattern), -pattern.count("*")


def _table(given: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    table = given.get(name, {})
    if not isinstance(table, Mapping):
        raise InvalidInput(f"a policy's {name} must be a table, such as [{name}] in TOML")
    return table


def _paths(given: Mapping[str, Any], name: str) -> tuple[str, ...]:
    paths = given.get(name, [])
    if not isinstance(paths, list) or not all(isinstance(path, str) and all(split(path)) for path in paths):
        raise InvalidInput(f'{name} must be a list of dotted paths, such as ["reply", "calls.*.purpose"]')
    return tuple(paths)


def _within(prefix: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{prefix}.{name}" for name in names)


# For Onceward's own traces. Changing it changes its hash, and so amends every run recorded before.
BUILT_IN = Policy(
    inputs=("message", "at", "thread", "context"),
    exact=(
        "status",
        "error.cause",
        "fallbacks.*.cause",
        "reading",
        "exact",
        "value",
        "redacted",
        "operations",
        "writes",
        *_within("calls.*", "purpose", "cause", "max_tokens"),
        *_within("tools.*", "step", "name", "error"),
    ),
    excluded=(
        "format",
        "id",
        "run",
        "turn",
        "usage",
        "cost_usd",
        "latency_ms",
        "checks",
        "notes",
        "error.message",
        "fallbacks.*.message",
        "tools.*.id",
        "operations.*.key",
        *_within("writes.*", "id", "seq", "at", "recorded_at", "replaces"),
        *_within("calls.*", "model", "temperature", "seed", "attempt", "request", "error", "tool_calls"),
        *_within("calls.*", "estimated_tokens", "usage", "cost_usd", "latency_ms"),
    ),
    tolerated={
        "sampling": (
            "reply",
            "thoughts",
            "citations",
            "unshown_citations",
            "calls.*.text",
            "writes.*.text",
            "operations.*.ignored",
            *_within("writes.*.fact", "reason", "evidence"),
            *_within("tools.*", "arguments", "result", "sources", "basis"),
        ),
        "embedding-jitter": ("context.recalled",),
        "live-service": ("operations.*.receipt",),
    },
    key="turn",
)
