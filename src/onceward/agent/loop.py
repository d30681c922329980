"""One turn: thought, tool call, observation, until there is a reply. It is saved before every effect."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from onceward.agent import prompt, provenance
from onceward.agent.citations import citations
from onceward.agent.prompt import Shares
from onceward.agent.tools import Toolbox, ToolResult, parse_arguments
from onceward.agent.turn_context import Gatherer, fell_back
from onceward.core.causes import Cause, passed_on
from onceward.core.errors import InvalidInput
from onceward.core.results import Note, to_plain
from onceward.core.values import digest
from onceward.ledger.ledger import Ledger
from onceward.models.caller import Caller, storable
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink, ToolCall
from onceward.tracing import traces
from onceward.tracing.turn import Context, Dispatch, ToolUse, Turn

ToolSink = Callable[[ToolUse], None]
_CALLS_A_STEP = 16
_RESULT_TOKENS = range(150, 1500)


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """All that is the same for every turn of an agent."""

    ledger: Ledger
    gatherer: Gatherer
    toolbox: Toolbox
    instructions: str
    shares: Shares
    reply_tokens: int
    max_steps: int


class Loop:
    """Takes a turn from wherever it stands to its end."""

    def __init__(
        self, setup: Setup, caller: Caller, turn: Turn, on_text: TextSink | None, on_tool: ToolSink | None
    ) -> None:
        self._setup = setup
        self._caller = caller
        self._turn = replace(turn, status="unfinished", error=None)
        self._before = turn
        self._on_text = on_text
        self._on_tool = on_tool
        self._started = time.perf_counter()
        self._lessons = ""
        self._shares = setup.shares

    def run(self) -> Turn:
        try:
            self._prepare()
            while True:
                self._run_waiting_tools()
                reply = self._think()
                if not reply.tool_calls:
                    return self._finish(reply.text)
                self._plan(reply)
        except ModelError as error:
            return self._fail(Note(passed_on(error.cause), storable(error.message)))
        except InvalidInput as error:
            return self._fail(Note(passed_on(error.code), str(error)))

    def _prepare(self) -> None:
        setup, turn = self._setup, self._turn
        tools = {tool.name: digest(to_plain(tool))[:12] for tool in setup.toolbox.tools}
        bare = Context(
            prompt.instructions(setup.instructions, turn.at.astimezone(setup.ledger.zone)), "", tools=tools
        )
        self._shares = setup.shares.within(
            self._caller.room(self._request(replace(turn.at_step(0), context=bare)))
        )
        # Lessons may be another memory's, whose forgetting cannot reach this trace, so no text is kept.
        lessons = setup.gatherer.lessons(turn, self._shares.lessons)
        if lessons and lessons.ids:
            self._lessons = lessons.text
            bare = replace(bare, lessons=lessons.ids, playbook=digest(lessons.text)[:12])
        if turn.context is None:
            taught = (setup.gatherer.playbook.get(name) for name in bare.lessons)
            turn = fell_back(replace(turn, context=bare), lessons.notes if lessons else ())
            self._gather(turn, [source for lesson in taught for source in lesson.sources])
        else:
            self._save()

    def _gather(self, turn: Turn, sources: Iterable[str] = ()) -> None:
        self._turn, unshown = self._setup.gatherer.gather(turn, self._shares)
        if self._shares.memory < self._setup.shares.memory and not self._has_fallback("overflow"):
            self._note(
                "small-context", f"the model's context leaves {self._shares.memory:,} tokens for memory"
            )
        self._save([*unshown, *sources])

    def _request(self, turn: Turn) -> ChatRequest:
        tools = self._setup.toolbox.tools if len(turn.thoughts) < self._setup.max_steps else ()
        return prompt.request_for(turn, self._lessons, tools, self._setup.reply_tokens)

    def _think(self) -> Reply:
        turn = self._turn
        if len(turn.thoughts) >= self._setup.max_steps:
            self._fall_back(
                "step-limit", f"after {len(turn.thoughts)} steps the model had to reply without tools"
            )
        # What became of an action must stay in sight, or the model would ask for it again.
        keep = [use.id for use in turn.tools if use.name in self._setup.toolbox.actions]
        request, dropped = prompt.fitted(self._request(turn), self._caller, keep)
        if dropped:
            self._fall_back(
                "results-dropped", "the oldest tool results were dropped to fit the model's context"
            )
        try:
            return self._caller.complete(request, self._on_text)
        except ModelError as error:
            if error.cause != "overflow" or turn.thoughts or self._has_fallback("overflow"):
                raise
        self._fall_back("overflow", "the server found the prompt too long, so the context was cut to a third")
        self._shares = replace(self._shares, memory=self._shares.memory // 3, window=self._shares.window // 3)
        self._gather(self._turn)
        return self._think()

    def _plan(self, reply: Reply) -> None:
        turn = self._turn
        step = len(turn.thoughts) + 1
        if step > self._setup.max_steps or len(reply.tool_calls) > _CALLS_A_STEP:
            bounds = f"{self._setup.max_steps} steps of {_CALLS_A_STEP} tool calls"
            raise ModelError("step-limit", f"the model asked for more than {bounds}")
        made_by = len(self._before.calls) + len(self._caller.calls) - 1
        uses = (
            ToolUse(step, call.id, call.name, _arguments_of(call), call=made_by) for call in reply.tool_calls
        )
        self._turn = replace(turn, thoughts=(*turn.thoughts, reply.text), tools=(*turn.tools, *uses))
        self._save()

    def _run_waiting_tools(self) -> None:
        """Runs the tool calls that have no result yet.

        Running one again after a kill is safe: a proposal has a fixed id, and an action its request.
        """
        for index, use in enumerate(self._turn.tools):
            if use.result is None:
                basis = self._basis_before(use.step)
                result = self._setup.toolbox.call(
                    use.name,
                    use.arguments,
                    request=self._turn.id,
                    requires=basis,
                    sources=self._shown(),
                    now=self._turn.at,
                    tokens=self._result_tokens(),
                )
                self._observe(index, result, basis)
                self._save([traces.ANY_EVENT] * result.unsourced)
                if self._on_tool:
                    self._on_tool(self._turn.tools[index])

    def _basis_before(self, step: int) -> tuple[Any, ...]:
        """The version of each fact as the model last saw it, when it chose this step."""
        assert self._turn.context is not None
        looked_up = (entry for use in self._turn.tools if use.step < step for entry in use.basis)
        seen = (*self._turn.context.basis, *looked_up)
        return tuple({(entry["subject"], entry["field"]): entry for entry in seen}.values())

    def _result_tokens(self) -> int:
        waiting = sum(use.result is None for use in self._turn.tools)
        share = self._caller.room(self._request(self._turn)) // (waiting + 1)
        return max(_RESULT_TOKENS.start, min(_RESULT_TOKENS.stop, share))

    def _observe(self, index: int, result: ToolResult, basis: tuple[Any, ...]) -> None:
        turn = fell_back(self._turn, result.notes)
        read = tuple(entry.to_dict() for entry in result.basis)
        use = replace(
            turn.tools[index], result=result.text, error=result.error, sources=result.sources, basis=read
        )
        turn = replace(turn, tools=(*turn.tools[:index], use, *turn.tools[index + 1 :]))
        if outcome := result.outcome:
            ignore = self._setup.toolbox.actions[use.name].declaration.ignore
            dispatch = Dispatch(
                outcome.action,
                {name: value for name, value in outcome.arguments.items() if name not in ignore},
                outcome.status,
                outcome.cause,
                outcome.key,
                outcome.receipt,
                ignored={name: value for name, value in outcome.arguments.items() if name in ignore},
                basis=basis,
            )
            turn = replace(turn, operations=(*turn.operations, dispatch))
        event = result.written and self._setup.ledger.get(result.written)
        if event and all(write["id"] != event.id for write in turn.writes):
            turn = replace(turn, writes=(*turn.writes, event.native()))
        self._turn = turn

    def _shown(self) -> list[str]:
        assert self._turn.context is not None
        found = (source for use in self._turn.tools for source in use.sources)
        return list(dict.fromkeys((self._turn.id, *self._turn.context.sources, *found)))

    def _finish(self, text: str) -> Turn:
        ledger, turn = self._setup.ledger, self._turn
        assert turn.context is not None
        shown = {*self._shown(), *turn.context.lessons, *(dispatch.key or "" for dispatch in turn.operations)}
        cited, unshown = citations(
            text, shown, lambda name: len(name) <= 250 and ledger.get(name) is not None
        )
        if unshown:
            self._note(
                "unshown-citation", f"the reply cites what the model was not shown: {', '.join(unshown)}"
            )
        earlier = [write["id"] for write in turn.writes if write.get("role") == "assistant"]
        reply = {
            "id": f"{turn.id}-reply" + (f"-{len(earlier) + 1}" if earlier else ""),
            "replaces": earlier[-1] if earlier else None,
            "at": turn.at,
            "thread": turn.thread,
            "role": "assistant",
            "text": text,
        }
        with ledger.write() as tx:
            event = ledger.append(reply)
            repeated = provenance.behind_reply(tx, text, self._shown(), turn.id)
            traces.link_reply(tx, event.id, [turn.id, *cited, *repeated])
            self._turn = replace(
                self._turn,
                status="finished",
                reply=text,
                writes=(*turn.writes, event.native()),
                citations=tuple(cited),
                unshown_citations=tuple(unshown),
            )
            return self._save()

    def _fail(self, error: Note) -> Turn:
        self._turn = replace(self._turn, status="failed", error=error)
        return self._save()

    def _save(self, sources: Iterable[str] = ()) -> Turn:
        if retried := [call.cause or "" for call, after in pairwise(self._caller.calls) if after.attempt > 1]:
            self._note("retried", f"model calls were tried again after: {', '.join(retried)}")
        if unsent := dict.fromkeys(name for call in self._caller.calls for name in call.unsent):
            self._note("not-sent", f"the model does not take {' or '.join(unsent)}")
        elapsed = 1000 * (time.perf_counter() - self._started)
        calls = (*self._before.calls, *self._caller.calls)
        self._turn = replace(self._turn, calls=calls, latency_ms=round(self._before.latency_ms + elapsed, 1))
        with self._setup.ledger.write() as tx:
            traces.save(tx, self._turn, sources)
        return self._turn

    def _note(self, cause: Cause, message: str) -> None:
        others = (note for note in self._turn.notes if note.cause != cause)
        self._turn = replace(self._turn, notes=(*others, Note(cause, message)))

    def _has_fallback(self, cause: str) -> bool:
        return any(note.cause == cause for note in self._turn.fallbacks)

    def _fall_back(self, cause: Cause, message: str) -> None:
        if not self._has_fallback(cause):
            self._turn = replace(self._turn, fallbacks=(*self._turn.fallbacks, Note(cause, message)))


def _arguments_of(call: ToolCall) -> Any:
    """Parses a call's arguments, or returns them as written so that the toolbox can say what is wrong."""
    try:
        return parse_arguments(call.arguments)
    except InvalidInput:
        return call.arguments
