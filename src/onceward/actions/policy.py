"""Who may run which action with which arguments: ordered rules, stored with a memory or the store."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any, Literal, NamedTuple, get_args

from onceward.actions.declaration import check_period, micros, period_of
from onceward.core.conditions import RANGES, Condition, leaves
from onceward.core.errors import InvalidInput
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.values import check_keys, check_name, is_number, quoted

Verdict = Literal["allow", "approve", "deny"]  # the strictest last
SETTING = "action-policy"
_PERIODS = {"minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}


class Cap(NamedTuple):
    most: int | float
    sum: str | None  # the argument's dotted path; None counts operations
    period: int  # microseconds, counted back from the moment of sending
    across_store: bool

    def __str__(self) -> str:
        what = quoted(self.sum) if self.sum else "operations"
        seconds = self.period / 1e6
        period = next((name for name, length in _PERIODS.items() if length == seconds), None)
        return f"the cap of {self.most:,} {what} per {period or f'{seconds:,g} seconds'}"

    def objection(self, payload: Mapping[str, Any], earlier: Iterable[Mapping[str, Any]]) -> str | None:
        """Why this payload does not fit under the cap beside the earlier ones, if it does not."""
        own = self._amounts(payload)
        if own is None or min(own) < 0:
            return (
                f"{quoted(self.sum)} is missing, negative or not a number, so it cannot count toward {self}"
            )
        total = sum(own, Fraction())
        for other in earlier:
            if (amounts := self._amounts(other)) is None:
                return f"an earlier operation's amount is forgotten or not a number, so it may pass {self}"
            total += sum(amount for amount in amounts if amount > 0)
        return f"it would pass {self}" if total > _exact(self.most) else None

    def _amounts(self, payload: Mapping[str, Any]) -> list[Fraction] | None:
        return [Fraction(1)] if self.sum is None else _numbers_at(payload, self.sum)


class Rule(NamedTuple):
    actions: tuple[str, ...]
    actors: tuple[str, ...]
    conditions: tuple[Condition, ...]
    then: Verdict
    caps: tuple[Cap, ...]


class Authorization(NamedTuple):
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
    """Tests a rule's condition, or returns None if the values cannot be compared.

    Of a list, all must pass to allow, and one to restrict.
    """
    values = [value for column, value in cells if condition.reads(column)]
    if not all(map(condition.can_compare, values)) or (condition.op in RANGES and not values and not every):
        return None
    if not values:
        return condition.is_negated
    passes = (condition.passes(value) != condition.is_negated for value in values)
    return all(passes) if every else any(passes)


def _numbers_at(value: Any, path: str) -> list[Fraction] | None:
    """One number, or one for each item of a list on the way. None if any of them is missing or no number."""
    if isinstance(value, list):
        parts = [_numbers_at(item, path) for item in value]
        return None if not parts or None in parts else [number for part in parts for number in part or ()]
    if not path:
        return [_exact(value)] if is_number(value) else None
    name, _, rest = path.partition(".")
    return _numbers_at(value.get(name), rest) if isinstance(value, Mapping) else None


def _exact(number: int | float) -> Fraction:
    """The number as it was written, so that 0.1 and 0.2 fit under 0.3."""
    return Fraction(repr(number))


def parse_caps(given: object, rule: str) -> tuple[Cap, ...]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return tuple(_parse_cap(cap, f"the cap of {rule}") for cap in listed)


def _parse_cap(given: object, what: str) -> Cap:
    if not isinstance(given, Mapping):
        raise InvalidInput(
            f"{what} must be a mapping, such as {{'sum': 'cents', 'max': 50000, 'per': 'day'}}"
        )
    check_keys(given, ("sum", "max", "per", "across"), what)
    most: Any = given.get("max")
    per, across = given.get("per"), given.get("across", "memory")
    if not is_number(most) or not 0 <= most < float("inf"):
        raise InvalidInput(f"{what} needs 'max', a number of at least 0, not {most!r}")
    if not is_number(per) and not (isinstance(per, str) and per in _PERIODS):
        raise InvalidInput(f"{what} needs 'per': {', '.join(_PERIODS)} or a number of seconds, not {per!r}")
    if across not in ("memory", "store"):
        raise InvalidInput(f"'across' in {what} must be 'memory' or 'store', not {across!r}")
    period = period_of(_PERIODS[per] if isinstance(per, str) else per, f"'per' in {what}")
    return Cap(
        most,
        check_name(given["sum"], f"'sum' in {what}") if "sum" in given else None,
        micros(check_period(period, f"'per' in {what}")),
        across == "store",
    )
