import asyncio
import inspect
import threading
from datetime import timedelta

import pytest

import onceward
from onceward import aio

PARTS = ("stats", "state", "actions", "playbook", "traces", "retention")
ONLY_ASYNC = {"Memory": {"run"}}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def run(url, scenario, **options):
    async def opened():
        async with aio.open(url, embedder=None, **options) as store:
            return await scenario(store.memory("test"))

    return asyncio.run(opened())


def test_the_two_surfaces_match(sqlite_url):
    def surfaces(store):
        memory = store.memory("test")
        return [store, memory, memory.request("r"), *(getattr(memory, part) for part in PARTS)]

    assert parameters(aio.open) == parameters(onceward.open)
    with onceward.open(sqlite_url, embedder=None) as store:
        for blocking, awaited in zip(surfaces(store), surfaces(aio.open(sqlite_url)), strict=True):
            kind = type(blocking).__name__
            names = public(blocking)
            assert public(awaited) - ONLY_ASYNC.get(kind, set()) == names, kind
            for name in names:
                if inspect.isfunction(method := getattr(type(blocking), name, None)):
                    twin = getattr(type(awaited), name)
                    assert parameters(twin) == parameters(method), f"{kind}.{name}"
                    returns_at_once = name in ("memory", "request", "events", "export", "turns")
                    assert inspect.iscoroutinefunction(twin) != returns_at_once, f"{kind}.{name}"


def test_concurrent_calls_give_the_results_and_errors_of_the_library(url):
    async def scenario(memory):
        assert not await memory.exists
        stored = await asyncio.gather(*(memory.append(f"note {n}", kind="alert") for n in range(20)))
        assert sorted(event.seq for event in stored) == list(range(1, 21))
        assert (await memory.ask("How many alerts?")).value == (await memory.stats.count()).value == 20
        await memory.state.commit("pump", "status", "shut", expect=0)
        with pytest.raises(onceward.Conflict):
            await memory.state.commit("pump", "status", "open", expect=0)
        assert await memory.run(lambda blocking: blocking.state.get("pump", "status").value) == "shut"

    run(url, scenario)


def test_lazy_iterators_become_async_iterators(url):
    async def scenario(memory):
        await memory.extend({"text": str(n)} for n in range(1_200))
        await memory.state.commit("pump", "status", "shut")
        assert [event.text async for event in memory.events()] == list(map(str, range(1_200)))
        assert len([line async for line in memory.export()]) == 1_201
        events = memory.events(kind="mesage")
        with pytest.raises(onceward.InvalidInput, match="await"):
            _ = events.total
        assert ((await events).total, events.notes[0].cause) == (0, "unknown-kind")

    run(url, scenario)


def test_a_store_can_be_awaited_and_says_when_it_is_closed(sqlite_url):
    async def scenario():
        store = await aio.open(sqlite_url, embedder=None)
        memory = await store.memory("paris", timezone="Europe/Paris")
        assert (await store.memories(), await memory.timezone) == (["paris"], "Europe/Paris")
        await store.close()
        with pytest.raises(onceward.StorageError, match="closed"):
            await memory.append("too late")
        with pytest.raises(onceward.NotFound):
            await aio.open(sqlite_url + ".missing", create=False)

    asyncio.run(scenario())


def test_async_sends_run_on_the_callers_loop_and_may_use_the_memory(sqlite_url):
    many = 40  # more than the pool has threads

    async def scenario(memory):
        loop, all_sending = asyncio.get_running_loop(), asyncio.Barrier(many)

        @onceward.action(name="ship", identity=("order",), contract=onceward.Keyed(timedelta(hours=1)))
        async def ship(op, order):
            await all_sending.wait()
            await memory.append(f"shipped {order}")
            return {"on_loop": asyncio.get_running_loop() is loop}

        acts = (memory.request(f"r{n}").act(ship, {"order": n}) for n in range(many))
        return await asyncio.wait_for(asyncio.gather(*acts), 120)

    assert [(o.status, o.receipt) for o in run(sqlite_url, scenario)] == [
        ("completed", {"on_loop": True})
    ] * many


def test_a_cancelled_write_leaves_the_loop_free_and_is_finished_before_closing(sqlite_url):
    begun, go_on = threading.Event(), threading.Event()

    def slowly():
        yield {"text": "first"}
        begun.set()
        go_on.wait(60)
        yield {"text": "second"}

    async def scenario(memory):
        writing = asyncio.create_task(memory.extend(slowly()))
        await asyncio.to_thread(begun.wait)
        writing.cancel()
        assert (await memory.count()).value == 0
        go_on.set()

    run(sqlite_url, scenario)
    with onceward.open(sqlite_url, embedder=None) as store:
        assert store.memory("test").count().value == 2
