from dataclasses import replace
from typing import Annotated, Any

import typer

from onceward.cli.import_options import import_with_bar, with_import_options
from onceward.cli.options import AsJson, Db, NoEmbed, open_store
from onceward.cli.output import progress, say, say_json, tell_notes
from onceward.core.errors import Conflict, InvalidInput
from onceward.core.results import Note
from onceward.memory import Memory


@with_import_options
def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Files, folders or zips; - for standard input.")
    ],
    reading: dict[str, Any],
    db: Db = None,
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The memory to fill: by default 'default', or each Mem0 user's own."
        ),
    ] = None,
    no_embed: NoEmbed = False,
    index: Annotated[
        bool | None,
        typer.Option(
            "--index/--no-index",
            help="With --no-embed: index the words now, or leave that to the first recall. "
            "By default now, unless all the files are tables.",
            show_default=False,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Store logs, exports and documents: all of them or none, and none twice."""
    from onceward.formats.word_indexing import index_words

    if index is False and not no_embed:
        raise InvalidInput("--no-index needs --no-embed, since embedding indexes the words too")
    with open_store(db, create=True, **({"embedder": None} if no_embed else {})) as store:
        imported = import_with_bar(store, memory, files, reading)
        # The events are durable by now, so say so before the slow part, which may be interrupted.
        if not as_json:
            say(imported)
        tell_notes(imported.notes)
        if no_embed:
            with progress("Indexing words (safe to interrupt)") as advance:
                index_words(store, imported, index, advance)
        notes = () if no_embed else _embed([store.memory(name) for name in imported.memories])
    if as_json:
        say_json(replace(imported, notes=(*imported.notes, *notes)))
    tell_notes(notes)


def _embed(memories: list[Memory]) -> tuple[Note, ...]:
    notes: list[Note] = []
    try:
        for memory in memories:
            with progress(f"Embedding {memory.name} (safe to interrupt)") as advance:
                notes += memory.index(progress=advance).notes
    except Conflict as error:  # the stored vectors are another embedder's
        notes.append(
            Note("not-embedded", f"the events are stored, but recall finds them by words only: {error}")
        )
    return tuple(notes)
