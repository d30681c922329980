"""Who may run which action with which arguments: ordered rules, stored with a memory or the store."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, get_args

from onceward.actions.caps import Cap, parse_caps
from onceward.core.conditions import RANGES, Condition, leaves
from onceward.core.errors import InvalidInput
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.values import check_keys, check_name

Verdict = Literal["allow", "approve", "deny"]  # the strictest last
SETTING = "action-policy"


class Rule(NamedTuple):
    actions: tuple[str, ...]
    actors: tuple[str, ...]
    conditions: tuple[Condition, ...]
    then: Verdict
    caps: tuple[Cap, ...]


class Ruling(NamedTuple):
    """A verdict on one attempt. `cause` and `detail` say why it needs approval, if it does."""

    verdict: Verdict
    cause: str = "approval-needed"
    detail: str | None = None
    held: Note | None = None  # whatever the verdict, nothing in the store is sent for now


_DENY = Rule((), (), (), "deny", ())


def parse_rules(given: object, *, of_store: bool = False) -> list[Rule]:
    if not isinstance(given, list | tuple):
        raise InvalidInput(f"a policy must be a list of rules, not {type(given).__name__}")
    rules = [_parse_rule(rule, f"rule {number} of the policy") for number, rule in enumerate(given, 1)]
    if not of_store and any(cap.across_store for rule in rules for cap in rule.caps):
        raise InvalidInput("only the store's policy can have a cap across the store")
    return rules


def _parse_rule(given: object, what: str) -> Rule:
    if not isinstance(given, Mapping):
        raise InvalidInput(f"{what} must be a mapping, not {type(given).__name__}")
    check_keys(given, ("action", "by", "arguments", "then", "cap"), what)
    if given.get("then") not in get_args(Verdict):
        raise InvalidInput(f"{what} needs 'then', one of {', '.join(get_args(Verdict))}")
    if given.get("cap") is not None and given["then"] != "allow":
        raise InvalidInput(f"{what} has a cap, which limits what a rule allows, so 'then' must be 'allow'")
    return Rule(
        _patterns(given.get("action", "*"), f"'action' in {what}"),
        _patterns(given.get("by", "*"), f"'by' in {what}"),
        Filter.parse({"data": given.get("arguments")}).conditions,
        given["then"],
        parse_caps(given.get("cap"), what),
    )


def _patterns(given: object, what: str) -> tuple[str, ...]:
    return tuple(check_name(name, what) for name in (given if isinstance(given, list | tuple) else [given]))


def judge(rules: Sequence[Rule], action: str, by: str, payload: Mapping[str, Any]) -> Verdict:
    return deciding(rules, action, by, payload).then


def deciding(rules: Sequence[Rule], action: str, by: str, payload: Mapping[str, Any]) -> Rule:
    """The first rule that matches decides. With none that matches, the action is denied."""
    cells = list(leaves("data", payload))
    for rule in rules:
        if not (_named(action, rule.actions) and _named(by, rule.actors)):
            continue
        held = [_holds(condition, cells, every=rule.then == "allow") for condition in rule.conditions]
        if False not in held:
            # An amount sent as "9999" must not slip past the rule for amounts above 5000.
            return _DENY if None in held else rule
    return _DENY


def may_cover(rule: Rule, action: str, by: str | None, payload: Mapping[str, Any]) -> bool:
    """Whether an earlier operation counts toward the rule's cap. In doubt, as once forgotten, it does."""
    if not _named(action, rule.actions):
        return False
    if by is None:
        return True
    cells = list(leaves("data", payload))
    held = (_holds(condition, cells, every=False) for condition in rule.conditions)
    return _named(by, rule.actors) and False not in held


def _named(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _holds(condition: Condition, cells: Sequence[tuple[str, Any]], *, every: bool) -> bool | None:
    """None if the values cannot be compared. Of a list, all must pass to allow, and one to restrict."""
    values = [value for column, value in cells if condition.reads(column)]
    if not all(map(condition.can_compare, values)) or (condition.op in RANGES and not values and not every):
        return None
    if not values:
        return condition.is_negated
    passes = (condition.passes(value) != condition.is_negated for value in values)
    return all(passes) if every else any(passes)
