import asyncio
from typing import Annotated, Any

import typer

from onceward.cli.model_options import (
    ContextTokens,
    ExtractingModel,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import AlsoRead, Db, MemoryName, NoEmbed, open_store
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
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.values import check_name
from onceward.internal import extractor_of
from onceward.memory import shared_recalls
from onceward.server.access import Access, parse_rights
from onceward.server.settings import Settings


def command(
    db: Db = None,
    memory: MemoryName = "default",
    also: AlsoRead = None,
    allow_commit: Annotated[
        bool, typer.Option("--allow-commit", help="Offer the `commit` tool, so that the model can set facts.")
    ] = False,
    allow_forget: Annotated[
        bool, typer.Option("--allow-forget", help="Offer the `forget` tool, which first shows what would go.")
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", show_default="model", help="Who is recorded as proposing or committing."
        ),
    ] = None,
    tokens: Annotated[
        int, typer.Option(metavar="N", min=200, help="The most tokens that one result may take.")
    ] = DEFAULTS.mcp_tokens,
    no_embed: NoEmbed = False,
    no_sql: NoSql = False,
    sql_seconds: SqlSeconds = DEFAULT_SECONDS,
    sql_mb: SqlMegabytes = DEFAULT_MB,
    http: Annotated[
        bool, typer.Option("--http", help="Serve streamable HTTP at /mcp, with tokens, instead of stdio.")
    ] = False,
    host: Host = DEFAULTS.host,
    port: Port = DEFAULTS.port,
    allow_host: AllowedHosts = None,
    allow_origin: AllowedOrigins = None,
    rate_limit: RateLimit = DEFAULTS.requests_a_second,
    model: ExtractingModel = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    quiet: Quiet = False,
) -> None:
    """Serve one memory to an MCP client, over standard input and output or over HTTP."""
    with needs_extra("server", "The MCP server"):
        from onceward.server import logs, mcp_server
        from onceward.server.service import Service

    check_name(memory, "a memory's name")
    if http and by is not None:
        raise InvalidInput("over HTTP the token's name is recorded, so --by has no use")
    if not http and (host != DEFAULTS.host or port != DEFAULTS.port or allow_host or allow_origin):
        raise InvalidInput("--host, --port, --allow-host and --allow-origin need --http")
    settings = Settings(
        host=host,
        port=port,
        allowed_hosts=tuple(allow_host or ()),
        allowed_origins=tuple(allow_origin or ()),
        requests_a_second=rate_limit,
        mcp_also=tuple(also or ()),
        mcp_commits=allow_commit,
        mcp_forgets=allow_forget,
        mcp_tokens=tokens,
    )
    options: dict[str, Any] = {"embedder": None} if no_embed else {}
    options |= sql_options(sql_seconds, sql_mb, off=no_sql)
    chat = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens) if model else None
    with open_store(db, create=True, **options) as store:
        shared_recalls(store.memory(memory), settings.mcp_also)  # a wrong name stops the start
        if chat:
            extractor_of(store).start(chat, only=memory)
        if http:
            from onceward.server.app import mcp_app  # the web app would slow every start over stdio

            serve(store, settings, lambda service: mcp_app(service, memory), "/mcp", quiet=quiet)
            return
        rights = parse_rights(
            ["read", "append", "propose", *["commit"] * allow_commit, *["admin"] * allow_forget]
        )
        access = Access(
            "local",
            check_name("model" if by is None else by, "--by"),
            rights,
            (memory,),
            also=settings.mcp_also,
        )
        logs.log_to_stderr(requests=False)
        asyncio.run(mcp_server.serve_stdio(Service(store, settings, only=memory), access, memory))
