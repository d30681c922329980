"""LangGraph's checkpoints in a memory."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from onceward.adapters.langgraph.values import FORGOTTEN, Joiner, Splitter
from onceward.adapters.recorder import Recorder
from onceward.adapters.tool_service import chooser
from onceward.core.errors import InvalidInput
from onceward.core.values import check_name
from onceward.internal import ledger_of
from onceward.ledger.checkpoints import Saved, Thread, Write, thread_ids
from onceward.ledger.ledger import Ledger
from onceward.memory import Memory

# LangGraph's own metadata. The rest is the caller's, and is kept where forgetting reaches it.
_OWN_METADATA = ("source", "step", "parents", "run_id", "counters_since_delta_snapshot")
_ENGINE_KEYS = ("v", "ts", "channel_versions", "versions_seen", "updated_channels")


class Checkpointer(BaseCheckpointSaver[int]):
    """Keeps LangGraph's checkpoints in a memory, for sync and async graphs.

    Each message is stored once, as an event in the graph's thread. The methods are those of LangGraph's
    `BaseCheckpointSaver`. `list(None)` and `delete_for_runs` need a checkpointer of one memory.

    Args:
        memory: A memory, or a function from a thread's id to its memory.
        serde: A serializer. One that encrypts is refused, since messages are stored as readable events.
        store_messages: With False, messages are only in the checkpoints, where no search finds them and
            `forget` does not reach.

    Examples:
        >>> checkpointer = Checkpointer(lambda thread_id: store.memory(thread_id))
    """

    def __init__(
        self,
        memory: Memory | Callable[[str], Memory],
        *,
        serde: JsonPlusSerializer | None = None,
        store_messages: bool = True,
    ) -> None:
        if not isinstance(serde, JsonPlusSerializer | None):
            raise InvalidInput("serde must be a JsonPlusSerializer: messages are stored as readable events")
        super().__init__(serde=serde)
        self._memory_for = chooser(memory, Memory)
        self._stores = store_messages
        self._only = memory if isinstance(memory, Memory) else None

    def _ledger(self, thread: str) -> Ledger:
        return ledger_of(self._memory_for(thread))

    def _only_ledger(self, what: str) -> Ledger:
        if self._only is None:
            raise InvalidInput(f"{what} names no thread, so it needs a Checkpointer of one memory")
        return ledger_of(self._only)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._load(*_place(config), get_checkpoint_id(config), {})

    def _load(
        self, thread_id: str, namespace: str, id: str | None, wanted: Mapping[str, Any]
    ) -> CheckpointTuple | None:
        with self._ledger(thread_id).read() as tx:
            thread = Thread(tx, thread_id)
            if (saved := thread.get(namespace, id)) is None:
                return None
            labelled = Joiner(self.serde, tx, thread.owner, saved.body["labels"])
            labels, extras = map(labelled.value, saved.body["labels"])
            metadata = saved.body["metadata"] | labels
            if any(metadata.get(key) != value for key, value in wanted.items()):
                return None
            writes = thread.writes(saved)
            keys = [*saved.body["values"].values(), *(write.piece for write in writes)]
            joiner = Joiner(self.serde, tx, thread.owner, keys)
        state = {channel: joiner.value(key) for channel, key in saved.body["values"].items()}
        kept = {channel: value for channel, value in state.items() if value is not FORGOTTEN}
        pending = [(write.task, write.channel, joiner.value(write.piece)) for write in writes]
        return CheckpointTuple(
            _config(thread_id, namespace, saved.id),
            cast(Checkpoint, {**saved.body["checkpoint"], **extras, "id": saved.id, "channel_values": kept}),
            metadata,
            _config(thread_id, namespace, saved.parent) if saved.parent else None,
            [write for write in pending if write[2] is not FORGOTTEN],
        )

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        given = config.get("configurable", {}) if config else {}
        named = [_name(given["thread_id"])] if "thread_id" in given else None
        end = get_checkpoint_id(before) if before else None
        with (self._ledger(named[0]) if named else self._only_ledger("this listing")).read() as tx:
            places = [
                (id, thread, namespace)
                for thread in named or thread_ids(tx)
                for id, namespace in Thread(tx, thread).places()
                if given.get("checkpoint_ns") in (None, namespace)
                and given.get("checkpoint_id") in (None, "", id)
                and (not end or id < end)
            ]
        found = (self._load(thread, ns, id, filter or {}) for id, thread, ns in sorted(places, reverse=True))
        yield from islice((each for each in found if each), None if limit is None else max(limit, 0))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        (thread_id, namespace), parent_id = _place(config), get_checkpoint_id(config)
        ledger, splitter = self._ledger(thread_id), Splitter(self.serde)
        with ledger.read() as tx:
            parent = Thread(tx, thread_id).get(namespace, parent_id) if parent_id else None
        unchanged = _unchanged(parent, checkpoint, new_versions) if parent else {}
        labels: dict[str, Any] = dict(get_checkpoint_metadata(config, metadata))
        own = {key: labels.pop(key) for key in _OWN_METADATA if key in labels}
        run = own.get("run_id") and str(own["run_id"])
        extras: dict[str, Any] = {**checkpoint}
        del extras["id"]
        state = extras.pop("channel_values")
        body = {
            "checkpoint": {key: extras.pop(key) for key in _ENGINE_KEYS if key in extras},
            "metadata": own,
            "labels": [splitter.add(labels), splitter.add(extras)],
            "values": {
                channel: unchanged.get(channel)
                or splitter.add(value, channel=channel if self._stores else None)
                for channel, value in state.items()
            },
        }
        with ledger.write() as tx:
            thread = Thread(tx, thread_id)
            if parent is None or thread.get(namespace, parent.id):
                earlier = parent.body["values"] if parent else {}
                steps = (parent.body["metadata"].get("step") if parent else None, own.get("step"))
                is_next = isinstance(steps[0], int) and steps[0] + 1 == steps[1]
                splitter.save(
                    tx, thread.owner, Recorder(ledger, tx, thread_id), earlier, is_next_step=is_next
                )
                thread.put(Saved(namespace, checkpoint["id"], parent_id, run, body))
                return _config(thread_id, namespace, checkpoint["id"])
        # The parent was deleted meanwhile, and with it the blobs that were taken for unchanged.
        return self.put(config, checkpoint, metadata, new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread_id, namespace = _place(config)
        ledger, splitter = self._ledger(thread_id), Splitter(self.serde)
        rows = [
            Write(task_path, task_id, WRITES_IDX_MAP.get(channel, position), channel, splitter.add(value))
            for position, (channel, value) in enumerate(writes)
        ]
        with ledger.write() as tx:
            thread = Thread(tx, thread_id)
            splitter.save(tx, thread.owner, Recorder(ledger, tx, thread_id))
            thread.put_writes(namespace, config["configurable"]["checkpoint_id"], rows)

    def delete_thread(self, thread_id: str) -> None:
        """Deletes the checkpoints. The messages stay in the memory until `memory.forget(thread=...)`."""
        self.prune([thread_id], strategy="delete")

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        if strategy not in ("keep_latest", "delete"):
            raise InvalidInput(f"strategy must be 'keep_latest' or 'delete', not {strategy!r}")
        for thread_id in _names(thread_ids, "thread_ids"):
            with self._ledger(thread_id).write() as tx:
                (Thread.delete if strategy == "delete" else Thread.keep_latest)(Thread(tx, thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        runs = _names(run_ids, "run_ids")
        with self._only_ledger("delete_for_runs").write() as tx:
            for thread_id in thread_ids(tx, runs):
                Thread(tx, thread_id).delete_runs(runs)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        source, target = _name(source_thread_id), _name(target_thread_id)
        if self._ledger(source).name != self._ledger(target).name:
            raise InvalidInput(f"threads {source!r} and {target!r} are in different memories")
        with self._ledger(source).write() as tx:
            Thread(tx, source).copy_to(Thread(tx, target))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self.list(config, filter=filter, before=before, limit=limit)
        while each := await asyncio.to_thread(lambda: next(found, None)):
            yield each

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await asyncio.to_thread(self.prune, thread_ids, strategy=strategy)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await asyncio.to_thread(self.copy_thread, source_thread_id, target_thread_id)


def _unchanged(parent: Saved, checkpoint: Checkpoint, new_versions: ChannelVersions) -> dict[str, str]:
    """The parent's keys for the channels that no node has written since."""
    before, now = parent.body["checkpoint"]["channel_versions"], checkpoint["channel_versions"]
    return {
        channel: key
        for channel, key in parent.body["values"].items()
        if channel not in new_versions and channel in now and before.get(channel) == now[channel]
    }


def _name(id: object) -> str:
    return check_name(str(id), "thread_id")


def _names(ids: Sequence[str], what: str) -> list[str]:
    if isinstance(ids, str):
        raise InvalidInput(f"{what} must be a list of ids, not one")
    return [_name(id) for id in ids]


def _place(config: RunnableConfig) -> tuple[str, str]:
    given = config.get("configurable", {})
    if given.get("thread_id") is None:
        raise InvalidInput('a checkpoint needs a thread: pass {"configurable": {"thread_id": ...}}')
    return _name(given["thread_id"]), given.get("checkpoint_ns") or ""


def _config(thread: str, namespace: str, id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": id}}
