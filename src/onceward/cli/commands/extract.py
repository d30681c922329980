from typing import Annotated

import typer

from onceward.cli.model_options import (
    ContextTokens,
    ModelName,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import AsJson, Db, MemoryName, open_memory
from onceward.cli.output import progress, say, say_table, show
from onceward.core.values import quoted
from onceward.extraction.results import Extraction
from onceward.views.state.results import proposed_in_words


def _names(flag: str, metavar: str, help: str) -> object:
    return typer.Option(flag, metavar=metavar, help=f"{help} Repeat it for several.")


def command(
    field: Annotated[list[str] | None, _names("--field", "FIELD", "Extract only this field.")] = None,
    accept: Annotated[
        list[str] | None, _names("--accept", "FIELD", "Commit proposals of this field.")
    ] = None,
    commit: Annotated[
        bool, typer.Option("--commit", help="Commit what people said, by the default policy.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Also read the messages that were set aside.")
    ] = False,
    skip: Annotated[list[str] | None, _names("--skip", "ID", "Pass over this message.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Read at most so many messages.")] = None,
    reply_tokens: Annotated[int, typer.Option(metavar="N", help="The most that a reply may take.")] = 1024,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Read new messages for facts and occurrences. Without --commit or --accept, facts are only proposed."""
    chat = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens)
    with open_memory(db, memory, embedder=None) as opened, progress("Extracting") as report:
        result = opened.extract(
            chat,
            fields=field,
            accept=(lambda proposal: proposal.field in accept) if accept else None,
            commit=commit,
            retry=retry,
            skip=skip or (),
            limit=limit,
            reply_tokens=reply_tokens,
            progress=report,
        )
    show(result, as_json, _render)
    if result.failure:
        raise typer.Exit(2)


def _render(result: Extraction) -> None:
    if result.committed:
        facts = ([f.subject, f.field, quoted(f.value), quoted(f.reason)] for f in result.committed)
        say_table(["subject", "field", "committed", "quote"], facts)
    if result.proposals:
        rows = (
            [p.id, p.status, p.subject, p.field, proposed_in_words(p, quoted(p.value)), quoted(p.reason)]
            for p in result.proposals
        )
        say_table(["id", "status", "subject", "field", "value", "quote"], rows)
    say(result)
