"""Onceward's server on loopback: on a thread of this process, or as a process of its own."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import quote

import httpx

from onceward.server import lifecycle
from onceward.server.app import api_app
from onceward.server.service import Service
from onceward.server.settings import Settings


def path_of(memory):
    return f"/v1/memories/{quote(memory, safe='')}"


def client_for(url, token, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # There is no TLS here, and loading the certificates would take most of a test's time.
    return httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False, timeout=60, **options)


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refused(response):
    """The status and code of a problem."""
    assert response.headers.get("content-type") == "application/problem+json", response.text
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["detail"]
    return response.status_code, problem["code"]


class ThreadedServer:
    """Serves a store that the test also holds, so that the test can look behind the API."""

    def __init__(self, store, make_app=api_app, **settings):
        self.settings = Settings(port=0, **{"requests_a_second": 0, **settings})
        self.service = Service(store, self.settings)
        self.tokens = self.service.tokens
        self._listener = lifecycle.listen(self.settings)
        self.url = lifecycle.url_of(self._listener)
        self.port = self._listener.getsockname()[1]
        self.app = make_app(self.service)
        self._server = lifecycle.server_for(self.app, self.settings)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._clients = []

    def token(self, rights="all", name="tester", **scope):
        return self.tokens.create(name, rights.split(), **(scope or {"prefixes": [""]}))[0]

    def client(self, rights="all", name="tester", memory="test", **scope):
        """A client with a new token, whose paths start at a memory, or at the root if that is None."""
        return self.client_with(self.token(rights, name, **scope), memory)

    def client_with(self, token, memory=None):
        self._clients.append(client_for(self.url + (path_of(memory) if memory else ""), token))
        return self._clients[-1]

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        for client in self._clients:
            client.close()
        self._server.should_exit = True
        self._thread.join()


class ServerProcess:
    """`onceward serve` or `onceward mcp --http`. `first_token` is the one that it printed, if any."""

    def __init__(self, db, *options, command="serve", port=0, vectors=False):
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed on exit)
        arguments = [command, *(["--db", str(db)] if db else []), "--port", str(port), *map(str, options)]
        program = ["tests.support.served_with_vectors"] if vectors else ["onceward"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", *program, *arguments, *([] if vectors else ["--no-embed"])],
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        self.first_token = self.url = None

    def __enter__(self):
        for line in self.process.stdout:
            if line.startswith("ow_"):
                self.first_token = line.strip()
            elif found := re.search(r"http://\S+:(\d+)\S*", line):
                self.url, self.port = found[0], int(found[1])
                return self
        raise AssertionError(f"the server did not start: {self.log()}")

    def log(self):
        return os.pread(self._log.fileno(), 2**28, 0).decode()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self._log.close()
