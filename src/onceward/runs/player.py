"""Playing a script: live, in lockstep with a reference run, or as its replay."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from types import EllipsisType
from typing import Any

from onceward.actions import Action
from onceward.agent import Agent
from onceward.agent.action_tools import tool_of
from onceward.core.errors import InvalidInput, StorageError
from onceward.core.results import Note, to_plain
from onceward.core.values import check_keys, check_name, check_whole
from onceward.internal import ledger_of
from onceward.memory import Memory
from onceward.models.caller import Caller, storable
from onceward.models.chat import ChatModel
from onceward.models.embedding import Embedder
from onceward.models.model_names import ModelLike, chat_model
from onceward.models.onnx import default_embedder
from onceward.models.reranking import Reranker
from onceward.runs import checks
from onceward.runs.files import PathLike, Trace, read_turns
from onceward.runs.fixture import Fixture
from onceward.runs.policy import BUILT_IN, Policy
from onceward.runs.replay import ReplayModel
from onceward.runs.script import SETTING_NAMES, Cue, Script, Settings
from onceward.runs.stub_actions import NO_OUTCOME, StubActions
from onceward.runs.summary import Played, summarise
from onceward.tracing import traces
from onceward.tracing.turn import Run, Turn


def play(
    script: Script,
    model: "ModelLike | None" = None,
    *,
    actions: Iterable[Action] = (),
    live_actions: bool = False,
    lockstep: Trace | None = None,
    replay: Trace | None = None,
    policy: Policy = BUILT_IN,
    embedder: Embedder | EllipsisType | None = ...,
    reranker: Reranker | None = None,
    keep: PathLike | None = None,
    on_turn: Callable[[Turn], None] | None = None,
    **settings: Any,
) -> Played:
    """Plays a script on a clean store, with its clock and ids pinned, and sums up how it went.

    Every turn is played, whatever became of the one before.

    Args:
        script: A `Script`, or its file.
        model: A chat model. A replay needs none.
        actions: Those that the model may ask for. Each gets its recorded outcome, else the script's.
        live_actions: Really send them, with random keys. Lockstep and replay refuse it.
        lockstep: A reference run, whose memory each turn starts from.
        replay: A reference run, whose model calls are served again.
        policy: The comparison's policy, whose hash is recorded.
        embedder: As for `onceward.open`.
        reranker: Likewise.
        keep: Where to save the run's store.
        on_turn: Is given each turn as it begins and as it ends.
        **settings: Override those of the reference run, which override the script's.

    Raises:
        InvalidInput: The script is malformed, or the options do not go together.

    Examples:
        >>> script = Script.read("examples/morning-shift.yaml")
        >>> play(script, ScriptedModel(lambda _: "Noted."), ranker="words").turns_finished
        33
    """
    check_keys(settings, SETTING_NAMES, "play")
    lockstep, replay = (None if trace is None else read_turns(trace) for trace in (lockstep, replay))
    reference = _reference(script, lockstep, replay, live_actions)
    actions = tuple(actions)
    ran = {dispatch.action for turn in reference for dispatch in turn.operations}
    if absent := sorted(ran - {tool_of(action).name for action in actions}):
        raise InvalidInput(f"the reference ran the action {absent[0]!r}; give it with --actions")
    if keep is not None and Path(keep).exists():
        raise InvalidInput(f"{keep} exists already; a run's store is kept only in a new file")
    pinned = script.settings.updated(reference[0].run.settings if reference else {}).updated(settings)
    if embedder is None or pinned.ranker == "words":
        pinned, embedder = replace(pinned, ranker="words"), None
    elif embedder is ...:
        embedder = default_embedder()
    served = _replay_model(replay) if replay else None
    if (model := served or model) is None:
        raise InvalidInput("a run needs a model, unless it is a replay")
    model = chat_model(model)
    run = Run(
        os.urandom(6).hex(),
        "replay" if replay else "lockstep" if lockstep else "live",
        turns=len(script.turns),
        reference=reference[0].run.id if reference else None,
        script=script.hash,
        policy=policy.hash,
        settings={
            **to_plain(pinned),
            "model": model.name,
            "context_tokens": model.context_tokens,
            "embedder": embedder and embedder.name,
        },
    )
    # A recorded failure has been waited for already.
    caller = Caller(model, sleep=lambda seconds: None) if served else model
    player = _Player(script, run, pinned, caller, actions, live_actions, reference)
    turns = player.play({"embedder": embedder, "reranker": reranker}, keep, on_turn or (lambda turn: None))
    return summarise(script, turns, tuple(_notes(served, turns, live_actions)))


@dataclass(frozen=True, slots=True)
class _Player:
    script: Script
    run: Run
    settings: Settings
    model: ChatModel
    actions: tuple[Action, ...]
    live_actions: bool
    reference: Sequence[Turn]

    def play(
        self, models: Mapping[str, Any], keep: PathLike | None, on_turn: Callable[[Turn], None]
    ) -> list[Turn]:
        with tempfile.TemporaryDirectory(prefix="onceward-run-") as folder:
            stage = Fixture(Path(folder), self.script, models)
            with stage.store:
                stage.set_up()
                try:
                    return [
                        self._turn(stage, number, on_turn) for number in range(1, len(self.script.turns) + 1)
                    ]
                finally:
                    if keep is not None:
                        stage.store.backup(keep)

    def _turn(self, stage: Fixture, number: int, on_turn: Callable[[Turn], None]) -> Turn:
        cue, lockstep = self.script.turns[number - 1], self.run.mode == "lockstep"
        recorded = self.reference[number - 1] if number <= len(self.reference) else None
        begun = Turn(f"turn-{number}", self.run, number, cue.at, cue.thread, cue.say)
        stage.cue(cue)
        with stage.copy() if lockstep else nullcontext(stage.memory) as memory:
            agent = self._agent(memory, cue, recorded)
            on_turn(begun)
            turn = _judged(replace(_taken(agent, memory, begun), run=self.run, turn=number), cue)
        on_turn(turn)
        if lockstep and recorded:
            stage.follow(recorded, {action.name: action for action in self.actions})
        if stage.memory.get(turn.id):
            with ledger_of(stage.memory).write() as tx:
                traces.save(tx, turn)
        return turn

    def _agent(self, memory: Memory, cue: Cue, recorded: Turn | None) -> Agent:
        stand_ins = StubActions(memory, recorded.operations if recorded else (), cue.outcomes)
        options = {name: getattr(self.settings, name) for name in SETTING_NAMES if name != "ranker"}
        return Agent(
            memory,
            self.model,
            actions=self.actions,
            instructions=self.script.instructions,
            thorough=self.settings.ranker == "thorough",
            _act=None if self.live_actions else stand_ins.act,
            **options,
        )


def _taken(agent: Agent, memory: Memory, begun: Turn) -> Turn:
    try:
        return agent.turn(begun.message, id=begun.id, thread=begun.thread)
    except StorageError:
        raise
    except Exception as error:  # noqa: BLE001 - the turn fails by it, and so does the run
        crash = Note("crash", storable(f"{type(error).__name__}: {error}"))
        return replace(memory.traces.get(begun.id) or begun, status="failed", error=crash)


def _judged(turn: Turn, cue: Cue) -> Turn:
    if unserved := sorted({dispatch.action for dispatch in turn.operations if dispatch.cause == NO_OUTCOME}):
        advice = "give its outcome in the script, or send it with --live-actions"
        note = Note(NO_OUTCOME, f"{', '.join(unserved)} was not sent; {advice}")
        turn = replace(turn, fallbacks=(*turn.fallbacks, note))
    if turn.status != "finished":
        return turn
    line = turn.to_dict()
    return replace(turn, checks=tuple(checks.check(line, *expectation) for expectation in cue.expect.items()))


def _reference(
    script: Script, lockstep: Sequence[Turn] | None, replay: Sequence[Turn] | None, live_actions: bool
) -> Sequence[Turn]:
    if lockstep is None and replay is None:
        return ()
    if lockstep is not None and replay is not None:
        raise InvalidInput("a run is in lockstep or a replay, not both")
    if live_actions:
        raise InvalidInput("lockstep and replay use recorded keys, which must never reach a live service")
    reference = lockstep or replay or ()
    if not reference or [turn.turn for turn in reference] != list(range(1, len(reference) + 1)):
        raise InvalidInput("the reference must be one run, with its turns in order from the first")
    if gone := next((turn.turn for turn in reference if turn.redacted), None):
        raise InvalidInput(f"the text of the reference's turn {gone} was forgotten")
    if lockstep:
        _check_same_messages(script, lockstep)
    return reference


def _check_same_messages(script: Script, reference: Sequence[Turn]) -> None:
    if len(reference) < len(script.turns):
        raise InvalidInput(
            f"the script has {len(script.turns)} turns, and the reference only {len(reference)}"
        )
    for cue, turn in zip(script.turns, reference, strict=False):
        if cue.say != turn.message:
            raise InvalidInput(f"turn {turn.turn} of the reference has another message than the script")


def _replay_model(reference: Sequence[Turn]) -> ReplayModel:
    recorded: Mapping[str, Any] = reference[0].run.settings
    if "model" not in recorded:
        raise InvalidInput("only a trace that `onceward run` wrote can be replayed")
    return ReplayModel(
        (call for turn in reference for call in turn.calls),
        name=check_name(recorded["model"], "the reference's model"),
        context_tokens=check_whole(recorded.get("context_tokens"), "the reference's context_tokens", 1),
    )


def _notes(served: ReplayModel | None, turns: Sequence[Turn], live_actions: bool) -> Iterator[Note]:
    if served and served.unused:
        yield Note("unused-recordings", f"{served.unused} recorded model calls were not asked for")
    last_seen = {dispatch.key: dispatch for turn in turns for dispatch in turn.operations if live_actions}
    for key, dispatch in last_seen.items():
        if dispatch.status == "unknown":
            yield Note(
                "unresolved-operation", f"{dispatch.action} was sent with key {key}, and may have happened"
            )
