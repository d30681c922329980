import asyncio
import logging
import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from onceward.cli.options import Db, MemoryName, account_name, open_store
from onceward.core.errors import InvalidInput, located_at, needs_extra
from onceward.core.values import check_name

_HEADER = re.compile(r"([!#$%&'*+.^_`|~\w-]+):[ \t]*([ -~]*)", re.ASCII)


def command(
    server: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="What starts the MCP server.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A server over streamable HTTP, instead.")
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'NAME: VALUE'", help="A header for --url. ${NAME} is read from the environment."
        ),
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="How each tool is treated, in YAML.")
    ] = None,
    init: Annotated[
        bool, typer.Option("--init", help="Write a commented policy to --policy, or print it, and exit.")
    ] = False,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="A call is unknown after so long with no reply or progress."),
    ] = 300,
    by: Annotated[
        str | None,
        typer.Option(metavar="NAME", show_default="your account", help="Who answers the client's forms."),
    ] = None,
    db: Db = None,
    memory: MemoryName = "default",
) -> None:
    """Stand in front of an MCP server, so that a tool call whose reply was lost is not done twice."""
    with needs_extra("server", "The guard"):
        from onceward.guard import relay, template, transports
        from onceward.guard.notices import Notices
        from onceward.guard.policy import Policy, parse_timeout
        from onceward.guard.session import Options

    if bool(server) == (url is not None):
        raise InvalidInput("give the server's command after --, or its address with --url, and not both")
    if header and url is None:
        raise InvalidInput("--header needs --url")
    transport = (
        transports.Command(server) if server else transports.Http(_checked(url), _headers(header or []))
    )
    period = parse_timeout(timeout, "--timeout")
    logging.basicConfig(format="onceward guard: %(message)s", level=logging.WARNING)
    if init:
        if policy and policy.exists():
            raise InvalidInput(f"{policy} exists already, and was left as it is")
        text = template.commented_policy(asyncio.run(template.listed_tools(transport, timeout)))
        if policy:
            policy.write_text(text, encoding="utf-8")
        print(f"wrote {policy}" if policy else text)
        return
    document = _read(policy) if policy else None
    with located_at(str(policy)):
        parsed = Policy.parse(document)
    person = check_name(by, "--by") if by else account_name()
    options = Options(parsed, period, person, Notices(_store_options(db, memory)))
    with open_store(db, create=True, embedder=None) as store:
        relay.serve(store.memory(memory), transport, options)


def _read(policy: Path) -> Any:
    from onceward.formats.parsers.documents import read_document  # `formats` is slow to import

    return read_document(policy, default="yaml")


def _checked(url: str | None) -> str:
    try:
        parts = urlsplit(url or "")
        if url and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError as error:
        raise InvalidInput(f"--url is not an address: {error}") from None
    raise InvalidInput("--url must start with http:// or https:// and name a host")


def _headers(given: list[str]) -> dict[str, str]:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InvalidInput(f"--header names the environment variable {match[1]}, which is not set")
        return os.environ[match[1]]

    headers = {}
    for number, text in enumerate(given, 1):
        # Its value may be a secret, so the error does not quote it.
        if not (match := _HEADER.fullmatch(re.sub(r"\$\{(\w+)\}", variable, text).strip())):
            raise InvalidInput(f"--header {number} must be 'NAME: VALUE', in printable ASCII")
        headers[match[1]] = match[2]
    return headers


def _store_options(db: str | None, memory: str) -> tuple[str, ...]:
    """A model reads these, so a database's URL, which may hold a password, is left out."""
    where = () if db is None else ("--db", "URL" if "://" in db else str(Path(db).absolute()))
    return where if memory == "default" else (*where, "--memory", memory)
