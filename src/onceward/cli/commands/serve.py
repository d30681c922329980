import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from onceward.cli.action_modules import ActionModules
from onceward.cli.model_options import (
    ContextTokens,
    ExtractingModel,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import Db, NoEmbed, open_store
from onceward.cli.output import say, tell
from onceward.cli.server_options import (
    DEFAULTS,
    AllowedHosts,
    AllowedOrigins,
    Host,
    Port,
    Quiet,
    RateLimit,
    serve,
)
from onceward.cli.sql_limits import DEFAULT_MB, DEFAULT_SECONDS, NoSql, SqlMegabytes, SqlSeconds, sql_options
from onceward.cli.worker_options import (
    InspectorUrl,
    Notify,
    NotifyDetails,
    NotifyOn,
    Slack,
    SweepSeconds,
    duties_of,
)
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.times import system_clock
from onceward.ledger.cache import DEFAULT_CACHE_BYTES
from onceward.server.settings import Settings
from onceward.worker import WorkerOptions

_MEGABYTE = 2**20
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


def command(
    context: typer.Context,
    db: Db = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Serve example data in a throwaway store; no sign-in on loopback.")
    ] = False,
    host: Host = DEFAULTS.host,
    port: Port = DEFAULTS.port,
    allow_host: AllowedHosts = None,
    allow_origin: AllowedOrigins = None,
    rate_limit: RateLimit = DEFAULTS.requests_a_second,
    body_mb: Annotated[
        int, typer.Option(metavar="N", min=1, help="The largest body of a request, in MiB.")
    ] = DEFAULTS.body_bytes // _MEGABYTE,
    cache_mb: Annotated[
        int, typer.Option(metavar="N", min=0, help="The bound on cached indexes, in MiB.")
    ] = DEFAULT_CACHE_BYTES // _MEGABYTE,
    sweep_seconds: SweepSeconds = int(DEFAULTS.sweep_seconds),
    modules: ActionModules = None,
    notify: Notify = None,
    slack: Slack = None,
    notify_on: NotifyOn = None,
    notify_details: NotifyDetails = False,
    inspector_url: InspectorUrl = None,
    no_embed: NoEmbed = False,
    no_sql: NoSql = False,
    sql_seconds: SqlSeconds = DEFAULT_SECONDS,
    sql_mb: SqlMegabytes = DEFAULT_MB,
    model: ExtractingModel = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    quiet: Quiet = False,
) -> None:
    """Serve the inspector, and the API under /v1/ (see /openapi.json). The first start prints a token."""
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
    options |= sql_options(sql_seconds, sql_mb, off=no_sql)
    options["cache_bytes"] = cache_mb * _MEGABYTE
    if model:
        options["model"] = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens)
    if demo:
        if (source := context.get_parameter_source("db")) and source.name == "COMMANDLINE":
            raise InvalidInput("--demo makes a store of its own, so it takes no --db")
        if modules or notify:
            raise InvalidInput("--demo sends nothing, so it takes no --actions or --notify")
        if db:
            tell("ONCEWARD_DB is not opened: the demo has a store of its own.")
        _serve_demo(settings, options)
        return

    def duties(own_url: str) -> WorkerOptions:
        return duties_of(modules, notify, slack, notify_on, notify_details, inspector_url or own_url)

    with open_store(db, create=True, **options) as store:
        serve(store, settings, api_app, "", quiet=quiet, duties=duties)


def _serve_demo(settings: Settings, options: dict[str, Any]) -> None:
    from onceward.server.app import api_app
    from onceward.server.inspector.demo import MEMORIES, make_demo
    from onceward.server.tokens import Tokens

    with tempfile.TemporaryDirectory(prefix="onceward-demo-") as folder:
        make_demo(path := Path(folder, "demo.db"), system_clock())
        with open_store(str(path), **options) as store:
            tokens, guest = Tokens(store), None
            tell("Example data, deleted when the server stops.")
            if settings.host.lower() in _THIS_MACHINE and not settings.allowed_hosts:
                # Its secret never leaves this process, so a guest has nothing to show the API.
                guest, _ = tokens.create("guest", ["all"], memories=MEMORIES)
                tell("The inspector needs no sign-in. The API needs this token:")
            else:
                tell("Other machines may reach this server, so the inspector and the API need this token:")
            say(tokens.create("demo", ["all"], memories=MEMORIES)[0])
            serve(store, settings, partial(api_app, guest=guest), "/inspector/", quiet=True)
