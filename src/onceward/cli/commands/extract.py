from typing import Annotated

import typer

from onceward.cli.models import ContextTokens, ModelName, ModelTimeout, ModelUrl, open_model
from onceward.cli.options import AsJson, Db, MemoryName, open_memory
from onceward.cli.output import progress, say, say_table, show
from onceward.context.extraction import Extraction
from onceward.core.filters import quoted


def _names(flag: str, metavar: str, help: str) -> object:
    return typer.Option(flag, metavar=metavar, help=f"{help} Repeat it for several.")


def command(
    field: Annotated[list[str] | None, _names("--field", "FIELD", "Extract only this field.")] = None,
    accept: Annotated[
        list[str] | None, _names("--accept", "FIELD", "Commit proposals of this field.")
    ] = None,
    skip: Annotated[list[str] | None, _names("--skip", "ID", "Pass over this message.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Read at most so many messages.")] = None,
    reply_tokens: Annotated[int, typer.Option(metavar="N", help="The most that a reply may take.")] = 1024,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    model_timeout: ModelTimeout = 120.0,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Turn new messages into fact proposals that quote their evidence."""
    chat = open_model(model, model_url, context_tokens, model_timeout)
    with open_memory(db, memory, embedder=None) as opened, progress("Extracting") as report:
        result = opened.extract(
            chat,
            fields=field,
            accept=lambda proposal: proposal.field in (accept or ()),
            skip=skip or (),
            limit=limit,
            reply_tokens=reply_tokens,
            progress=report,
        )
    show(result, as_json, _render)
    if result.failure:
        raise typer.Exit(2)


def _render(result: Extraction) -> None:
    if result.proposals:
        rows = (
            [p.id, p.status, p.subject, p.field, quoted(p.value), quoted(p.reason)] for p in result.proposals
        )
        say_table(["id", "status", "subject", "field", "value", "quote"], rows)
    say(result)
