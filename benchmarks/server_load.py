"""Requests a second, median and p99 of `onceward serve` on one core, and its memory over many memories.

    python benchmarks/server_load.py [--folder DIR]          needs Linux, two cores and `wrk`

The server has one core and wrk another. The server runs as it does by default, with a token and a line of
log for each request, but with no rate limit and with an embedder that costs next to nothing. The contenders
take turns, two seconds each, and every figure is the median over the rounds. On a busy machine,
trust the CPU time of a request over its rate. The many small memories are searched by words only.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import multiprocessing
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import onceward
from onceward.server import lifecycle, logs
from onceward.server.app import api_app
from onceward.server.service import Service
from onceward.server.settings import Settings
from onceward.server.tokens import Tokens

SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
SETTINGS = Settings(port=0, requests_a_second=0)
SECONDS = 2
EVENTS, PUMPS, EVENTS_IN_A_SMALL_MEMORY, MEBIBYTE = 10_000, 50, 10, 2**20
PARTS = ["seal", "valve", "bearing", "filter", "motor", "gauge", "inlet", "coupling", "impeller", "casing"]
FAULTS = ["leaks", "rattles", "overheats", "sticks", "vibrates", "whines", "corrodes", "drips"]
# Sends the requests in turn, and prints its figures as JSON.
WRK_SCRIPT = """
local requests, turn = {}, 0
function init(args)
  for line in io.lines(args[1]) do
    local method, path, body = line:match("(%S+) (%S+) (.*)")
    table.insert(requests, wrk.format(method, path, nil, body ~= "" and body or nil))
  end
end
function request() turn = turn % #requests + 1 return requests[turn] end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%f, %f, %f, %d, %d]", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, summary.requests,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Figures(NamedTuple):
    a_second: float
    median_ms: float
    p99_ms: float
    cpu_ms: float


class Server(NamedTuple):
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def cpu_seconds_once_idle(self) -> float:
        before = None
        while (spent := self.cpu_seconds()) != before:
            before = spent
            time.sleep(0.15)
        return spent


class FreeEmbedder:
    """Picks a vector of the default model's size, so that the search is timed and the model is not."""

    name, dimensions = "free", 384
    _vectors = np.random.default_rng(0).standard_normal((4_096, dimensions), np.float32)

    def embed(self, texts, *, purpose):
        return self._vectors[[zlib.crc32(text.encode()) % len(self._vectors) for text in texts]]


def plant_events(count: int, chance: random.Random) -> Iterator[dict]:
    for number in range(count):
        pump, (part, other) = f"pump-{chance.randrange(PUMPS)}", chance.sample(PARTS, 2)
        yield {
            "at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=10 * number),
            "kind": chance.choice(["alert", "note"]),
            "subject": pump,
            "tags": [chance.choice(["red", "amber"])],
            "text": f"The {part} of {pump} {chance.choice(FAULTS)}, so ticket {number} checks the {other}.",
        }


def serve(db: Path | None, options: dict, log: Path, listener) -> None:
    """The server's process. Without a store, it serves one empty route on the same uvicorn."""
    os.sched_setaffinity(0, {SERVER_CORE})
    sys.stderr = log.open("a", buffering=1)
    logs.log_to_stderr(requests=True)
    if db is None:

        async def empty(request):
            return JSONResponse({})

        lifecycle.run(Starlette(routes=[Route("/", empty)]), listener, SETTINGS)
        return
    with onceward.open(db, **options) as store:
        lifecycle.run(api_app(Service(store, SETTINGS)), listener, SETTINGS)


@contextlib.contextmanager
def server(folder: Path, db: Path | None, **options) -> Iterator[Server]:
    with lifecycle.listen(SETTINGS) as listener:
        arguments, port = (db, options, folder / "log", listener), listener.getsockname()[1]
        process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments)
        process.start()
    try:
        fetch(http.client.HTTPConnection("127.0.0.1", port), "", "GET", "/readyz" if db else "/")
        yield Server(port, process.pid)
    finally:
        process.terminate()
        process.join()


def fetch(connection: http.client.HTTPConnection, token: str, method: str, path: str, body=None) -> str:
    connection.request(
        method, path, body, {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    )
    response = connection.getresponse()
    text = response.read().decode()
    assert response.status == 200, text
    return text


def over_http(folder: Path, target: Server, token: str, connections: int, requests: list[str]) -> Figures:
    (folder / "script.lua").write_text(WRK_SCRIPT)
    (folder / "requests").write_text("\n".join(requests))
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{SECONDS}s",
        "--timeout",
        "60s",
        "-s",
        folder / "script.lua",
    ]
    command += ["-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/json"]
    command += [f"http://127.0.0.1:{target.port}", "--", folder / "requests"]
    os.sched_setaffinity(0, {CLIENT_CORE})
    cpu = target.cpu_seconds()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    *figures, answered, errors = json.loads(done.stdout.splitlines()[-1])
    assert errors == 0, done.stdout
    # The server also finishes the requests that wrk walked away from, one for each connection.
    return Figures(*figures, (target.cpu_seconds_once_idle() - cpu) * 1e3 / (answered + connections))


