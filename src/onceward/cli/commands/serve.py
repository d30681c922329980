from typing import Annotated, Any

import typer

from onceward.cli.options import Db, NoEmbed, open_store
from onceward.cli.serving import DEFAULTS, AllowedHosts, AllowedOrigins, Host, Port, Quiet, RateLimit, serve
from onceward.core.errors import needs_extra
from onceward.ledger.cache import DEFAULT_CACHE_BYTES
from onceward.server.settings import Settings

_MEGABYTE = 2**20


def command(
    db: Db = None,
    host: Host = DEFAULTS.host,
    port: Port = DEFAULTS.port,
    allow_host: AllowedHosts = None,
    allow_origin: AllowedOrigins = None,
    rate_limit: RateLimit = DEFAULTS.requests_a_second,
    body_mb: Annotated[
        int, typer.Option(min=1, help="The largest body of a request, in MiB.")
    ] = DEFAULTS.body_bytes // _MEGABYTE,
    cache_mb: Annotated[
        int, typer.Option(min=0, help="The bound on cached indexes, in MiB.")
    ] = DEFAULT_CACHE_BYTES // _MEGABYTE,
    sweep_seconds: Annotated[
        int, typer.Option(min=1, help="How often to apply retention and look for events without vectors.")
    ] = int(DEFAULTS.sweep_seconds),
    no_embed: NoEmbed = False,
    quiet: Quiet = False,
) -> None:
    """Serve the HTTP API under /v1/, described at /openapi.json. The first start prints a token."""
    with needs_extra("server", "The server"):
        from onceward.server.app import api_app

    settings = Settings(
        host=host,
        port=port,
        allowed_hosts=tuple(allow_host or ()),
        allowed_origins=tuple(allow_origin or ()),
        requests_a_second=rate_limit,
        body_bytes=body_mb * _MEGABYTE,
        sweep_seconds=sweep_seconds,
    )
    options: dict[str, Any] = {"embedder": None} if no_embed else {}
    with open_store(db, create=True, cache_bytes=cache_mb * _MEGABYTE, **options) as store:
        serve(store, settings, api_app, "", quiet=quiet)
