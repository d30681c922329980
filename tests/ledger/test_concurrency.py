import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onceward

APPEND_ONE = """
import sys, onceward
with onceward.open(sys.argv[1], embedder=None) as store:
    store.memory("m").append("from a process", id=sys.argv[2])
"""

WRITE_UNTIL_KILLED = """
import itertools, sys, onceward
memory = onceward.open(sys.argv[1], embedder=None).memory("m")
memory.stats.declare("total", "sum", "n")
memory.stats.declare("repeats", "pairs", tags=["x"], then={"tags": ["x"]})
for n in itertools.count():
    name = f"{sys.argv[2]}-{n}"
    fact = {"field": "last", "value": name, "committed": True}
    memory.extend({"id": f"{name}-{part}", "subject": "s", "tags": ["x"], "data": {"n": n}, "fact": fact}
                  for part in range(3))
    print(name, flush=True)
"""


def test_twenty_threads_leave_twenty_events_and_no_gap(memory):
    def write_and_read(n):
        return memory.append(str(n)).seq, memory.count().value

    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(write_and_read, range(20)))

    assert sorted(seq for seq, _ in results) == list(range(1, 21))
    assert all(seen >= seq for seq, seen in results)


def test_twenty_processes_can_make_and_fill_one_store_at_once(url):
    writers = [subprocess.Popen([sys.executable, "-c", APPEND_ONE, url, str(n)]) for n in range(20)]

    assert [writer.wait() for writer in writers] == [0] * 20
    with onceward.open(url, embedder=None) as store:
        assert sorted(event.seq for event in store.memory("m").events()) == list(range(1, 21))


def test_racing_deliveries_of_one_id_store_one_event(memory):
    with ThreadPoolExecutor(8) as pool:
        seqs = set(pool.map(lambda _: memory.append("x", id="once").seq, range(16)))
    assert seqs == {1}


def test_a_killed_writer_loses_nothing_that_it_acknowledged(url):
    chance = random.Random(7)
    acknowledged = []
    for life in range(6):
        command = [sys.executable, "-c", WRITE_UNTIL_KILLED, url, str(life)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            acknowledged += [writer.stdout.readline().strip() for _ in range(chance.randint(1, 15))]
            sum(range(chance.randint(0, 300_000)))  # lands the kill at another point of the write
            writer.kill()
            acknowledged += writer.stdout.read().splitlines(keepends=True)

    with onceward.open(url, embedder=None) as store:
        memory = store.memory("m")
        stored = {event.id for event in memory.events()}
        assert {f"{name.strip()}-{part}" for name in acknowledged for part in range(3)} <= stored
        assert len(stored) % 3 == 0
        assert memory.verify().differences == ()
