"""An action: a declaration together with the Python that sends, looks up and observes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, get_args, overload

from onceward.actions.declaration import Declaration, Idempotent, Keyed, OncePer, OnRepeat, check_period
from onceward.actions.results import Operation
from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys, check_whole, dump_json, load_json

Arguments = Mapping[str, Any]
Freshness = Literal["cached", "refresh", "checked"]
_Parameter = inspect.Parameter


@dataclass(frozen=True)
class Observe:
    """How an action learns the outside state that it depends on, and what it makes of it.

    Args:
        read: `read(arguments)` returns the state as JSON, and its revision.
        decide: `decide(state, arguments)` returns the arguments named in `fills`, or None to abstain.
        policy: "cached" decides on the last reading, and "refresh" on a new one. Only "checked" closes the
            race: the send must pass `op.if_match` on, and raise `RevisionConflict` if the service says that
            it has moved.
        fills: The arguments that `decide` supplies.
        rounds: How many times in all it may read and decide, after conflicts.

    Examples:
        >>> from onceward.actions import Observe
        >>> def fullest(bins, arguments):
        ...     return {"bin": bins.index(max(bins))}
        >>> stock = Observe(lambda _: ([0, 2], 1), fullest, policy="refresh", fills=("bin",))
        >>> take = onceward.action(name="take", observe=stock)(lambda op, bin: "taken")
        >>> memory.request("m-1").act(take).arguments
        {'bin': 1}
    """

    read: Callable[[Arguments], Any]
    decide: Callable[[Any, Arguments], Arguments | None]
    _: KW_ONLY
    policy: Freshness
    fills: tuple[str, ...] = ()
    rounds: int = 3

    def __post_init__(self) -> None:
        if not (callable(self.read) and callable(self.decide)):
            raise InvalidInput("Observe takes two functions, read and decide")
        if inspect.iscoroutinefunction(self.decide):
            raise InvalidInput("decide must be a plain function; only read may be async")
        if self.policy not in get_args(Freshness):
            raise InvalidInput(f"policy must be one of {', '.join(get_args(Freshness))}, not {self.policy!r}")
        if not isinstance(self.fills, tuple | list):
            raise InvalidInput(f"fills must list argument names, such as ('bin',), not be {self.fills!r}")
        check_whole(self.rounds, "rounds", 1)


@dataclass(frozen=True, kw_only=True, repr=False)
class Action:
    """Made by `onceward.action`, and run by `Request.act`. `signature` is what a caller may give."""

    declaration: Declaration
    description: str
    signature: inspect.Signature
    send: Callable[..., Any]
    lookup: Callable[[Operation], Any] | None
    verify: Callable[[Operation, Any], bool] | None
    observe: Observe | None
    approval: Callable[[Arguments], bool] | None
    attempts: int
    backoff: timedelta

    @property
    def name(self) -> str:
        return self.declaration.name

    def complete(self, arguments: Arguments) -> dict[str, Any]:
        """Returns the `arguments` with their defaults, or raises `InvalidInput` for a wrong one.

        Examples:
            >>> refund.complete({"order": "o-1", "cents": 1})
            {'order': 'o-1', 'cents': 1}
        """
        if self._names is not None and not self._names.issuperset(arguments):
            check_keys(arguments, sorted(self._names), f"the action {self.name!r}")
        for name in self._required:
            if name not in arguments:
                raise InvalidInput(f"the action {self.name!r} needs the argument {name!r}")
        if self.observe:
            for name in self.observe.fills:
                if name in arguments:
                    raise InvalidInput(
                        f"{name!r} is decided by the action {self.name!r}, and cannot be given"
                    )
        return {
            **arguments,
            **{name: value for name, value in self._defaults.items() if name not in arguments},
        }

    @cached_property
    def _named(self) -> list[inspect.Parameter]:
        return [
            each for each in self.signature.parameters.values() if each.kind is not _Parameter.VAR_KEYWORD
        ]

    @cached_property
    def _names(self) -> frozenset[str] | None:
        """The names of its arguments, or None if it takes any."""
        takes_any = len(self._named) < len(self.signature.parameters)
        return None if takes_any else frozenset(self.signature.parameters)

    @cached_property
    def _required(self) -> list[str]:
        return [each.name for each in self._named if each.default is _Parameter.empty]

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        # A default that is not JSON, such as a client object, belongs to the code and not to the payload.
        defaults = {each.name: each.default for each in self._named if _is_json(each.default)}
        return dict(load_json(dump_json(defaults, "the defaults")))

    def __repr__(self) -> str:
        return f"<Action {self.name}{self.signature}>"


def _is_json(value: object) -> bool:
    try:
        dump_json(value, "a default")
    except InvalidInput:
        return False
    return True


@overload
def action(send: Callable[..., Any], /) -> Action: ...
@overload
def action(
    *,
    name: str | None = ...,
    identity: tuple[str, ...] = ...,
    ignore: tuple[str, ...] = ...,
    contract: Keyed | Idempotent | None = ...,
    once_per: OncePer = ...,
    on_repeat: OnRepeat = ...,
    lookup: Callable[[Operation], Any] | None = ...,
    verify: Callable[[Operation, Any], bool] | None = ...,
    observe: Observe | None = ...,
    approval: bool | Callable[[Arguments], bool] = ...,
    attempts: int = ...,
    max_attempts: int = ...,
    backoff: timedelta = ...,
    lease: timedelta = ...,
    description: str | None = ...,
) -> Callable[[Callable[..., Any]], Action]: ...
def action(
    send: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    identity: tuple[str, ...] = (),
    ignore: tuple[str, ...] = (),
    contract: Keyed | Idempotent | None = None,
    once_per: OncePer = "request",
    on_repeat: OnRepeat = "allow",
    lookup: Callable[[Operation], Any] | None = None,
    verify: Callable[[Operation, Any], bool] | None = None,
    observe: Observe | None = None,
    approval: bool | Callable[[Arguments], bool] = False,
    attempts: int = 3,
    max_attempts: int = Declaration.max_attempts,
    backoff: timedelta = timedelta(milliseconds=200),
    lease: timedelta = Declaration.lease,
    description: str | None = None,
) -> Action | Callable[[Callable[..., Any]], Action]:
    """Declares a function as an action: a side effect that must not be done twice.

    Args:
        send: `send(op, **arguments)`, sync or async, with arguments that are JSON. What it returns is the
            receipt. Returning means that it was done, so raise on a failure: `Refused`, `NotSent`, or
            anything else if the outcome is unknown.
        name: Is stored with each operation. Set it, so that it outlives a rename.
        identity: The arguments that tell operations apart. With none, a request has one such operation.
        ignore: The arguments that may be reworded. The first wording is the one sent.
        contract: `Keyed` or `Idempotent`, which allow a resend. Without one it is sent at most once.
        once_per: "request", a `timedelta` or "ever": how long a completion also answers new requests.
        on_repeat: "allow" sends a later repeat, and "approve" asks a person.
        lookup: `lookup(op)` returns the service's record for `op.key`, or None. False, 0 and an empty
            collection count as a failed lookup.
        verify: `verify(op, receipt)` is false for a receipt of another key or payload. A receipt whose
            `idempotency_key` names another key is always rejected.
        observe: The outside state that it depends on.
        approval: Whether a person must approve, or a function of the arguments that says so.
        attempts: The most sends in one call. Without a contract a call makes one.
        max_attempts: The most sends in an operation's life.
        backoff: The first pause between sends. It doubles up to 30 seconds, with jitter.
        lease: How long a dead sender keeps others from sending. A live one renews it, so give your send a
            timeout.
        description: What a model is told of it. By default the function's docstring.

    Raises:
        InvalidInput: An option is malformed, or names an argument that the function lacks.

    Examples:
        >>> @onceward.action(name="email", identity=("to",), contract=onceward.Keyed(timedelta(hours=24)))
        ... def email(op, to):
        ...     return f"sent to {to}"  # give the service op.key as its idempotency key
        >>> memory.request("m-1").act(email, {"to": "ana"}).receipt
        'sent to ana'
    """

    def declare(send: Callable[..., Any]) -> Action:
        for what, given in (("lookup", lookup), ("verify", verify)):
            if given is not None and not callable(given):
                raise InvalidInput(f"{what} must be a function, not {given!r}")
        # A coroutine is true, so an async check would pass everything.
        if inspect.iscoroutinefunction(verify) or inspect.iscoroutinefunction(approval):
            raise InvalidInput("verify and approval must be plain functions, not async ones")
        if not isinstance(observe, Observe | None):
            raise InvalidInput(f"observe must be an Observe, not {observe!r}")
        signature = _callers_signature(send, observe.fills if observe else ())
        first = next(iter(inspect.signature(send).parameters))
        if isinstance(identity, tuple | list) and first in identity:
            raise InvalidInput(f"an action's function takes the operation first: def send(op, {first}, ...)")
        declared = Action(
            declaration=Declaration(
                name=_name_of(send) if name is None else name,
                identity=identity,
                ignore=ignore,
                contract=contract,
                once_per=once_per,
                on_repeat=on_repeat,
                approval=False if callable(approval) else approval,
                lease=lease,
                max_attempts=max_attempts,
            ),
            description=(inspect.getdoc(send) or "") if description is None else description,
            signature=signature,
            send=send,
            lookup=lookup,
            verify=verify,
            observe=observe,
            approval=approval if callable(approval) else None,
            attempts=check_whole(attempts, "attempts", 1),
            backoff=check_period(backoff, "backoff", zero=True),
        )
        if declared._names is not None:
            check_keys((*identity, *ignore), sorted(declared._names), f"the action {declared.name!r}")
        return declared

    return declare if send is None else declare(send)


def _name_of(send: Callable[..., Any]) -> str:
    """Returns the function's name. A lambda is refused, since two of them would be taken for one action."""
    name: str = getattr(send, "__name__", "<lambda>")
    if name == "<lambda>":
        raise InvalidInput("this function has no name of its own; give the action one with name=")
    return name


def _callers_signature(send: Callable[..., Any], decided: tuple[str, ...]) -> inspect.Signature:
    if not callable(send):
        raise InvalidInput(f"an action is made from a function, not {send!r}; give its name as name=")
    if inspect.isgeneratorfunction(send) or inspect.isasyncgenfunction(send):
        raise InvalidInput("an action cannot be a generator: calling one sends nothing")
    try:
        signature = inspect.signature(send, eval_str=True)
    except NameError:
        signature = inspect.signature(send)  # an annotation that only a type checker can resolve
    every = list(signature.parameters.values())
    if not every or every[0].kind not in (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD):
        raise InvalidInput("an action's function takes the operation first: def send(op, ...)")
    own = every[1:]
    if any(each.kind in (_Parameter.POSITIONAL_ONLY, _Parameter.VAR_POSITIONAL) for each in own):
        raise InvalidInput("an action's arguments are passed by name, so none may be positional only")
    if all(each.kind is not _Parameter.VAR_KEYWORD for each in own):
        check_keys(decided, (each.name for each in own), "the function that `fills` speaks of")
    return signature.replace(parameters=[each for each in own if each.name not in decided])
