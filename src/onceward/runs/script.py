"""A script: what is said on each turn, and what is expected of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, Literal, get_args

from onceward.agent.turn_context import MECHANISMS
from onceward.core.errors import InvalidInput, located_at
from onceward.core.events import parse_event
from onceward.core.results import to_plain
from onceward.core.times import parse_time, zone_named
from onceward.core.values import check_keys, check_name, check_text, check_whole, digest, dump_json, is_number
from onceward.formats.parsers.documents import read_document
from onceward.runs import checks
from onceward.runs.files import PathLike

Json = Mapping[str, Any]
Ranker = Literal["hybrid", "words", "thorough"]
OUTCOME_STATUSES = ("completed", "refused", "not-sent", "unknown")

_SCRIPT_KEYS = (
    "clock",
    "turns",
    "timezone",
    "history",
    "events",
    "lessons",
    "instructions",
    "allow_fallbacks",
)
_TURN_KEYS = ("say", "expect", "at", "thread", "events", "outcomes", "allow_fallbacks")
_REMARKS = ("name", "description", "note")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What is pinned for a run, and recorded with it. A temperature or seed of None is not sent."""

    temperature: float | None = 0
    seed: int | None = 1
    tokens: int = 2000
    window_tokens: int = 1000
    reply_tokens: int = 1024
    max_steps: int = 8
    ranker: Ranker = "hybrid"
    without: tuple[str, ...] = ()

    def updated(self, given: Json) -> "Settings":
        """Returns a copy with those keys of `given` that are settings."""
        known = {name: given[name] for name in SETTING_NAMES if name in given}
        if "without" in known:
            known["without"] = tuple(sorted(set(_names(known, "without"))))
        new = replace(self, **known)
        if new.temperature is not None and not (is_number(new.temperature) and 0 <= new.temperature <= 100):
            raise InvalidInput(f"temperature must be a number from 0, or null, not {new.temperature!r}")
        if new.ranker not in get_args(Ranker):
            raise InvalidInput(f"ranker must be one of {', '.join(get_args(Ranker))}, not {new.ranker!r}")
        check_keys(new.without, MECHANISMS, "without")
        check_whole(new.seed or 0, "seed")
        for name, least in (("tokens", 0), ("window_tokens", 0), ("reply_tokens", 1), ("max_steps", 1)):
            check_whole(getattr(new, name), name, least)
        return new


SETTING_NAMES = tuple(setting.name for setting in fields(Settings))


@dataclass(frozen=True, slots=True)
class Cue:
    """One turn of a script. `events` happen just before it; `outcomes` stand in for actions, by name."""

    say: str
    at: datetime
    thread: str = "main"
    expect: Json = field(default_factory=dict)
    events: tuple[Json, ...] = ()
    outcomes: Mapping[str, Json] = field(default_factory=dict)
    allow_fallbacks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Script:
    """What is said on each turn, and what is expected of it.

    `history` names files, and `events` and `lessons` more, that the memory holds before the first turn.
    """

    clock: datetime
    turns: tuple[Cue, ...]
    timezone: str = "UTC"
    history: tuple[Path, ...] = ()
    events: tuple[Json, ...] = ()
    lessons: tuple[str, ...] = ()
    instructions: str = ""
    settings: Settings = Settings()

    @classmethod
    def read(cls, path: PathLike) -> "Script":
        """Reads the script at `path`, in JSON or YAML. A malformed one raises `InvalidInput`.

        The files of its history are found from its own folder.
        """
        document = read_document(path, default="yaml")
        with located_at(str(path)):
            return cls.parse(document, Path(path).parent)

    @classmethod
    def parse(cls, given: Any, folder: Path = Path()) -> "Script":
        if not isinstance(given, Mapping):
            raise InvalidInput('a script is an object: {"clock": TIME, "turns": [{"say": TEXT}]}')
        check_keys(given, (*_SCRIPT_KEYS, *SETTING_NAMES, *_REMARKS), "a script")
        if given.get("clock") is None:
            raise InvalidInput("a script needs a clock, such as 2026-03-01T09:30:00Z")
        if not isinstance(given.get("turns"), list) or not given["turns"]:
            raise InvalidInput("a script needs turns: a list that is not empty")
        timezone = given.get("timezone") or "UTC"
        zone = zone_named(timezone)
        clock = parse_time(given["clock"], zone, "clock")
        before = Cue("", clock, allow_fallbacks=_names(given, "allow_fallbacks"))
        cues: list[Cue] = []
        for number, turn in enumerate(given["turns"], 1):
            with located_at(f"turn {number}"):
                cues.append(_cue(turn, cues[-1] if cues else before, before.allow_fallbacks, zone))
        return cls(
            clock,
            tuple(cues),
            timezone,
            tuple(folder / name for name in _names(given, "history")),
            _events(given, zone),
            _names(given, "lessons"),
            check_text(given.get("instructions") or "", "instructions"),
            Settings().updated(given),
        )

    @property
    def hash(self) -> str:
        """A hash of what the agent meets.

        Expectations, settings and the history's content are no part of it.
        """
        turns = [(cue.say, cue.at, cue.thread, cue.events, cue.outcomes) for cue in self.turns]
        history = [path.name for path in self.history]
        return digest(
            to_plain([turns, self.timezone, history, self.events, self.lessons, self.instructions])
        )[:16]


def _cue(given: Any, previous: Cue, allowed: tuple[str, ...], zone: tzinfo) -> Cue:
    given = {"say": given} if isinstance(given, str) else given
    if not isinstance(given, Mapping):
        raise InvalidInput('a turn is an object: {"say": TEXT, "expect": {FIELD_PATH: VALUE}}')
    check_keys(given, (*_TURN_KEYS, *_REMARKS), "a turn")
    say = given.get("say")
    if not isinstance(say, str) or not check_text(say, "say").strip():
        raise InvalidInput(f"say must be text that is not empty, in quotes if need be, not {say!r:.80}")
    at = previous.at if given.get("at") is None else parse_time(given["at"], zone, "at")
    if at < previous.at:
        raise InvalidInput("at is earlier than the clock already stands")
    expect, outcomes = _object(given, "expect"), _object(given, "outcomes")
    for path, expected in expect.items():
        checks.validate(path, expected)
    for name in outcomes:
        check_keys(_object(outcomes, name), ("status", "cause", "receipt"), f"the outcome of {name}")
        if _object(outcomes, name).get("status") not in OUTCOME_STATUSES:
            raise InvalidInput(f"the outcome of {name} needs a status: {', '.join(OUTCOME_STATUSES)}")
    thread = check_name(given.get("thread", previous.thread), "thread")
    return Cue(
        say, at, thread, expect, _events(given, zone), outcomes, (*allowed, *_names(given, "allow_fallbacks"))
    )


def _object(given: Json, key: str) -> Json:
    value = {} if given.get(key) is None else given[key]
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{key} must be an object, not {value!r:.80}")
    dump_json(value, key)
    return value


def _list(given: Json, key: str) -> list[Any]:
    value = [] if given.get(key) is None else given[key]
    return list(value) if isinstance(value, list | tuple) else [value]


def _names(given: Json, key: str) -> tuple[str, ...]:
    return tuple(check_text(name, f"each of {key}") for name in _list(given, key))


def _events(given: Json, zone: tzinfo) -> tuple[Json, ...]:
    for number, event in enumerate(_list(given, "events"), 1):
        with located_at(f"event {number}"):
            parse_event(event, zone)
    return tuple(_list(given, "events"))