def in_process(memory: onceward.Memory, questions: list[str]) -> Figures:
    os.sched_setaffinity(0, {SERVER_CORE})
    marks, turns, cpu = [time.perf_counter()], itertools.cycle(questions), time.process_time()
    while marks[-1] - marks[0] < SECONDS:
        memory.ask(next(turns))
        marks.append(time.perf_counter())
    each_ms, cpu = np.diff(marks) * 1e3, time.process_time() - cpu
    return Figures(1e3 / each_ms.mean(), *np.percentile(each_ms, [50, 99]), cpu * 1e3 / len(each_ms))


def take_turns(contenders: dict[str, Callable[[], Figures]], rounds: int) -> dict[str, list[Figures]]:
    """The first round warms up, and is not kept."""
    turns = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)]
    return {name: [turn[name] for turn in turns[1:]] for name in contenders}


def measure_rates(folder: Path, rounds: int, connections: int) -> None:
    db, pumps = folder / "rates.db", [f"pump-{number}" for number in range(PUMPS)]
    questions = {
        "exact": [f"How many {tag} alerts on {pump}?" for pump in pumps for tag in ("red", "amber")],
        "open": [f"What went wrong when the {part} {fault}?" for part in PARTS for fault in FAULTS],
    }
    with (
        onceward.open(db, embedder=FreeEmbedder()) as store,
        contextlib.ExitStack() as stack,
    ):
        memory, token = store.memory("plant"), Tokens(store).create_first()
        memory.extend(plant_events(EVENTS, random.Random(0)))
        memory.state.commit_all({"subject": pump, "field": "status", "value": "running"} for pump in pumps)
        memory.index()
        assert all(memory.ask(q).exact == (kind == "exact") for kind in questions for q in questions[kind])
        bare, own = (
            partial(over_http, folder, stack.enter_context(each), token, connections)
            for each in (server(folder, None), server(folder, db, embedder=FreeEmbedder()))
        )
        facts = [f"GET /v1/memories/plant/facts/{pump}/status " for pump in pumps]
        contenders = {"empty Starlette route": partial(bare, ["GET / "]), "read a fact": partial(own, facts)}
        baselines = {"read a fact": "empty Starlette route"}
        for kind, asked in questions.items():
            requests = [f"POST /v1/memories/plant/ask {json.dumps({'question': each})}" for each in asked]
            contenders[f"ask, {kind}, in process"] = partial(in_process, memory, asked)
            contenders[f"ask, {kind}"] = partial(own, requests)
            baselines[f"ask, {kind}"] = f"ask, {kind}, in process"
        measured = take_turns(contenders, rounds)
    print(f"{'':24} a second  median ms   p99 ms   CPU ms  share of the rate above")
    for name, each in measured.items():
        rate, median, p99, cpu = map(statistics.median, zip(*each, strict=True))
        pairs = zip(each, measured.get(baselines.get(name), ()), strict=False)
        shares = [own.a_second / other.a_second for own, other in pairs]
        share = f"{statistics.median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})" if shares else ""
        print(f"{name:24} {rate:8,.0f} {median:10.2f} {p99:8.2f} {cpu:8.3f}  {share}", flush=True)


def measure_memory(folder: Path, memories: int, cache_mb: int) -> None:
    db, chance = folder / "many.db", random.Random(0)
    os.sched_setaffinity(0, {SERVER_CORE, CLIENT_CORE})
    with onceward.open(db, embedder=None) as store:
        token = Tokens(store).create_first()
        for number in range(memories):
            store.memory(f"user-{number}").extend(plant_events(EVENTS_IN_A_SMALL_MEMORY, chance))
    print(
        f"\nmemories asked {'cache MiB':>10} {'process MiB':>12}  with a bound of {cache_mb} MiB", flush=True
    )
    with server(folder, db, embedder=None, cache_bytes=cache_mb * MEBIBYTE) as target:
        call = partial(fetch, http.client.HTTPConnection("127.0.0.1", target.port), token)
        for number in range(memories):
            call("POST", f"/v1/memories/user-{number}/ask", '{"question": "Which seal leaks?"}')
            if not number or (number + 1) % max(1, memories // 5) == 0:
                metrics = call("GET", "/metrics")
                cache, resident = (
                    float(re.search(rf"^{name} (.*)", metrics, re.M)[1]) / MEBIBYTE
                    for name in ("onceward_cache_bytes", "process_resident_memory_bytes")
                )
                print(f"{number + 1:14,} {cache:10.1f} {resident:12.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", help="where the SQLite files go; by default a temporary folder")
    parser.add_argument("--rounds", type=int, default=9, help="0 skips the rates")
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--memories", type=int, default=10_000, help="0 skips the memory")
    parser.add_argument("--cache-mb", type=int, default=64)
    options = parser.parse_args()
    if not shutil.which("wrk") or SERVER_CORE == CLIENT_CORE:
        parser.error("this needs two cores and the program wrk (apt install wrk)")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        if options.rounds:
            measure_rates(Path(folder), options.rounds, options.connections)
        if options.memories:
            measure_memory(Path(folder), options.memories, options.cache_mb)


if __name__ == "__main__":
    main()
