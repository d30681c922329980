import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from onceward.agent import Agent
from onceward.cli.action_modules import ActionModules, load_actions
from onceward.cli.model_options import (
    ContextTokens,
    ModelName,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import AlsoRead, AsJson, Db, MemoryName, NoEmbed, open_memory
from onceward.cli.output import safe, say, tell, tell_notes
from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.values import nearest, quoted
from onceward.memory import Memory
from onceward.tracing.turn import Context, ToolUse, Turn

_HELP = """\
/steps            the last turn's thoughts, tool calls and results
/context          what the model was shown for it
/resume           take it on, if it failed or was interrupted
/correct N TEXT   put TEXT in place of its step N, and go on from there
/quit             leave"""
_ON_LAST_TURN = ("/steps", "/context", "/resume", "/correct")


def command(
    message: Annotated[
        str | None, typer.Argument(help="One message. Without it, one a line is read.")
    ] = None,
    thread: Annotated[str, typer.Option(metavar="NAME", help="The conversation to carry on.")] = "main",
    instructions: Annotated[str, typer.Option(metavar="TEXT", help="Added to the system prompt.")] = "",
    tokens: Annotated[int, typer.Option(metavar="N", help="The budget of each turn's context.")] = 2000,
    reply_tokens: Annotated[int, typer.Option(metavar="N", help="The most that a reply may take.")] = 1024,
    temperature: Annotated[float | None, typer.Option(metavar="T", help="By default, the server's.")] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Switch off a mechanism, such as tools.")
    ] = None,
    also: AlsoRead = None,
    actions: ActionModules = None,
    model: ModelName = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    db: Db = None,
    memory: MemoryName = "default",
    no_embed: NoEmbed = False,
    as_json: AsJson = False,
) -> None:
    """Talk to an agent on a memory. With --json, each turn is printed as a line of a trace."""
    chat = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens)
    with open_memory(db, memory, create=True, **({"embedder": None} if no_embed else {})) as opened:
        agent = Agent(
            opened,
            chat,
            actions=load_actions(actions),
            instructions=instructions,
            without=without or (),
            also=also or (),
            tokens=tokens,
            reply_tokens=reply_tokens,
            temperature=temperature,
        )
        conversation = _Conversation(agent, opened, thread, as_json)
        if (last := conversation.last()) and last.status == "unfinished":
            tell(f"note (unfinished): the turn {quoted(last.message[:80])} did not end; /resume takes it on")
        for line in _lines() if message is None else [message]:
            conversation.handle(line.strip())
    if conversation.failed:
        raise typer.Exit(2)


def _lines() -> Iterator[str]:
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        with suppress(ImportError):
            import readline  # noqa: F401 - gives `input` line editing and history
        tell("Type a message, or /help.")
    with suppress(EOFError):
        while (line := input("> " if at_terminal else "")).strip() not in ("/quit", "/exit"):
            if line.strip():
                yield line


class _Conversation:
    def __init__(self, agent: Agent, memory: Memory, thread: str, as_json: bool) -> None:
        self._agent = agent
        self._memory = memory
        self._thread = thread
        self._as_json = as_json
        self._in_line = False
        self.failed = False

    def last(self) -> Turn | None:
        traces = self._memory.traces
        before_last = max(0, traces.page(self._thread, limit=1).total - 1)
        return next(iter(traces.page(self._thread, after=before_last).turns), None)

    def handle(self, line: str) -> None:
        name, _, rest = line.partition(" ")
        try:
            if name == "/help":
                tell(_HELP)
            elif name in _ON_LAST_TURN:
                self._on_last_turn(name, rest)
            elif name.startswith("/") and (meant := nearest(name, (*_ON_LAST_TURN, "/help"), cutoff=0.8)):
                raise InvalidInput(f"{name} was not sent; did you mean {meant}?")
            else:
                self._take(partial(self._agent.turn, line, thread=self._thread))
        except (InvalidInput, Conflict, NotFound) as error:
            self.failed = True
            tell(f"error: {error}")

    def _on_last_turn(self, name: str, rest: str) -> None:
        if (turn := self.last()) is None:
            raise NotFound("this thread has no turn yet")
        if name == "/steps":
            say("\n".join(_steps(turn)))
        elif name == "/context":
            say("\n".join(_shown(turn.context)) if turn.context else "it has no context")
        elif name == "/resume":
            if turn.status == "finished":
                raise InvalidInput("the last turn is finished")
            self._take(partial(self._agent.resume, turn.id))
        else:
            step, _, thought = rest.strip().partition(" ")
            if not step.isdecimal():
                raise InvalidInput("write it as /correct N TEXT")
            self._take(partial(self._agent.correct, turn.id, step=int(step[:9]), thought=thought))

    def _take(self, go: Callable[..., Turn]) -> None:
        try:
            turn = go() if self._as_json else go(on_text=self._stream, on_tool=self._tell_tool)
        finally:
            self._end_line()
        if self._as_json:
            print(json.dumps(turn.to_dict()), flush=True)
        for note in turn.fallbacks:
            tell(f"fallback ({note.cause}): {note.message}")
        tell_notes(turn.notes)
        if turn.error:
            self.failed = True
            tell(f"error ({turn.error.cause}): {turn.error.message}")

    def _stream(self, text: str) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        print(safe(text).encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
        self._in_line = True

    def _end_line(self) -> None:
        if self._in_line:
            print(flush=True)
        self._in_line = False

    def _tell_tool(self, use: ToolUse) -> None:
        self._end_line()
        # An action's status is told from the ledger, whatever the model goes on to say of it.
        ending = use.error or json.loads(use.result or "{}").get("status")
        tell(f"  {quoted(use.name)[1:-1]} {quoted(use.arguments)[:200]}" + (f": {ending}" if ending else ""))


def _shown(context: Context) -> Iterator[str]:
    yield context.text or "(nothing from memory)"
    yield from (f"{message['role']}: {quoted(message.get('content'))}" for message in context.window)


def _steps(turn: Turn) -> Iterator[str]:
    for step, thought in enumerate(turn.thoughts, 1):
        yield f"{step}. {thought or '(no thought given)'}"
        for use in turn.tools:
            if use.step == step:
                yield f"   {use.name} {quoted(use.arguments)}"
                yield f"   -> {use.result or '(not run yet)'}"
    yield f"{len(turn.thoughts) + 1}. {turn.reply or f'({turn.status})'}"
