"""The inspector's addresses: from a request to a page, a download, a decision or a sign-in."""

from contextlib import suppress
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from onceward.core.errors import Conflict, Denied, Error, InvalidInput, NotFound, StorageError
from onceward.core.times import zone_named
from onceward.server.endpoint import Effect
from onceward.server.errors import Unauthenticated, status_of
from onceward.server.inspector import downloads, session
from onceward.server.inspector.decisions import decide, draft_of, right_for
from onceward.server.inspector.endpoints.cases import Case
from onceward.server.inspector.pages import ACROSS_MEMORIES, PAGES
from onceward.server.inspector.rendering import render
from onceward.server.inspector.visit import Refusal, Visit
from onceward.server.request_checks import LOGGED, refusal_for
from onceward.server.service import Service

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # Not no-referrer, under which a browser sends its forms with the origin "null".
    "Referrer-Policy": "same-origin",
}
_STATIC = {"style.css": "text/css", "script.js": "text/javascript", "icon.svg": "image/svg+xml"}
_HOME = "ask"
_DOWNLOAD = "rows.csv"
# A decision on one of these pages leaves nothing on it to show.
_LEADS_TO = {"rollback": "playbook", "entry": "person"}
_MEMORIES_IN_THE_MENU = 12


def inspector_routes(service: Service, guest: str | None = None) -> list[Route]:
    """Makes the inspector's routes.

    `guest` is the token of whoever has not signed in. Only the demo has one.
    """
    return [
        Route("/", _to_home),
        Route("/inspector", _to_home),
        Route("/inspector/", _to_home),
        Route("/inspector/static/{name}", _static),
        Route("/inspector/{page}", _Inspector(service, guest).answer, methods=["GET", "POST"]),
    ]


async def _to_home(request: Request) -> Response:
    return _redirect(_HOME if request.scope["path"] == "/inspector/" else f"inspector/{_HOME}")


async def _static(request: Request) -> Response:
    request.scope[LOGGED]["endpoint"] = "inspector"
    if (name := request.path_params["name"]) not in _STATIC:
        raise NotFound("the inspector has no such file")
    return Response((files(__package__) / "static" / name).read_bytes(), 200, _HEADERS, _STATIC[name])


def _redirect(address: str) -> Response:
    return RedirectResponse(address, 303, _HEADERS)


