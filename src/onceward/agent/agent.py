"""An agent on a memory: it answers from it, proposes to it, and acts through its ledger of operations."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from onceward.actions import Action
from onceward.agent.loop import Loop, Setup, ToolSink
from onceward.agent.prompt import Shares
from onceward.agent.tool_schemas import query_tool
from onceward.agent.tools import Act, Toolbox, allows_sql
from onceward.agent.turn_context import MECHANISMS, Gatherer
from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.results import Note
from onceward.core.values import check_keys, check_name, check_text, check_whole, quoted
from onceward.internal import ledger_of, token_counter_of
from onceward.memory import Also, Memory
from onceward.models.caller import Caller
from onceward.models.chat import TextSink, Tool
from onceward.models.model_names import ModelLike, chat_model
from onceward.playbook import Playbook
from onceward.tracing import traces
from onceward.tracing.turn import INTERRUPTED, Run, Turn

_LESSON_TOKENS = 600


class Agent:
    """The model proposes and the authority decides. It keeps nothing between turns but what the store does.

    `playbook` may be another memory's; by default it is this one's. `tokens` is the budget of `ask`.
    `without` switches mechanisms off: window, recall, statistics, state, playbook or tools. `also` are
    other memories, such as a handbook, which the context and `recall` search too and nothing writes to.
    """

    def __init__(
        self,
        memory: Memory,
        model: ModelLike,
        *,
        actions: Iterable[Action] = (),
        playbook: Playbook | None = None,
        instructions: str = "",
        tokens: int = 2000,
        window_tokens: int = 1000,
        reply_tokens: int = 1024,
        max_steps: int = 8,
        temperature: float | None = None,
        seed: int | None = None,
        thorough: bool = False,
        without: Collection[str] = (),
        also: Also = (),
        _act: Act | None = None,
    ) -> None:
        if not isinstance(memory, Memory):
            raise InvalidInput(
                f"an agent takes a memory, from store.memory(name), not {type(memory).__name__}"
            )
        off = frozenset([without] if isinstance(without, str) else without)
        check_keys(off, MECHANISMS, "without")
        self._memory = memory
        self._ledger = ledger_of(memory)
        self._count_tokens = token_counter_of(memory)
        self._model = chat_model(model)
        self._temperature = temperature
        self._seed = seed
        self._setup = Setup(
            ledger=self._ledger,
            gatherer=Gatherer(memory, playbook or memory.playbook, off, thorough, also),
            toolbox=Toolbox(
                memory, actions=actions, tools=_tools(memory, off), thorough=thorough, also=also, act=_act
            ),
            instructions=check_text(instructions, "instructions"),
            shares=Shares(
                check_whole(tokens, "tokens"), check_whole(window_tokens, "window_tokens"), _LESSON_TOKENS
            ),
            reply_tokens=check_whole(reply_tokens, "reply_tokens", 1),
            max_steps=check_whole(max_steps, "max_steps", 1),
        )

    def turn(
        self,
        message: str,
        *,
        id: str | None = None,
        thread: str = "main",
        on_text: TextSink | None = None,
        on_tool: ToolSink | None = None,
    ) -> Turn:
        """Stores the message, then answers it. If the model fails, the turn has an `error` and no `reply`.

        `id` is the message's, and the request of every action in the turn. With the same id again, a
        finished turn is returned as it is, and any other goes on from its last step.
        """
        if not check_text(message, "a message").strip():
            raise InvalidInput("a message must not be empty")
        with self._ledger.write() as tx:
            given = {"id": id, "role": "user", "thread": check_name(thread, "thread"), "text": message}
            event = self._ledger.append(given)
            if event.kind == "tombstone":
                raise Conflict(f"the message {event.id!r} was forgotten or has expired; use a new id")
            begun = self._memory.traces.get(event.id)
            if begun is None:
                number = traces.next_number(tx, thread)
                turn = Turn(
                    event.id, Run(thread), number, event.at, thread, message, writes=(event.native(),)
                )
                traces.save(tx, turn)
        if begun:
            return self.resume(event.id, on_text=on_text, on_tool=on_tool)
        return Loop(self._setup, self._caller(), turn, on_text, on_tool).run()

    def resume(self, id: str, *, on_text: TextSink | None = None, on_tool: ToolSink | None = None) -> Turn:
        """Takes a turn that was killed, or that failed, on from its last step. Nothing is done twice."""
        turn = self._stored(id)
        if turn.status == "finished":
            return turn
        if turn.error:
            note = Note("resumed", f"it was resumed after failing with {turn.error.cause}")
        else:
            note = Note(
                INTERRUPTED, "it was resumed after an interruption, which may have hidden a model call"
            )
        return Loop(
            self._setup, self._caller(), replace(turn, notes=(*turn.notes, note)), on_text, on_tool
        ).run()

    def correct(
        self,
        id: str,
        *,
        step: int,
        thought: str,
        on_text: TextSink | None = None,
        on_tool: ToolSink | None = None,
    ) -> Turn:
        """Puts a person's thought in place of that step, counted from 1, and goes on from there.

        The new reply replaces the old one. Operations and proposals of the dropped steps all stand.
        """
        turn = self._stored(id)
        if not check_text(thought, "a thought").strip():
            raise InvalidInput("a thought must not be empty")
        if not 1 <= check_whole(step, "step") <= len(turn.thoughts) + 1:
            raise InvalidInput(
                f"turn {id!r} can be corrected at steps 1 to {len(turn.thoughts) + 1}, not {step}"
            )
        earlier = turn.at_step(step - 1)
        note = Note("corrected", f"a person replaced step {step}, and all after it, with {quoted(thought)}")
        turn = replace(earlier, thoughts=(*earlier.thoughts, thought), notes=(*turn.notes, note))
        return Loop(self._setup, self._caller(), turn, on_text, on_tool).run()

    def _stored(self, id: str) -> Turn:
        turn = self._memory.traces.get(id)
        if turn is None:
            raise NotFound(f"no turn began with a message of the id {id!r}")
        if turn.redacted:
            raise Conflict(f"turn {id!r} drew on text that is forgotten or has expired, so it cannot go on")
        return turn

    def _caller(self) -> Caller:
        return Caller(self._model, self._count_tokens, temperature=self._temperature, seed=self._seed)

    def __repr__(self) -> str:
        return f"<Agent on {self._memory.name!r} with {self._model.name!r}>"


def _tools(memory: Memory, off: frozenset[str]) -> list[str | Tool]:
    if "tools" in off:
        return []
    statistics, state = "statistics" not in off, "state" not in off
    # A statement can read any table, so it would bring back whichever of the two is left out.
    sql = statistics and state and allows_sql(memory)
    offered: list[tuple[str | Tool, bool]] = [
        ("recall", "recall" not in off),
        (query_tool(statistics=statistics, state=state, sql=sql), statistics or state),
        ("sql", sql),
        ("schema", statistics and state),
        ("propose", state),
    ]
    return [tool for tool, wanted in offered if wanted]
