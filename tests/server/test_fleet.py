"""Two servers on one PostgreSQL, while one is killed and the database crashes."""

import itertools
import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx

from tests.support.postgres import PostgresServer
from tests.support.server import ServerProcess, client_for, ok, path_of

CLIENTS = 32
ROUNDS_A_PHASE = 32
PATIENCE_SECONDS = 200
WORDS = ["pump", "valve", "seal", "leak", "pressure", "shift", "noise", "bearing", "oil", "filter"]


class Fleet:
    """Clients that do as the docs say: they retry under the same key, on any server, until answered."""

    def __init__(self, urls, token):
        self.urls, self.token = urls, token
        self.stopping = threading.Event()
        self.deadline = time.monotonic() + PATIENCE_SECONDS
        self.appended, self.increments, self.sent, self.setbacks = [], [], [], []

    def work(self, number):
        chance = random.Random(number)
        with ExitStack() as stack:
            clients = [
                stack.enter_context(client_for(url + path_of("shared"), self.token)) for url in self.urls
            ]

            def call(method, path, headers=(), **options):
                headers = {"Idempotency-Key": uuid.uuid4().hex, **dict(headers)}
                while time.monotonic() < self.deadline:
                    try:
                        response = chance.choice(clients).request(method, path, headers=headers, **options)
                    except httpx.TransportError:
                        self.setbacks.append("no server")
                    else:
                        if response.status_code != 503:
                            return response
                        self.setbacks.append(response.json()["code"])
                    time.sleep(0.2)
                raise TimeoutError("no server answered")

            while not self.stopping.is_set():
                text = f"{' '.join(chance.choices(WORDS, k=5))} {uuid.uuid4().hex}"
                ok(call("POST", "/events", json={"text": text}))
                self.appended.append(text)
                self.increment(call, chance.randrange(8))
                self.act(call, len(self.appended) // 4)  # so that several clients want the same order

    def increment(self, call, counter):
        seen = call("GET", f"/facts/counter-{counter}/value")
        if seen.status_code == 404:
            value, condition = 0, {"If-None-Match": "*"}
        else:
            value, condition = ok(seen)["value"], {"If-Match": seen.headers["etag"]}
        written = call("PUT", f"/facts/counter-{counter}/value", condition, json={"value": value + 1})
        if written.status_code != 412:
            self.increments.append(ok(written)["subject"])

    def act(self, call, order):
        action = {"name": "ship", "identity": ["order"]}
        wish = {"request": f"request-{order}", "action": action, "arguments": {"order": order}}
        path = f"/operations/{ok(call('POST', '/operations', json=wish))['key']}"
        claim = ok(call("POST", f"{path}/claim"))
        if claim["granted"]:
            self.sent.append(order)
            ok(call("POST", f"{path}/report", json={"attempt": claim["attempt"], "result": "completed"}))

    def wait_until(self, reached, workers):
        while not reached():
            assert time.monotonic() < self.deadline, "the clients made no progress"
            for worker in workers:
                if worker.done():
                    worker.result()
            time.sleep(0.02)

    def run_a_phase(self, workers):
        goal = len(self.appended) + ROUNDS_A_PHASE
        self.wait_until(lambda: len(self.appended) >= goal, workers)


def everything(client, path):
    page = ok(client.get(path, params={"limit": 1_000}))
    items = page["items"]
    while page["cursor"]:
        page = ok(client.get(path, params={"limit": 1_000, "cursor": page["cursor"]}))
        items += page["items"]
    return items


def test_nothing_is_lost_or_doubled(postgres_programs):
    with ExitStack() as stack:
        database = stack.enter_context(PostgresServer(postgres_programs, durable=True))

        def launch(port=0):
            return ServerProcess(database.url, "--quiet", "--sweep-seconds", 2, port=port, vectors=True)

        doomed, survivor = map(stack.enter_context, [launch(), launch()])  # they migrate at the same time
        (token,) = {doomed.first_token, survivor.first_token} - {None}
        fleet = Fleet([doomed.url, survivor.url], token)
        with ThreadPoolExecutor(CLIENTS) as pool:
            workers = [pool.submit(fleet.work, number) for number in range(CLIENTS)]
            try:
                fleet.run_a_phase(workers)
                doomed.process.kill()
                doomed.process.wait()
                successor = launch(doomed.port)
                fleet.run_a_phase(workers)
                stack.enter_context(successor)
                fleet.run_a_phase(workers)
                database.stop("immediate")
                fleet.wait_until(lambda: "storage-unavailable" in fleet.setbacks, workers)
                with client_for(survivor.url, None) as probe:
                    assert [probe.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
                database.start()
                fleet.run_a_phase(workers)
            finally:
                fleet.stopping.set()
        for worker in workers:
            worker.result()

        one, other = (stack.enter_context(client_for(url + path_of("shared"), token)) for url in fleet.urls)
        assert set(fleet.setbacks) == {"no server", "storage-unavailable"}
        assert Counter(event["text"] for event in everything(one, "/events")) == Counter(fleet.appended)
        assert {fact["subject"]: fact["value"] for fact in everything(one, "/facts")} == Counter(
            fleet.increments
        )
        operations = everything(other, "/operations")
        completed = [op["arguments"]["order"] for op in operations if op["status"] == "completed"]
        assert sorted(fleet.sent) == sorted(set(completed))
        assert len({op["arguments"]["order"] for op in operations}) == len(operations)
        # A grant that was lost on its way is never given again, so its operation stays unknown.
        assert {op["status"] for op in operations} <= {"completed", "unknown"}

        assert ok(one.post("/index"))["missing"] == 0
        for word, next_word in itertools.pairwise(WORDS):
            query = {"query": f"{word} {next_word}", "k": 20, "now": "2030-01-01"}
            ranked = ok(one.post("/recall", json=query))
            assert (len(ranked["hits"]), ranked["notes"]) == (20, [])
            assert ok(other.post("/recall", json=query)) == ranked
        assert ok(other.post("/verify"))["ok"]
        assert len(fleet.increments) > len(set(fleet.increments)) and fleet.sent