class _Inspector:
    """Answers the inspector's requests.

    Forms are posted to the page that shows them, so no address to return to is ever taken on trust.
    """

    def __init__(self, service: Service, guest: str | None) -> None:
        self._service = service
        self._guest = guest

    async def answer(self, request: Request) -> Response:
        logged, page = request.scope[LOGGED], request.path_params["page"]
        logged["endpoint"] = "inspector"
        secret, form = session.secret_of(request) or self._guest, None
        try:
            form = await session.posted(request) if request.method == "POST" else None
            if form is not None and page == "sign-in":
                return await self._sign_in(request, form)
            try:
                access = await self._service.authenticate(secret)
            except Unauthenticated:
                if not self._guest:
                    raise
                # The cookie is from an earlier server on this port.
                access = await self._service.authenticate(secret := self._guest)
        except Error as error:
            is_news = secret or form or not isinstance(error, Unauthenticated)
            return _sign_in_page(request, refusal_for(error, logged) if is_news else None, form)
        assert secret is not None
        if page in ("sign-in", "sign-out") and form is None:
            return _redirect(_destination(request))
        visit = Visit(self._service, access, page, _query(request.url.query))
        return await self._respond(request, visit, secret, form)

    async def _sign_in(self, request: Request, form: dict[str, str]) -> Response:
        """A decision that was typed before is shown again, and is not made until it is sent again."""
        secret = form.get("token", "").strip()
        access = await self._service.authenticate(secret or "none")
        response = _redirect(destination := _destination(request))
        if "decision" in form:
            page, _, query = destination.partition("?")
            visit = Visit(self._service, access, page, _query(query))
            visit.refusal = Refusal(draft_of(form, visit.memory), Conflict("you had been signed out"))
            response = await self._respond(request, visit, secret, None)
        session.remember(request, response, secret)
        return response

    async def _respond(
        self, request: Request, visit: Visit, secret: str, form: dict[str, str] | None
    ) -> Response:
        request.scope[LOGGED]["token"] = visit.access.id
        visit.shown |= {"visit": visit, "proof": session.proof_of(secret), "demo": secret == self._guest}
        visit.shown["address"] = visit.again()
        try:
            if form is not None and (response := await self._post(request, visit, secret, form)):
                return response
            return await self._page(visit)
        except Error as error:
            refusal = refusal_for(error, request.scope[LOGGED])
            # A page whose input was bad keeps its form, so that the input can be put right.
            keeps_form = isinstance(error, InvalidInput) and visit.page in PAGES and visit.memory
            shown = visit.shown | {"error": refusal}
            return _html(visit.page if keeps_form else "base", status_of(refusal), shown)

    async def _post(
        self, request: Request, visit: Visit, secret: str, form: dict[str, str]
    ) -> Response | None:
        """Handles a form. Returns where to go next, or None to show the page afresh with the refusal."""
        if visit.page == "sign-out":
            session.check_proof(form, secret)
            response = _redirect(_HOME)
            session.remember(request, response, None)
            return response
        if visit.page not in PAGES:
            raise NotFound("the inspector takes no form at this address")
        draft = draft_of(form, visit.memory)
        try:
            session.check_proof(form, secret)
            topic, id = await decide(visit, draft, form["proof"])
        except Error as error:
            told = refusal_for(error, request.scope[LOGGED])
            visit.refusal = Refusal(draft, told, is_in_doubt=isinstance(error, StorageError))
            return None
        news = {"decided": f"{topic}:{id}", "decided_in": draft.memory}
        following = _LEADS_TO.get(visit.page)
        return _redirect(visit.link(following, **news) if following else visit.again(**news))

    async def _page(self, visit: Visit) -> Response:
        visit.memories = (await visit.call("list_memories", limit=_MEMORIES_IN_THE_MENU)).items
        if visit.page not in (*PAGES, _DOWNLOAD):
            raise NotFound("the inspector has no such page")
        if visit.memory:
            visit.zone = zone_named((await visit.call("get_memory")).timezone)
        elif visit.page not in ACROSS_MEMORIES:
            only = len(visit.memories) == 1 or visit.shown["demo"]
            return _redirect(visit.here(memory=_first(visit)) if only else "memories")
        visit.shown["waiting"] = (await visit.call("list_inbox", limit=1)).total
        if visit.page == _DOWNLOAD:
            saved = {"Content-Disposition": f'attachment; filename="{_DOWNLOAD}"'}
            return Response(await downloads.download(visit), 200, _HEADERS | saved, "text/csv; charset=utf-8")
        if refusal := visit.refusal:
            refusal.case = await _if_there(visit, refusal.draft.topic, refusal.draft.id, refusal.draft.memory)
        elif "decided" in visit.query:
            topic, _, id = visit.query["decided"].partition(":")
            visit.shown["decided"] = await _if_there(visit, topic, id, visit.query.get("decided_in"))
        visit.shown.update(await PAGES[visit.page](visit))
        status = status_of(refusal.error) if refusal else 200
        return await self._service.off_loop(
            Effect.READ, visit.access, lambda: _html(visit.page, status, visit.shown)
        )


def _first(visit: Visit) -> str:
    """The memory that the token names first, which for the demo is the plant."""
    return next((name for name in visit.access.memories if name in visit.memories), visit.memories[0])


async def _if_there(visit: Visit, topic: str, id: str, memory: str | None) -> Case | None:
    """A case that is only shown beside a page. The page does not fail for want of it."""
    with suppress(NotFound, InvalidInput, Denied):
        return await visit.case(topic, id, memory)
    return None


def _query(text: str) -> dict[str, str]:
    return dict(parse_qsl(text))


def _sign_in_page(request: Request, error: Error | None, form: dict[str, str] | None) -> Response:
    """Draws the sign-in page. It carries on a decision that was typed, and never a token."""
    typed = {name: text for name, text in (form or {}).items() if name not in ("token", "proof")}
    shown = {"error": error, "typed": typed if "decision" in typed else {}}
    return _html(
        "sign-in",
        status_of(error) if error else 401,
        shown | {"then": urlencode({"then": _destination(request)})},
    )


def _destination(request: Request) -> str:
    """The page that was asked for before signing in. It can only be one of ours."""
    wanted = f"{request.path_params['page']}?{request.url.query}"
    page, _, query = request.query_params.get("then", wanted).partition("?")
    return f"{page}?{query}".removesuffix("?") if page in PAGES else _HOME


def _html(template: str, status: int, shown: dict[str, Any]) -> Response:
    text = render(template, **{"error": None, "decided": None, "right_for": right_for, **shown})
    return HTMLResponse(text, status, _HEADERS)
