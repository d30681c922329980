"""What is declared about an action, as data: all that the engine needs without the code that sends."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys, check_name, check_whole, is_number

OncePer = Literal["request", "ever"] | timedelta
OnRepeat = Literal["allow", "approve"]
FOREVER = 2**62
_LONGEST = timedelta(days=36_500)


def micros(period: timedelta) -> int:
    return period // timedelta(microseconds=1)


def check_period(value: object, what: str, *, zero: bool = False) -> timedelta:
    if not isinstance(value, timedelta):
        raise InvalidInput(f"{what} must be a timedelta, not {value!r}")
    if not timedelta(0) <= value <= _LONGEST or not (value or zero):
        raise InvalidInput(f"{what} must be {'at least' if zero else 'above'} zero, and under 100 years")
    return value


def period_of(seconds: Any, what: str) -> timedelta:
    if not is_number(seconds) or not 0 <= seconds <= _LONGEST.total_seconds():
        raise InvalidInput(f"{what} must be a number of seconds, from 0 to 100 years, not {seconds!r}")
    return timedelta(seconds=seconds)


@dataclass(frozen=True)
class Keyed:
    """The contract of a service that answers a repeated key without acting again.

    Args:
        retention: How long the service remembers a key.
        margin: The last part of that time, in which nothing is resent; by default a tenth. It allows for
            clocks that differ and for a request that is slow to arrive.

    Examples:
        >>> onceward.Keyed(timedelta(hours=10)).window == timedelta(hours=9)
        True
    """

    retention: timedelta
    _: KW_ONLY
    margin: timedelta | None = None

    def __post_init__(self) -> None:
        check_period(self.retention, "retention")
        if self.margin is not None and check_period(self.margin, "margin", zero=True) >= self.retention:
            raise InvalidInput("margin must be shorter than retention")

    @property
    def window(self) -> timedelta:
        """How long after the first attempt the key may be sent again."""
        return self.retention - (self.retention / 10 if self.margin is None else self.margin)


@dataclass(frozen=True)
class Idempotent:
    """The contract of a send that has the same effect twice as once. It may be resent at any time.

    Examples:
        >>> close = onceward.action(name="close", contract=onceward.Idempotent())(lambda op: "closed")
    """


class Terms(NamedTuple):
    """How an operation may be sent. They are frozen with it. Periods are microseconds."""

    resend_within: int  # 0 where no contract is declared
    lease: int
    max_attempts: int


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What is declared about an action, as data. The fields are the options of `onceward.action`."""

    name: str
    identity: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    contract: Keyed | Idempotent | None = None
    once_per: OncePer = "request"
    on_repeat: OnRepeat = "allow"
    approval: bool = False
    lease: timedelta = timedelta(seconds=30)
    max_attempts: int = 12

    def __post_init__(self) -> None:
        check_name(self.name, "an action's name")
        for what in ("identity", "ignore"):
            names = getattr(self, what)
            if not isinstance(names, list | tuple):
                raise InvalidInput(f"{what} must list argument names, such as ('order',), not be {names!r}")
            object.__setattr__(self, what, tuple(check_name(name, f"a name in {what}") for name in names))
        if both := set(self.identity) & set(self.ignore):
            raise InvalidInput(f"{min(both)!r} cannot be in both identity and ignore")
        if not isinstance(self.contract, Keyed | Idempotent | None):
            raise InvalidInput(f"contract must be Keyed(...), Idempotent() or None, not {self.contract!r}")
        if self.once_per not in ("request", "ever"):
            check_period(self.once_per, "once_per, unless it is 'request' or 'ever',")
        if self.on_repeat not in ("allow", "approve"):
            raise InvalidInput(f"on_repeat must be 'allow' or 'approve', not {self.on_repeat!r}")
        if not isinstance(self.approval, bool):
            raise InvalidInput(f"approval must be true or false, not {self.approval!r}")
        check_period(self.lease, "lease")
        check_whole(self.max_attempts, "max_attempts", 1)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Declaration":
        """Reads one from JSON.

        Periods are seconds, and `contract` is null, "idempotent" or {"retention", "margin"}.
        """
        if not isinstance(given, Mapping):
            raise InvalidInput(f"an action's declaration must be a mapping, not {type(given).__name__}")
        check_keys(given, (field.name for field in fields(cls)), "an action's declaration")
        keys: dict[str, Any] = {"name": None} | {
            key: value for key, value in given.items() if value is not None
        }
        if "contract" in keys:
            keys["contract"] = _parse_contract(keys["contract"])
        if "lease" in keys:
            keys["lease"] = period_of(keys["lease"], "lease")
        if not isinstance(keys.get("once_per", ""), str):
            keys["once_per"] = period_of(keys["once_per"], "once_per")
        return cls(**keys)

    @cached_property
    def terms(self) -> Terms:
        if isinstance(self.contract, Keyed):
            resend_within = micros(self.contract.window)
        else:
            resend_within = FOREVER if self.contract else 0
        return Terms(resend_within, micros(self.lease), self.max_attempts)

    @property
    def answers_for(self) -> int:
        """For how many microseconds a completed operation also answers new requests."""
        if isinstance(self.once_per, timedelta):
            return micros(self.once_per)
        return FOREVER if self.once_per == "ever" else 0


def _parse_contract(given: object) -> Keyed | Idempotent:
    if given == "idempotent":
        return Idempotent()
    if not isinstance(given, Mapping):
        raise InvalidInput(f'contract must be null, "idempotent" or {{"retention": seconds}}, not {given!r}')
    check_keys(given, ("retention", "margin"), "a keyed contract")
    margin = None if given.get("margin") is None else period_of(given["margin"], "margin")
    return Keyed(period_of(given.get("retention"), "retention"), margin=margin)
