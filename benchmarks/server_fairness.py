"""How much a small memory's requests slow down while another memory has 50 slow ones waiting.

    python benchmarks/server_fairness.py [--postgres URL]

A server runs in a process of its own. One caller times requests to the small memory, one at a time. A third
process keeps 50 requests to the large memory waiting. Idle and busy rounds take turns, and a percentile is
taken over all the rounds of its kind. The command fails if a ratio is 5 or more.
"""

import argparse
import contextlib
import http.client
import json
import multiprocessing
import random
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from server_load import SETTINGS, fetch, plant_events

import onceward
from onceward.internal import ledger_of
from onceward.server import lifecycle
from onceward.server.app import api_app
from onceward.server.service import Service
from onceward.server.tokens import Tokens

WAITING, TARGET = 50, 5
SMALL = {
    "ask": ("ask", {"question": "What went wrong when the seal leaks?"}),
    "count": ("count", {"kind": "alert"}),
    "append": ("events", {"text": "The seal was changed."}),
}
SLOW = {
    "scans": ("count", {"contains": "ticket 7"}),
    "questions": ("ask", {"question": "What went wrong when the seal leaks?", "tokens": 30_000}),
    "writes": ("events", {"text": "This waits for a lock."}),
}


def serve(url, listener):
    with onceward.open(url, embedder=None) as store:
        lifecycle.run(api_app(Service(store, SETTINGS)), listener, SETTINGS)


def caller(port, token, memory):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    return lambda path, body: fetch(
        connection, token, "POST", f"/v1/memories/{memory}/{path}", json.dumps(body)
    )


def keep_busy(connect, orders, stop):
    """For each request that it is given, keeps 50 of it waiting until `stop`, and then says that it ended."""

    def repeat(request):
        call = connect()
        while not stop.is_set():
            call(*request)

    with ThreadPoolExecutor(WAITING) as threads:
        while request := orders.recv():
            list(threads.map(repeat, [request] * WAITING))
            orders.send(None)


def time_small(call, names, count, into):
    for _ in range(count):
        for name in names:
            started = time.perf_counter()
            call(*SMALL[name])
            into[name].append((time.perf_counter() - started) * 1e3)


def measure(url, options):
    processes, suffix = multiprocessing.get_context("spawn"), uuid.uuid4().hex
    with onceward.open(url, embedder=None) as store, lifecycle.listen(SETTINGS) as listener:
        large, small = store.memory(f"large-{suffix}"), store.memory(f"small-{suffix}")
        large.extend(plant_events(options.events, random.Random(0)))
        small.extend(plant_events(200, random.Random(1)))
        token = Tokens(store).create(suffix, ["all"], memories=[large.name, small.name])[0]
        connect = partial(caller, listener.getsockname()[1], token)
        (orders, theirs), stop = processes.Pipe(), processes.Event()
        server = processes.Process(target=serve, args=(url, listener), daemon=True)
        load = processes.Process(
            target=keep_busy, args=(partial(connect, large.name), theirs, stop), daemon=True
        )
        server.start()
        load.start()
        call, worst = connect(small.name), 0
        time_small(call, SMALL, 20, defaultdict(list))
        for kind in options.slow:
            request, is_locked = SLOW[kind], kind == "writes"
            # On SQLite, whoever holds one memory's write lock holds that of all.
            names = [name for name in SMALL if name != "append" or options.postgres or not is_locked]
            connect(large.name)(*request)
            started = time.perf_counter()
            connect(large.name)(*request)
            print(f"50 {kind}, which take {(time.perf_counter() - started) * 1e3:.0f} ms each alone")
            idle, busy = defaultdict(list), defaultdict(list)
            for _ in range(options.rounds):
                time_small(call, names, options.requests, idle)
                with ledger_of(large).write() if is_locked else contextlib.nullcontext():
                    stop.clear()
                    orders.send(request)
                    time.sleep(0.5)
                    time_small(call, names, options.requests, busy)
                    stop.set()
                orders.recv()
            for name in names:
                (median, p99), (busy_median, busy_p99) = (
                    np.percentile(t[name], [50, 99]) for t in (idle, busy)
                )
                worst = max(worst, busy_p99 / p99)
                print(
                    f"  {name:7} median {median:5.1f} and {busy_median:5.1f} ms;"
                    f" p99 {p99:5.1f} and {busy_p99:5.1f} ms: {busy_p99 / p99:.1f} times",
                    flush=True,
                )
        orders.send(None)
        server.terminate()
        server.join()
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgres", metavar="URL", help="a scratch database; by default SQLite is used")
    parser.add_argument("--events", type=int, default=50_000, help="in the large memory")
    parser.add_argument("--slow", nargs="+", choices=SLOW, default=list(SLOW), help="the kinds that wait")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--requests", type=int, default=50, help="of each kind in a round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(int(measure(options.postgres or str(Path(folder, "store.db")), options) >= TARGET))


if __name__ == "__main__":
    main()
