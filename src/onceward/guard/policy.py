"""How the guard treats each tool: its annotations, overridden by a YAML policy."""

import glob
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Any

from onceward.actions.declaration import Declaration, Idempotent, Keyed, OncePer, check_period, period_of
from onceward.actions.policy import Rule, parse_rules
from onceward.core.errors import InvalidInput, located_at
from onceward.core.values import check_keys, check_name, nearest
from onceward.guard.lookup import Lookup

WINDOW = timedelta(minutes=10)
# Short, since a guard that was killed holds up its tool until its leases run out.
LEASE = timedelta(seconds=5)
_KEY_RETENTION_SECONDS = 86_400
_FOR_ANY_TOOL = ("pass_through", "idempotent", "window", "timeout", "approve", "cap", "errors")
_FOR_ONE_TOOL = (*_FOR_ANY_TOOL, "identity", "ignore", "idempotency_key", "lookup")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One entry of a policy. None leaves the choice to the tool's annotations."""

    pass_through: bool | None = None
    idempotent: bool | None = None
    identity: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    window: OncePer | None = None
    timeout: timedelta | None = None
    key_argument: str | None = None
    keyed: Keyed | None = None
    lookup: Lookup | None = None
    errors_are_refusals: bool = False
    rules: tuple[Rule, ...] = ()

    @property
    def restricts(self) -> bool:
        return any(rule.caps or rule.then != "allow" for rule in self.rules)

    @property
    def argument_names(self) -> list[str]:
        paths = [cap.sum for rule in self.rules for cap in rule.caps if cap.sum]
        paths += [test.column.removeprefix("data.") for rule in self.rules for test in rule.conditions]
        names = [*self.identity, *self.ignore, *(path.partition(".")[0] for path in paths)]
        if self.key_argument:
            names.append(self.key_argument)
        return names + (self.lookup.argument_names if self.lookup else [])


@dataclass(frozen=True)
class GuardedTool:
    """A tool whose calls are operations. `listing` is its entry in the server's tool list, if it has one."""

    declaration: Declaration
    settings: Settings
    listing: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def is_idempotent(self) -> bool:
        return isinstance(self.declaration.contract, Idempotent)


@dataclass(frozen=True)
class Policy:
    defaults: Settings = field(default_factory=Settings)
    tools: Mapping[str, Settings] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: object) -> "Policy":
        """Reads a document with `defaults`, for every tool that is not read-only, and `tools`, by name."""
        document = _mapping(given, "the policy")
        check_keys(document, ("defaults", "tools"), "the policy")
        defaults = _mapping(document.get("defaults"), "'defaults'")
        check_keys(defaults, _FOR_ANY_TOOL, "'defaults'")
        with located_at("'defaults'"):
            common = _parse_settings("*", defaults)
            if names := common.argument_names:
                raise InvalidInput(
                    f"not every tool has {names[0]!r}; name it in the entries of those that do"
                )
        tools = {}
        for name, entry in _mapping(document.get("tools"), "'tools'").items():
            with located_at(f"the tool {name!r}"):
                own = _mapping(entry, "its entry")
                check_keys(own, _FOR_ONE_TOOL, "its entry")
                if own.get("pass_through") is True and len(own) > 1:
                    raise InvalidInput("a tool that passes through can have no other setting")
                # A setting of its own says that the tool is to be guarded, whatever its annotations claim.
                own = {"pass_through": False, **own} if own else {}
                tools[check_name(name, "its name")] = _parse_settings(glob.escape(name), {**defaults, **own})
        return cls(common, tools)

    @property
    def restricts(self) -> bool:
        return any(entry.restricts for entry in (self.defaults, *self.tools.values()))

    @property
    def rules(self) -> list[Rule]:
        """The approvals and caps, as the engine takes them."""
        own = [rule for settings in self.tools.values() for rule in settings.rules]
        return [*own, *(self.defaults.rules or parse_rules([{"then": "allow"}]))]

    def passes_through(self, name: str, listing: Mapping[str, Any]) -> bool:
        return _chosen(self.tools.get(name, self.defaults).pass_through, listing, "readOnlyHint")

    def guarded(self, name: str, listing: Mapping[str, Any]) -> GuardedTool | None:
        """Returns how a tool is guarded, or None if its calls pass through."""
        if self.passes_through(name, listing):
            return None
        settings = self.tools.get(name, self.defaults)
        # These settings would do nothing for an idempotent tool, so they overrule its annotation.
        claims = {} if settings.identity or settings.lookup else listing
        idempotent = not settings.keyed and _chosen(settings.idempotent, claims, "idempotentHint")
        declaration = Declaration(
            name=name,
            identity=settings.identity,
            ignore=settings.ignore,
            contract=Idempotent() if idempotent else settings.keyed,
            # Writing A, then B, then A again must end with A, so an idempotent call is not answered for.
            once_per=settings.window or ("request" if idempotent else WINDOW),
            lease=LEASE,
        )
        return GuardedTool(declaration, settings, listing)

    def check_names(self, tool: GuardedTool, listed: Collection[str]) -> None:
        """Refuses a call where a wrong name in the policy would leave it less guarded than was meant."""
        schema = tool.listing.get("inputSchema")
        known = schema.get("properties") if isinstance(schema, Mapping) else None
        with located_at("a person must correct the guard's policy"):
            if isinstance(known, Mapping) and known:
                check_keys(tool.settings.argument_names, known, f"the input of the tool {tool.name!r}")
            if tool.name in self.tools:
                return
            for name in self.tools.keys() - listed:
                is_meant = fnmatchcase(tool.name, name) or nearest(name, listed, cutoff=0.8) == tool.name
                if is_meant and self.tools[name].restricts:
                    raise InvalidInput(f"it names {name!r}, which is no tool; is {tool.name!r} meant?")


