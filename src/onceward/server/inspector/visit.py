"""One request for a page: who asks, about which memory, and the one way to the store."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import Any, Self
from urllib.parse import unquote, urlencode

import orjson

from onceward.core.errors import Error, InvalidInput
from onceward.core.times import iso, parse_time
from onceward.internal import sql_workers_of, transactions_of
from onceward.server.access import Access
from onceward.server.inspector.endpoints import ENDPOINTS
from onceward.server.inspector.endpoints.cases import Case
from onceward.server.service import Service

_LONGEST_PAGE = 1_000
# The parts of an address that say where in a list it is, and which decision has just been made.
_PLACE = ("cursor", "skipped")
_NEWS = ("decided", "decided_in")


@dataclass(frozen=True, slots=True)
class Draft:
    """A decision as it was typed."""

    memory: str
    topic: str
    id: str
    fields: Mapping[str, str]

    @classmethod
    def of(cls, form: Mapping[str, str], topic: str, memory: str | None) -> Self:
        # Names are percent-encoded in a form, since a browser would change their line ends.
        fields = {name: text for name, text in form.items() if name not in ("proof", "token")}
        return cls(
            unquote(form.get("memory", "")) or memory or "", topic, unquote(form.get("item", "")), fields
        )

    def is_about(self, case: Case) -> bool:
        return (self.memory, self.topic, self.id) == (case.memory, case.topic, case.id)

    def is_current(self, case: Case) -> bool:
        """Whether the case is still as it was when this was typed."""
        return self.fields.get("seen") == str(case.version)


@dataclass(slots=True)
class Refusal:
    """A decision that did not go through, and its case as it stands now, if that can be read.

    One that `is_in_doubt` met a failing database, and may have been recorded all the same.
    """

    draft: Draft
    error: Error
    is_in_doubt: bool = False
    case: Case | None = None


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
    # What its template gets. It is filled step by step, so an error's page has all that was read before it.
    shown: dict[str, Any] = field(default_factory=dict)

    @property
    def memory(self) -> str | None:
        return self.query.get("memory")

    @property
    def now(self) -> datetime:
        return transactions_of(self.service.store).clock()

    @property
    def has_sql(self) -> bool:
        return sql_workers_of(self.service.store).enabled

    def about(self, memory: str) -> "Visit":
        """The same visit, with links that lead into another memory."""
        return replace(self, query={**self.query, "memory": memory})

    def at(self, page: str, /, **query: str | None) -> "Visit":
        """A visit to another page of this memory."""
        given = {name: text for name, text in {"memory": self.memory, **query}.items() if text is not None}
        return replace(self, page=page, query=given)

    async def call(self, name: str, /, *, memory: str | None = None, **arguments: Any) -> Any:
        """An endpoint's result. The service checks the right and the arguments, as it does for the API."""
        endpoint = ENDPOINTS[name]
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

    async def case(self, topic: str, id: str, memory: str | None = None) -> Case:
        if not (memory or self.memory):
            raise InvalidInput("this names no memory")
        found: Case = await self.call("get_case", memory=memory, topic=topic, id=id)
        return found

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self.query[name] for name in names if name in self.query}

    def text(self, name: str) -> str:
        if name not in self.query:
            raise InvalidInput(f"this address is cut short: it has no {name}")
        return self.query[name]

    def number(self, name: str, default: int | None = None) -> int:
        return whole(self.text(name), name) if name in self.query or default is None else default

    @property
    def filter(self) -> Any:
        """The whole filter of an answer, which the pages behind that answer carry in their address."""
        try:
            return orjson.loads(self.query.get("filter", "{}"))
        except ValueError:
            raise InvalidInput("the filter in this address is not JSON") from None

    def link(self, page: str, /, **query: object) -> str:
        """Relative, so that it also holds behind a proxy that adds a prefix."""
        pairs = {name: value for name, value in {"memory": self.memory, **query}.items() if value is not None}
        return f"{page}?{urlencode(pairs)}" if pairs else page

    def again(self, **changes: object) -> str:
        """This page at the same place in its list."""
        return self.link(self.page, **{**self.query, **dict.fromkeys(_NEWS), **changes})

    def here(self, **changes: object) -> str:
        """This page with some of its query changed, from the start of its list."""
        return self.again(**{**dict.fromkeys(_PLACE), **changes})

    def kept(self, *changing: str) -> dict[str, str]:
        """What a form must carry on from this address, when it has fields for the `changing` names."""
        return {name: text for name, text in self.query.items() if name not in (*_PLACE, *_NEWS, *changing)}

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
