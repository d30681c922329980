"""Times the inspector's timeline page on a large memory, over HTTP, from a server in its own process.

python benchmarks/inspector_timeline.py [--events 1000000]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import httpx

import onceward

START = datetime(2025, 1, 1, tzinfo=UTC)
BATCH = 10_000
REPEATS = 5
VIEWS = {
    "no filter": {},
    "a kind, a subject and a tag": {"kind": "alert", "subject": "pump-7", "tags": "red"},
    "one day": {"since": "2025-01-02", "until": "2025-01-03"},
    "literal text": {"contains": "9.13 bar"},
}


def fill(path: Path, events: int) -> None:
    dice = random.Random(1)
    with onceward.open(path, embedder=None) as store:
        for first in range(0, events, BATCH):
            store.memory("large").extend(
                {
                    "at": START + timedelta(seconds=30 * number),
                    "kind": dice.choice(("reading", "reading", "alert", "note")),
                    "subject": f"pump-{dice.randrange(500)}",
                    "tags": [dice.choice(("red", "amber", "green"))],
                    "text": f"Discharge at {dice.uniform(5, 10):.2f} bar",
                }
                for number in range(first, min(first + BATCH, events))
            )


def milliseconds(client: httpx.Client, query: dict[str, str]) -> float:
    started = time.perf_counter()
    client.get("timeline", params={"memory": "large", **query}).raise_for_status()
    return (time.perf_counter() - started) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    events = parser.parse_args().events
    with tempfile.TemporaryDirectory() as folder:
        fill(path := Path(folder, "large.db"), events)
        serve = [sys.executable, "-m", "onceward", "serve", "--db", path, "--port=0", "--no-embed", "--quiet"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                token, url = (server.stdout.readline().split()[-1] for _ in range(2))
                options = {"headers": {"Origin": url}, "timeout": 600, "trust_env": False}
                with httpx.Client(base_url=f"{url}/inspector/", **options) as client:
                    client.post("sign-in", data={"token": token})
                    print(f"the first read of {events:,} events: {milliseconds(client, {}):,.0f} ms")
                    for name, query in VIEWS.items():
                        print(
                            f"{name}: {median(milliseconds(client, query) for _ in range(REPEATS)):,.0f} ms"
                        )
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