def hints(listing: Mapping[str, Any], hint: str) -> bool:
    """Whether a tool's annotations claim this."""
    annotations = listing.get("annotations")
    return isinstance(annotations, Mapping) and annotations.get(hint) is True


def _chosen(setting: bool | None, listing: Mapping[str, Any], hint: str) -> bool:
    return hints(listing, hint) if setting is None else setting


def _mapping(given: object, what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InvalidInput(f"{what} must be a mapping, not {given!r}")
    return given or {}


def _parse_settings(pattern: str, entry: Mapping[str, Any]) -> Settings:
    for flag in ("pass_through", "idempotent"):
        if not isinstance(entry.get(flag, False), bool):
            raise InvalidInput(f"{flag} must be true or false, not {entry[flag]!r}")
    if entry.get("errors", "unknown") not in ("unknown", "refusals"):
        raise InvalidInput(f"errors must be 'unknown' or 'refusals', not {entry['errors']!r}")
    names = Declaration(name=pattern, identity=entry.get("identity", ()), ignore=entry.get("ignore", ()))
    settings = Settings(
        pass_through=entry.get("pass_through"),
        idempotent=entry.get("idempotent"),
        identity=names.identity,
        ignore=names.ignore,
        window=_parse_window(entry["window"]) if "window" in entry else None,
        timeout=parse_timeout(entry["timeout"], "timeout") if "timeout" in entry else None,
        lookup=Lookup.parse(entry["lookup"]) if "lookup" in entry else None,
        errors_are_refusals=entry.get("errors") == "refusals",
        rules=_parse_rules(pattern, entry.get("approve", False), entry.get("cap")),
    )
    return _with_key(settings, entry["idempotency_key"]) if "idempotency_key" in entry else settings


def parse_timeout(seconds: object, what: str) -> timedelta:
    return check_period(period_of(seconds, what), what)


def _parse_window(given: object) -> OncePer:
    return "ever" if given == "ever" else period_of(given, "window, unless it is 'ever',") or "request"


def _with_key(settings: Settings, given: object) -> Settings:
    entry = {"argument": given} if isinstance(given, str) else _mapping(given, "idempotency_key")
    check_keys(entry, ("argument", "retention"), "idempotency_key")
    argument = check_name(entry.get("argument"), "the argument of idempotency_key")
    if argument in settings.identity:
        raise InvalidInput(f"the guard fills in {argument!r}, so it cannot be part of the identity")
    retention = period_of(entry.get("retention", _KEY_RETENTION_SECONDS), "retention")
    return replace(settings, key_argument=argument, keyed=Keyed(retention))


def _parse_rules(pattern: str, approve: object, cap: object) -> tuple[Rule, ...]:
    if not isinstance(approve, bool | Mapping) or approve == {}:
        raise InvalidInput(
            f"approve must be true, false or tests such as {{cents: {{gt: 5000}}}}, not {approve!r}"
        )
    asking = {"action": pattern, "then": "approve", "arguments": None if approve is True else approve}
    allowing = {"action": pattern, "then": "allow", "cap": cap}
    return tuple(parse_rules([asking, allowing] if approve else [allowing]))
