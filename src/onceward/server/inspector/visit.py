"""One request for a page: who asks, about which memory, and the one way to the store."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import urlencode

from onceward.core.errors import Error, InvalidInput
from onceward.core.filters import DATA_PREFIX
from onceward.core.times import iso, parse_time
from onceward.server.access import Access
from onceward.server.endpoints import ENDPOINTS
from onceward.server.inspector import timeline
from onceward.server.service import Service
from onceward.store import shared_of

_ENDPOINTS = ENDPOINTS | {member.name: member for member in timeline.endpoint.members}
_LONGEST_PAGE = 1_000


@dataclass(frozen=True, slots=True)
class Refusal:
    """A decision that was not carried out: what it was about, what was typed, and why not."""

    error: Error
    topic: str
    item: str
    reason: str


@dataclass(slots=True)
class Visit:
    """Everything that a page shows follows from `page` and `query`, so that its address can be shared."""

    service: Service
    access: Access
    page: str
    query: Mapping[str, str]
    zone: tzinfo = UTC
    memories: tuple[str, ...] = ()
    refusal: Refusal | None = None

    @property
    def memory(self) -> str | None:
        return self.query.get("memory")

    @property
    def now(self) -> datetime:
        return shared_of(self.service.store).transactions.clock()

    async def call(self, name: str, /, *, memory: str | None = None, **arguments: Any) -> Any:
        """An endpoint's result. The service checks the right and the arguments, as it does for the API."""
        endpoint = _ENDPOINTS[name]
        about = (memory or self.memory) if "{memory}" in endpoint.path else None
        return await self.service.perform(endpoint, self.access, about, arguments)

    async def every(self, name: str, /, **arguments: Any) -> list[Any]:
        """The items of all the pages of a list."""
        items, cursor = [], None
        while True:
            page = await self.call(name, limit=_LONGEST_PAGE, cursor=cursor, **arguments)
            items += page.items
            if (cursor := page.cursor) is None:
                return items

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self.query[name] for name in names if name in self.query}

    def fields(self) -> list[str]:
        """The names in the query that filter by a field of `data`."""
        return [name for name in self.query if name.startswith(DATA_PREFIX)]

    def text(self, name: str) -> str:
        if name not in self.query:
            raise InvalidInput(f"this address is cut short: it has no {name}")
        return self.query[name]

    def number(self, name: str, default: int | None = None) -> int:
        return whole(self.text(name), name) if name in self.query or default is None else default

    def link(self, page: str, /, **query: object) -> str:
        """Relative, so that it also holds behind a proxy that adds a prefix."""
        pairs = {name: value for name, value in {"memory": self.memory, **query}.items() if value is not None}
        return f"{page}?{urlencode(pairs)}" if pairs else page

    def here(self, **changes: object) -> str:
        """This page with some of its query changed, from the start of its list."""
        return self.link(self.page, **{**self.query, "cursor": None, "done": None, **changes})

    def within(self, start: datetime, end: datetime) -> str:
        """This page narrowed to a period, and never widened beyond the one that it shows."""
        given = {
            name: parse_time(text, self.zone, name) for name, text in self.given("since", "until").items()
        }
        since, until = max(start, given.get("since", start)), min(end, given.get("until", end))
        return self.here(since=iso(since), until=iso(until))


def whole(text: str, what: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", text):
        raise InvalidInput(f"{what} must be a whole number, not {text[:40]!r}")
    return int(text)
