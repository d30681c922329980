"""Options that many commands share."""

import functools
import getpass
import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from onceward.cli.embedders import models_from_environment
from onceward.core.errors import InvalidInput, NotFound
from onceward.core.keywords import FILTER_KEYS, Form, Keyword
from onceward.core.values import nearest
from onceward.memory import Memory
from onceward.store import Store, open

Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        envvar="ONCEWARD_DB",
        metavar="PATH|URL",
        help="A SQLite file or a postgresql:// URL. By default, a file in your data folder.",
    ),
]
MemoryName = Annotated[str, typer.Option("--memory", metavar="NAME", help="The memory within the store.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
NoEmbed = Annotated[bool, typer.Option("--no-embed", help="Use no embedding model: recall by words only.")]
AlsoRead = Annotated[
    list[str] | None,
    typer.Option(
        "--also", metavar="NAME", help="Another memory to search too, and only read. Repeat it for more."
    ),
]
AllMemories = Annotated[bool, typer.Option("--all-memories", help="Take in every memory of the store.")]
Prefix = Annotated[
    str | None, typer.Option("--prefix", metavar="TEXT", help="The memories whose names start so.")
]
Since = Annotated[
    str | None, typer.Option("--since", metavar="TIME", help="From this ISO 8601 time, in UTC.")
]
Until = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Up to this time, exclusive.")]


def is_across_store(all_memories: bool, prefix: str | None, memory: str) -> bool:
    if (all_memories or prefix is not None) and memory != "default":
        raise InvalidInput("--memory names one memory, so it cannot go with --all-memories or --prefix")
    return all_memories or prefix is not None


def account_name() -> str:
    """Who decides, where --by does not say."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InvalidInput("this account has no name; say who decides with --by") from None


def open_store(db: str | None, *, create: bool = False, **options: Any) -> Store:
    if db is None:
        from platformdirs import user_data_path

        folder = user_data_path("onceward", appauthor=False)
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = str(folder / "onceward.db")
    try:
        return open(db, create=create, **models_from_environment() | options)
    except NotFound as error:
        raise NotFound(f"{error}; `onceward import FILE` makes one, and --db names another") from None


@contextmanager
def open_memory(db: str | None, name: str, *, create: bool = False, **options: Any) -> Iterator[Memory]:
    with open_store(db, create=create, **options) as store:
        yield store.memory(name) if create else existing_memory(store, name)


def existing_memory(store: Store, name: str) -> Memory:
    """Returns a memory or raises `NotFound`, so that a mistyped name does not read as an empty one."""
    memory = store.memory(name)
    if not memory.exists:
        guess = nearest(name, store.memories()[:2_000])
        hint = f"the nearest is {guess!r}" if guess else "it is empty"
        raise NotFound(f"the store has no memory named {name!r}; {hint}")
    return memory


def parse_value(text: str) -> Any:
    """What a person typed: JSON if it is JSON, else the text itself."""
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


# For each form of keyword: the option's type, its placeholder, and how it is used.
_FORMS: dict[Form, tuple[Any, str, str]] = {
    "name-test": (list[str], "NAME", "; repeat it for any of several"),
    "tags-test": (list[str], "TAG", "; repeat it for each"),
    "text-test": (str, "TEXT", ""),
    "time": (str, "TIME", ", in ISO 8601"),
    "number": (int, "N", ""),
    "object": (list[str], "TEST", ": Level=FATAL, 'bar>9', 'unit!=psi'"),
}


def _filter_option(name: str, keyword: Keyword) -> inspect.Parameter:
    kind, metavar, usage = _FORMS[keyword.form]
    flags = ["--tag", "--tags"] if name == "tags" else [f"--{name.replace('_', '-')}"]
    help = f"{keyword.meaning.capitalize()}{usage}."
    option = typer.Option(*flags, metavar=metavar, help=help, rich_help_panel="Filter")
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


_FILTER_OPTIONS = [_filter_option(name, keyword) for name, keyword in FILTER_KEYS.items()]
_DATA_OPERATORS = {"!=": "ne", ">=": "gte", "<=": "lte", "=": "eq", ">": "gt", "<": "lt"}


def with_filter(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the filter options, and hands them to it as filter keywords in `where`."""

    @functools.wraps(command)
    def wrapped(**options: Any) -> None:
        given = {option.name: options.pop(option.name) for option in _FILTER_OPTIONS}
        command(**options, where=_filter_keywords(given))

    signature = inspect.signature(command)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "where"]
    parameters = [*own, *_FILTER_OPTIONS]
    wrapped.__dict__["__signature__"] = signature.replace(parameters=parameters)
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped


def _filter_keywords(given: dict[str, Any]) -> dict[str, Any]:
    keywords = {name: value for name, value in given.items() if value is not None}
    for name, value in keywords.items():
        if FILTER_KEYS[name].form == "object":
            keywords[name] = _data_tests(value)
        elif FILTER_KEYS[name].form == "name-test":
            keywords[name] = {"in": value} if len(value) > 1 else value[0]
    return keywords


def _data_tests(tests: list[str]) -> dict[str, Any]:
    by_path: dict[str, Any] = {}
    for test in tests:
        signs = [(test.find(sign), -len(sign), sign) for sign in _DATA_OPERATORS if sign in test[1:]]
        if not signs:
            raise InvalidInput(
                f"--data {test!r} is not a test; write it as FIELD=VALUE, or with != > >= < <="
            )
        sign = min(signs)[2]
        path, _, value = test.partition(sign)
        parts = by_path.setdefault(path.strip(), {"all": []})["all"]
        parts.append({_DATA_OPERATORS[sign]: parse_value(value.strip())})
    return by_path
