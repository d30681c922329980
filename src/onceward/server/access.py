"""Who is calling, and what they may do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from onceward.core.errors import Denied, InvalidInput
from onceward.core.values import quoted
from onceward.ledger.scope import Scope

# No right implies another.
Right = Literal["read", "append", "propose", "commit", "act", "approve", "admin"]
RIGHTS: tuple[Right, ...] = get_args(Right)
EVERY_MEMORY = ""  # the prefix of every name


@dataclass(frozen=True, slots=True)
class Access:
    """What a caller may do.

    `name` is the identity that is recorded as `by`. `id` tells apart tokens of the same name.
    """

    id: str
    name: str
    rights: tuple[Right, ...]
    memories: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    also: tuple[str, ...] = ()  # memories that it may search beside its own, and use in no other way

    @property
    def scope(self) -> Scope:
        return Scope(self.memories, self.prefixes)

    def reaches(self, memory: str) -> bool:
        return memory in self.memories or memory.startswith(self.prefixes)

    def require(self, right: Right, memory: str | None = None, *, to: str = "do this") -> None:
        if memory is not None and not self.reaches(memory):
            raise Denied(f"{quoted(self.name)} has no access to the memory {quoted(memory[:200])}")
        if right not in self.rights:
            raise Denied(f"{quoted(self.name)} needs the {right} right to {to}")


def parse_rights(names: Iterable[str]) -> tuple[Right, ...]:
    """The named rights in their usual order. "all" stands for every one."""
    given = set(names)
    if unknown := sorted(given - {*RIGHTS, "all"}):
        raise InvalidInput(f"there is no right {unknown[0]!r}; the rights are {', '.join(RIGHTS)}, or all")
    if not given:
        raise InvalidInput("a token needs at least one right")
    return tuple(right for right in RIGHTS if {right, "all"} & given)
