"""`onceward ask`."""

import textwrap
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onceward.cli.import_options import with_import_options
from onceward.cli.model_options import (
    ContextTokens,
    ModelName,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import AlsoRead, AsJson, Db, MemoryName, NoEmbed, with_filter
from onceward.cli.output import progress, say, show, tell
from onceward.cli.query_options import FromFiles, memory_to_read
from onceward.core.times import iso
from onceward.core.values import quoted
from onceward.memory import Memory
from onceward.query.result import Result, in_words

if TYPE_CHECKING:
    from onceward.context import Answer

_MOST_EVENTS_TO_EMBED = 3_000
_MOST_LIKELY_LINES = 12
_OTHER_CHARACTERS = 80
_OF_THE_CONTEXT = ("cut", "nothing-relevant", "vectors-missing")


@with_filter
@with_import_options
def command(
    question: Annotated[str, typer.Argument(help="A question in English.")],
    *,
    files: FromFiles = None,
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
    also: AlsoRead = None,
    no_embed: NoEmbed = False,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
    where: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Answer a question exactly, or give the likely value and its SQL, or else show the evidence."""
    chat = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens) if model else None
    with memory_to_read(files, reading, db, memory, embed=not no_embed) as opened:
        ask = partial(
            opened.ask, question, tokens=tokens, now=now, thorough=thorough, also=also or (), **where
        )
        first = ask(thorough=False) if files and not no_embed else None
        if first and not first.exact and (context or as_json or chat or not first.results):
            _embed_if_small(opened)
        answer = ask(model=chat)
    if answer.results and not (context or as_json):
        # The context is not printed, so what was cut from it, or how its evidence was found, is no news.
        own = {note for result in answer.results for note in result.notes}
        notes = (note for note in answer.notes if note in own or note.cause not in _OF_THE_CONTEXT)
        answer = replace(answer, notes=tuple(notes))
    show(answer, as_json, _say_context if context else _say_answer)


def _embed_if_small(memory: Memory) -> None:
    """Embeds a small throwaway memory now, since it has no later moment at which to get its vectors."""
    if memory.count().value > _MOST_EVENTS_TO_EMBED:
        tell(f"To search over {_MOST_EVENTS_TO_EMBED:,} events by meaning too, `onceward import` them first.")
        return
    with progress("Embedding (--no-embed skips this)") as advance:
        memory.index(progress=advance)


def _say_context(answer: "Answer") -> None:
    say(answer.text)


def _say_answer(answer: "Answer") -> None:
    if answer.exact:
        _say_result(answer.results[0])
    elif answer.results:
        likeliest, *others = answer.results
        _say_result(likeliest, "likely, not exact:")
        if likeliest.sql:
            say(f"sql: {likeliest.sql}")
        for other in others:
            say(f"or: {textwrap.shorten(in_words(other.value), _OTHER_CHARACTERS)}, as {other.rule}")
    else:
        say("not exact")
        # The schema is for a model. A person has `onceward schema`.
        for section in (
            each for each in answer.sections if each.text and each.name not in ("answer", "schema")
        ):
            say(f"\n{section.text}")
    if answer.reply:
        say(f"in a model's words: {answer.reply}")


def _say_result(result: Result, mark: str = "") -> None:
    lines = _plainly(result.value).split("\n")
    if mark and len(lines) > _MOST_LIKELY_LINES:
        lines[_MOST_LIKELY_LINES:] = [f"and {len(lines) - _MOST_LIKELY_LINES:,} more"]
    say(("\n" if lines[1:] else " ").join([mark, *lines] if mark else lines))
    say(f"read as: {result.rule}")
    if result.event:
        say(f"event: {quoted(result.event.id)} at {iso(result.event.at)}")
    if result.fact:
        say(f"fact: {result.fact}")
    if result.coverage:
        say(f"covers: {result.coverage}")


def _plainly(value: Any) -> str:
    """Writes a value for the terminal. A group or a row is a line, with tabs between its cells."""
    match value:
        case bool():
            return "yes" if value else "no"
        case str():
            return value
        case Mapping() if value:
            return _plainly([list(pair) for pair in value.items()])
        case [list() | tuple(), *_]:
            return "\n".join("\t".join(map(_plainly, row)) for row in value)
    return "unknown" if value is None else in_words(value)
