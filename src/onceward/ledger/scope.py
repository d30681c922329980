"""Which memories a read across the store takes in."""

import sys
from dataclasses import dataclass
from datetime import UTC

from onceward.core.times import TimeLike, parse_time, to_micros
from onceward.core.values import check_text

_NAME = "m.name /* bytewise */"
_SURROGATES = range(0xD800, 0xE000)


@dataclass(frozen=True, slots=True)
class Scope:
    """The memories with these names, and those whose names start with one of these prefixes."""

    names: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()

    @property
    def is_whole_store(self) -> bool:
        return "" in self.prefixes

    def under(self, prefix: str | None) -> "Scope":
        """Those of these memories whose names start with `prefix`."""
        if prefix is None:
            return self
        check_text(prefix, "prefix")
        nested = (own for own in self.prefixes if own.startswith(prefix) or prefix.startswith(own))
        names = (name for name in self.names if name.startswith(prefix))
        return Scope(tuple(names), tuple(max(own, prefix, key=len) for own in nested))

    def condition(self) -> tuple[str, list[str]]:
        """SQL about `ow_memories m`, and its parameters."""
        if self.is_whole_store:
            return "1 = 1", []
        tests = [f"m.name IN ({', '.join('?' * len(self.names))})"] if self.names else []
        values = list(self.names)
        for prefix in self.prefixes:
            end = _first_after(prefix)
            tests.append(f"{_NAME} >= ? AND {_NAME} < ?" if end else f"{_NAME} >= ?")
            values += [prefix, end] if end else [prefix]
        return f"({' OR '.join(tests) or '1 = 0'})", values


WHOLE_STORE = Scope(prefixes=("",))


def _first_after(prefix: str) -> str:
    """The least text above all that start with the prefix, or none."""
    stem = prefix.rstrip(chr(sys.maxunicode))
    if not stem:
        return ""
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(_SURROGATES.stop if following in _SURROGATES else following)


def period(since: TimeLike | None, until: TimeLike | None) -> tuple[int, int]:
    """Returns a period's ends in microseconds. Memories differ in zone, so a time without one is UTC."""
    return (
        -(2**62) if since is None else to_micros(parse_time(since, UTC, "since")),
        2**62 if until is None else to_micros(parse_time(until, UTC, "until")),
    )
