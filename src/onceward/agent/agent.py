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
    """Runs a chat model on a memory. The model reads, proposes and asks for actions, and decides nothing.

    It keeps nothing between turns but what the store does. In each call, `on_text` is given the reply as it
    streams, and `on_tool` each tool call once it has run.

    Args:
        memory: Its memory.
        model: A chat model, or a name such as "openai:gpt-5-mini".
        actions: Those that the model may ask for.
        playbook: Another memory's playbook, to share lessons and no history.
        instructions: Are added to the system prompt.
        tokens: The budget of `ask`. It is less where the model's context is small.
        window_tokens: The budget of the recent turns.
        reply_tokens: The room for each reply.
        max_steps: The most steps with tools in a turn.
        temperature: Is sent with every call, if the model takes it.
        seed: Likewise.
        thorough: As for `Memory.recall`.
        without: Switches off "window", "recall", "statistics", "state", "playbook" or "tools".
        also: Other memories, such as a handbook, which are searched too and never written to.

    Examples:
        >>> onceward.Agent(memory, ScriptedModel(["Two."])).turn("How many orders?").reply
        'Two.'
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
        """Stores a message and answers it. If the model fails, the turn has an `error` and no `reply`.

        Args:
            message: What the person said.
            id: The message's, and the request of every action in the turn. With the same id again, a finished
                turn is returned as it is, and any other goes on from its last step.
            thread: The conversation.

        Raises:
            Conflict: The id is stored with another message.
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
        """Takes the killed or failed turn of this `id` on from its last step. Nothing is done twice.

        Raises:
            NotFound: No turn has this id.
        """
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
        """Puts a person's `thought` in place of a `step` of the turn `id`, and goes on from there.

        Steps count from 1. The new reply replaces the old one. The operations and proposals of the dropped
        steps all stand, and the model is told of the operations.

        Raises:
            NotFound: No turn has this id.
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
