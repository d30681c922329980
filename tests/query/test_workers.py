"""The processes in which statements run: their limits, and their ends."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import onceward
from onceward import Denied, InvalidInput, StorageError
from onceward.query.sql import workers
from onceward.query.sql.workers import DuckError

COUNT = "select count(*) from events"


@pytest.fixture
def processes(monkeypatch):
    """Each process that is started during the test."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **keys):
            super().__init__(*arguments, **keys)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return started


@pytest.fixture
def opened(sqlite_url):
    stores = []

    def open(**options):
        stores.append(store := onceward.open(sqlite_url, embedder=None, **options))
        store.memory("m").append("one", id="one")
        return store, store.memory("m")

    yield open
    for store in stores:
        store.close()


@pytest.mark.parametrize(
    "statement",
    [
        "with recursive r(n) as (select 1 union all select 1 from r) select count(*) from r",
        "select levenshtein(repeat('a', 500000), repeat('b', 500000))",
    ],
)
def test_a_statement_ends_when_its_time_is_up(opened, statement):
    _, memory = opened(sql_seconds=0.3)
    # A worker would inherit this.
    handler = signal.signal(signal.SIGALRM, signal.SIG_IGN)
    try:
        with pytest.raises(InvalidInput, match=r"limit of 0\.3 seconds"):
            memory.sql(statement)
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert memory.sql(COUNT).value == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the memory of a process")
def test_a_statement_cannot_take_more_memory_than_its_limit(opened):
    _, memory = opened(sql_bytes=2**26)
    for statement in ("select len(list(range)) from range(100000000)", "select len(repeat('x', 2000000000))"):
        with pytest.raises(InvalidInput, match="memory"):
            memory.sql(statement)
    assert memory.sql(COUNT).value == 1


def test_the_tables_of_other_memories_do_not_crowd_a_statement_out(opened, processes):
    store, _ = opened(sql_bytes=2**25)
    for number in range(5):
        memory = store.memory(str(number))
        memory.extend({"text": f"{row} {os.urandom(4_000).hex()}"} for row in range(600))
        assert memory.sql("select count(text) from events").value == 600
    assert len(processes) > 1


def test_a_result_has_a_limit_in_bytes(opened, monkeypatch):
    monkeypatch.setattr(workers, "RESULT_BYTES", 10_000)
    _, memory = opened()
    with pytest.raises(InvalidInput, match="larger than the limit of 10,000 bytes"):
        memory.sql("select repeat('x', 20000)")
    assert memory.sql(COUNT).value == 1


def test_a_worker_that_was_killed_is_replaced(opened, processes):
    _, memory = opened()
    memory.sql(COUNT)
    processes[0].kill()
    processes[0].wait()
    assert (memory.sql(COUNT).value, len(processes)) == (1, 2)


def test_a_worker_that_is_killed_during_a_statement_is_an_error(opened, processes):
    _, memory = opened()
    memory.sql(COUNT)
    threading.Timer(0.1, processes[0].kill).start()
    with pytest.raises(InvalidInput, match="could not be finished"):
        memory.sql("select levenshtein(repeat('a', 500000), repeat('b', 500000))")


def test_an_idle_worker_ends_by_itself(opened, processes, monkeypatch):
    monkeypatch.setattr(workers, "IDLE_SECONDS", 1)
    _, memory = opened()
    memory.sql(COUNT)
    processes[0].wait(timeout=60)
    assert memory.sql(COUNT).value == 1


def test_forgetting_drops_the_workers_tables_at_once(opened):
    store, memory = opened()
    memory.append("secret", id="two")
    memory.sql("select text from events")
    (worker,) = store._shared.workers._idle
    (name,) = worker.connections

    gc.disable()
    try:
        memory.forget(ids=["two"])
    finally:
        gc.enable()

    with pytest.raises(DuckError):
        worker.request((10, "run", name, "select text from events", [], 10))
    assert memory.sql("select text from events").value == "one"


def test_what_another_store_forgets_or_erases_is_gone_here(opened):
    (_, memory), (other, same) = opened(), opened()
    memory.append("secret", id="two")
    assert memory.sql(COUNT).value == 2
    same.forget(ids=["two"])
    assert memory.sql("select text from events").value == "one"
    other.erase("m")
    assert memory.sql(COUNT).value == 0


def test_threads_share_a_few_workers_and_each_sees_its_own_writes(opened, processes):
    store, memory = opened()

    def write_and_read(thread):
        for number in range(1, 8):
            memory.append(thread=thread, data={"n": number})
            total = memory.sql("select sum(n) from events where thread = ?", [thread]).value
            assert total == number * (number + 1) // 2

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write_and_read, "abcdef"))
    assert len(processes) <= workers.MOST_WORKERS

    store.close()
    assert all(process.poll() is not None for process in processes)
    with pytest.raises(StorageError, match="closed"):
        memory.sql("select 2")
    assert all(process.poll() is not None for process in processes)


def test_a_worker_that_is_in_use_when_the_store_closes_ends_afterwards(opened, processes):
    store, _ = opened()
    with store._shared.workers.lend():
        store.close()
    assert processes[0].poll() is not None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_has_workers_of_its_own(opened, processes):
    store, memory = opened()
    memory.sql(COUNT)
    if not (child := os.fork()):
        status = 1
        try:
            memory.append("two")
            status = int(memory.sql(COUNT).value != 2)
            store.close()
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert (memory.sql(COUNT).value, len(processes)) == (2, 1)


def test_sql_can_be_switched_off_and_typed_queries_start_no_process(opened, processes):
    _, memory = opened(sql=False)
    for call in (lambda: memory.sql(COUNT), lambda: memory.query({"op": "sql", "sql": COUNT})):
        with pytest.raises(Denied, match="switched off"):
            call()
    assert (memory.query({"op": "count"}).value, memory.schema().events, processes) == (1, 1, [])


@pytest.mark.parametrize("options", [{"sql_seconds": 0}, {"sql_seconds": float("nan")}, {"sql_bytes": 5}])
def test_limits_that_make_no_sense_are_refused(opened, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        opened(**options)


def test_the_callers_process_never_imports_duckdb():
    script = (
        "import sys, onceward; memory = onceward.open(':memory:', embedder=None).memory('m');"
        "memory.sql('select now(), 1.5');"
        "sys.exit('duckdb' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
