"""What `serve` and `mcp --http` share: their options, and starting up."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from onceward.cli.output import say, tell
from onceward.core.errors import needs_extra
from onceward.server.settings import Settings
from onceward.store import Store

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from onceward.server.service import Service
    from onceward.worker import WorkerOptions

DEFAULTS = Settings()
Host = Annotated[str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")]
Port = Annotated[int, typer.Option("--port", metavar="N", min=0, max=65_535, help="0 takes any free port.")]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="NAME", help="A name by which clients reach it; repeatable."),
]
AllowedOrigins = Annotated[
    list[str] | None,
    typer.Option("--allow-origin", metavar="URL", help="A site whose pages may call it; repeatable."),
]
RateLimit = Annotated[
    float,
    typer.Option("--rate-limit", metavar="N", min=0, help="Requests a second for each token; 0 is no limit."),
]
Quiet = Annotated[bool, typer.Option("--quiet", help="Log only warnings and errors, not every request.")]


def serve(
    store: Store,
    settings: Settings,
    make_app: Callable[["Service"], "ASGIApp"],
    path: str,
    *,
    quiet: bool,
    duties: Callable[[str], "WorkerOptions"] | None = None,
) -> None:
    """Listens, prints a store's first token, and serves until it is told to stop.

    `duties` is given the server's own address.
    """
    with needs_extra("server", "The server"):
        from onceward.server import lifecycle, logs
        from onceward.server.service import Service

    # The port comes first: a token that is printed beside an error is easily lost.
    with lifecycle.listen(settings) as listener:
        service = Service(store, settings, duties=duties(lifecycle.url_of(listener)) if duties else None)
        app = make_app(service)
        if secret := service.tokens.create_first():
            tell("This is the store's first token. It has every right, and is not shown again:")
            say(secret)
        say(f"Listening on {lifecycle.url_of(listener)}{path}")
        sys.stdout.flush()
        logs.log_to_stderr(requests=not quiet)
        lifecycle.run(app, listener, settings)
