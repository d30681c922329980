"""`onceward ask`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onceward.cli.importing import import_with_progress, with_import_options
from onceward.cli.models import ContextTokens, ModelName, ModelTimeout, ModelUrl, open_model
from onceward.cli.options import AsJson, Db, MemoryName, NoEmbed, open_memory, open_store, with_filter
from onceward.cli.output import progress, say, show, tell
from onceward.core.errors import InvalidInput
from onceward.core.filters import quoted
from onceward.core.times import iso
from onceward.memory import Memory

if TYPE_CHECKING:
    from onceward.context import Answer

_MOST_EVENTS_TO_EMBED = 3_000


@with_filter
@with_import_options
def command(
    question: Annotated[str, typer.Argument(help="A question in English.")],
    *,
    files: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE", help="Ask this file instead of a store; nothing is kept."),
    ] = None,
    tokens: Annotated[
        int, typer.Option(metavar="N", help="The most tokens that the context may take.")
    ] = 2000,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help='The moment that "yesterday" counts from.')
    ] = None,
    context: Annotated[bool, typer.Option("--context", help="Print only the context, for a prompt.")] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Rank the evidence slower and better.")
    ] = False,
    no_embed: NoEmbed = False,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    model_timeout: ModelTimeout = 120.0,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
    where: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Answer a question exactly, or say why not and show the evidence."""
    if reading and not files:
        raise InvalidInput("the options for reading files need --from FILE")
    chat = open_model(model, model_url, context_tokens, model_timeout) if model else None
    options: dict[str, Any] = {"embedder": None} if no_embed else {}
    with (
        _throwaway(files, memory, reading, options) if files else open_memory(db, memory, **options) as opened
    ):
        ask = partial(opened.ask, question, tokens=tokens, now=now, thorough=thorough, **where)
        if files and not no_embed and not ask(thorough=False).exact:
            _embed_if_small(opened)
        answer = ask(model=chat)
    if answer.exact and not (context or as_json):
        # The context is not printed, so what was cut from it is no news.
        answer = replace(answer, notes=tuple(note for note in answer.notes if note.cause != "cut"))
    show(answer, as_json, _say_context if context else _say_answer)


@contextmanager
def _throwaway(
    files: list[Path], name: str, reading: dict[str, Any], options: dict[str, Any]
) -> Iterator[Memory]:
    with open_store(":memory:", create=True, **options) as store:
        import_with_progress(store, name, files, reading)
        yield store.memory(name)


def _embed_if_small(memory: Memory) -> None:
    """A throwaway memory has no later moment at which to get its vectors."""
    if memory.count().value > _MOST_EVENTS_TO_EMBED:
        tell(f"To search over {_MOST_EVENTS_TO_EMBED:,} events by meaning too, `onceward import` them first.")
        return
    with progress("Embedding (--no-embed skips this)") as advance:
        memory.index(progress=advance)


def _say_context(answer: "Answer") -> None:
    say(answer.text)


def _say_answer(answer: "Answer") -> None:
    if not answer.exact:
        say(f"not exact: {answer.reply}" if answer.reply else "not exact")
        for section in answer.sections:
            say(f"\n{section.text}")
        return
    (settled,) = answer.results
    say(_plainly(answer.value))
    say(f"read as: {settled.query}")
    if settled.event:
        say(f"event: {quoted(settled.event.id)} at {iso(settled.event.at)}")
    if settled.fact:
        say(f"fact: {settled.fact}")
    if settled.coverage:
        say(f"covers: {settled.coverage}")
    if answer.reply:
        say(f"in a model's words: {answer.reply}")


def _plainly(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case datetime():
            return iso(value)
        case str():
            return value
        case Mapping() if value:
            return "\n".join(f"{_plainly(group)}\t{quoted(number)}" for group, number in value.items())
    return quoted(value)
