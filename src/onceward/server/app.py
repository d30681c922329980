"""Puts a web application together."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from onceward.server import openapi
from onceward.server.endpoint import Effect
from onceward.server.endpoints import ENDPOINTS
from onceward.server.http import authenticate, routes_for
from onceward.server.inspector.routes import inspector_routes
from onceward.server.mcp_server import OverHttp
from onceward.server.problems import routing_problem
from onceward.server.request_checks import LOGGED, RequestChecks
from onceward.server.service import Service

Lifespan = Callable[[], AbstractAsyncContextManager[object]]


def api_app(service: Service, guest: str | None = None) -> Starlette:
    """What `onceward serve` serves. With a `guest` token, the inspector needs no sign-in."""
    document = cache(openapi.document)

    async def describe(request: Request) -> Response:
        return JSONResponse(document())

    tools = OverHttp(service)
    routes = [*routes_for(ENDPOINTS.values(), service), Route("/openapi.json", describe)]
    routes.append(Route("/v1/memories/{memory}/mcp", tools))
    return _assembled(service, [*routes, *inspector_routes(service, guest)], tools.running)


def mcp_app(service: Service, memory: str) -> Starlette:
    """What `onceward mcp --http` serves."""
    tools = OverHttp(service, memory)
    return _assembled(service, [Route("/mcp", tools)], tools.running)


def _assembled(service: Service, routes: Sequence[BaseRoute], running: Lifespan) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        service.upkeep.start()
        try:
            async with running():
                yield
        finally:
            service.close()

    app = Starlette(
        routes=[*routes, *_for_operators(service)],
        exception_handlers={HTTPException: routing_problem},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    app.add_middleware(RequestChecks, service.settings, service.metrics)
    if origins := service.settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.lower().rstrip("/") for origin in origins],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["ETag", "Idempotent-Replayed", "Retry-After", "X-Request-Id"],
        )
    return app


def _for_operators(service: Service) -> list[Route]:
    async def health(request: Request) -> Response:
        request.scope[LOGGED]["endpoint"] = "health"
        return JSONResponse({"status": "alive"})

    async def readiness(request: Request) -> Response:
        request.scope[LOGGED]["endpoint"] = "readiness"
        await service.off_loop(Effect.LOOKUP, None, lambda: service.store.memory("any").exists)
        return JSONResponse({"status": "ready"})

    async def metrics(request: Request) -> Response:
        request.scope[LOGGED]["endpoint"] = "metrics"
        access = await authenticate(request, service)
        access.require("read")
        text = await service.off_loop(Effect.READ, access, lambda: service.metrics.text(access.scope))
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", metrics)]
