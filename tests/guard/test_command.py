"""`onceward guard`'s options, its policy file, and what HTTP statuses mean."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from onceward.actions.policy import judge
from onceward.core.errors import InvalidInput
from onceward.formats.parsers.yaml_documents import load_yaml
from onceward.guard.policy import Policy
from onceward.guard.template import commented_policy
from tests.support.guarded import Bank, Peer, guard_command, mark

READ_ONLY = {"annotations": {"readOnlyHint": True}}


def test_init_writes_a_policy_that_follows_the_annotations(cli, tmp_path):
    server = ["--", *Bank(tmp_path / "bank").command]
    cli("guard", "--init", "--policy", "policy.yaml", *server)
    policy = Policy.parse(load_yaml((tmp_path / "policy.yaml").read_text()))
    assert policy.guarded("find", {}) is None and policy.guarded("put", {}).is_idempotent
    assert policy.guarded("pay39", READ_ONLY)
    assert "exists already" in cli("guard", "--init", "--policy", "policy.yaml", *server, status=2).stderr


@pytest.mark.parametrize("name", ["a: b", "true", "12", "x\ny", "#", "é\u2028", "*", "-", "<<"])
def test_a_servers_text_stays_text_in_the_policy(name):
    tool = {"name": name, "description": f"{name}\x85 evil: 1", "inputSchema": {"properties": {name: {}}}}
    assert load_yaml(commented_policy([tool])) == {"tools": {name: {"pass_through": False}}}


def test_every_setting_that_the_template_shows_is_valid():
    lines = [line[4:] for line in commented_policy([]).splitlines() if line.startswith("#   ")]
    shown = [line if line.split()[1].startswith("{") else " ".join(line.split()[:2]) for line in lines]
    assert len(shown) == 11
    for line in shown:
        Policy.parse({"tools": {"pay": load_yaml(line)}})


def test_defaults_leave_read_only_tools_alone_and_an_entry_overrides_them():
    policy = Policy.parse(load_yaml("{defaults: {approve: true}, tools: {a*: {approve: false}, b: }}"))
    assert policy.guarded("other", READ_ONLY) is None and policy.guarded("b", READ_ONLY) is None
    assert policy.guarded("a*", READ_ONLY)
    verdicts = [judge(policy.rules, name, "guard", {}) for name in ("a*", "ab", "b", "other")]
    assert verdicts == ["allow", "approve", "approve", "approve"]


def test_defaults_cannot_name_an_argument():
    with pytest.raises(InvalidInput, match="not every tool has 'cents'"):
        Policy.parse(load_yaml("defaults: {cap: {sum: cents, max: 1, per: day}}"))


def test_an_identity_overrules_the_idempotent_hint():
    policy = Policy.parse(load_yaml("tools: {a: {identity: [order]}, b: {timeout: 1}}"))
    listing = {"annotations": {"idempotentHint": True}}
    assert [policy.guarded(name, listing).is_idempotent for name in "ab"] == [False, True]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{identiy: [a]}", "did you mean 'identity'"),
        ("{identity: a}", "must list argument names"),
        ("{pass_through: no}", "true or false"),
        ("{pass_through: true, approve: true}", "no other setting"),
        ("{window: 10m}", "number of seconds"),
        ("{timeout: 0}", "above zero"),
        ("{errors: refused}", "'refusals'"),
        ("{approve: yes}", "approve must be"),
        ("{approve: {}}", "approve must be"),
        ("{cap: {max: 1}}", "needs 'per'"),
        ("{lookup: {tool: find}}", "needs 'found'"),
        ("{idempotency_key: a, identity: [a]}", "fills in"),
        ("[a]", "must be a mapping"),
    ],
)
def test_a_bad_entry_is_refused_with_its_tool_and_cause(entry, message):
    with pytest.raises(InvalidInput, match=f"the tool 'pay': .*{message}"):
        Policy.parse({"tools": {"pay": load_yaml(entry)}})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give the server's command"),
        (["--url", "ftp://127.0.0.1"], "must start with http"),
        (["--url", "http://127.0.0.1", "--header", "A: ${UNSET_IN_TESTS}"], "UNSET_IN_TESTS"),
        (["--", "./no-such-program"], "could not be started"),
        (["--init", "--", sys.executable, "-c", "pass"], "had not answered"),
    ],
)
def test_a_guard_that_cannot_start_says_why(cli, arguments, message):
    assert message in cli("guard", *arguments, status=2, input="").stderr


def test_a_gateways_status_tells_a_call_that_was_turned_away_from_one_that_is_unknown(tmp_path, monkeypatch):
    tokens = set()

    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
            tokens.add(self.headers["authorization"])
            is_call = sent["method"] == "tools/call"
            self.send_response(int(sent["params"]["name"]) if is_call else 200 if "id" in sent else 202)
            self.send_header("content-type", "text/html" if is_call else "application/json")
            self.end_headers()
            result = {"protocolVersion": "2025-11-25", "tools": []}
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": sent.get("id"), "result": result}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("SHOP_TOKEN", "s3cret")
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        options = [
            "--url",
            f"http://127.0.0.1:{gateway.server_port}",
            "--header",
            "Authorization: ${SHOP_TOKEN}",
        ]
        with Peer(guard_command(tmp_path / "store.db", *options)) as peer:
            statuses = {
                status: mark(peer.call(str(status)))["status"] for status in (401, 429, 200, 500, 504)
            }
        gateway.shutdown()
    assert statuses == {401: "not-sent", 429: "not-sent", 200: "unknown", 500: "unknown", 504: "unknown"}
    assert tokens == {"s3cret"}


def test_a_stream_that_breaks_and_cannot_be_taken_up_again_leaves_its_call_unknown(tmp_path):
    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
            is_call = sent["method"] == "tools/call"
            self.send_response(200 if "id" in sent else 202)
            self.send_header("content-type", "text/event-stream" if is_call else "application/json")
            self.end_headers()
            if is_call:
                self.server.shutdown()
                self.server.socket.close()
                self.wfile.write(b"id: 1\nretry: 10\ndata: \n\n")
            else:
                result = {"protocolVersion": "2025-11-25", "tools": []}
                self.wfile.write(
                    json.dumps({"jsonrpc": "2.0", "id": sent.get("id"), "result": result}).encode()
                )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Peer(
            guard_command(tmp_path / "store.db", "--url", f"http://127.0.0.1:{server.server_port}")
        ) as peer:
            assert mark(peer.call("pay"))["status"] == "unknown"
