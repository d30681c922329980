import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import standardwebhooks

import onceward
from onceward.notifications import Webhook
from onceward.worker import WorkerOptions
from tests.support.billing import Billing, causes
from tests.support.postgres import free_port

OLD, NEW = ("whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"o", b"n"))
HOSTILE = "<!channel> <http://evil.example|*click*> &amp;"


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            self.send_response(server.status)
            self.send_header("Retry-After", "120")
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *given):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def shop(sqlite_url, clock):
    with onceward.open(sqlite_url, embedder=None, clock=clock) as store:
        Billing(approval=True).act(store.memory(HOSTILE), memo=HOSTILE + "x" * 5_000)
        yield store


def test_the_standard_library_accepts_the_signature_under_either_secret(shop, receiver):
    hook = Webhook(receiver.url, secret=[OLD, NEW], inspector="https://ops.example/")
    assert shop.notifications.deliver(hook).delivered == 1

    ((body, headers),) = receiver.posts
    event, same = (standardwebhooks.Webhook(secret).verify(body, headers) for secret in (OLD, NEW))
    assert event == same and (event["type"], event["timestamp"]) == (
        "approval.needed",
        "2026-03-18T12:00:00Z",
    )
    assert (event["data"]["id"], event["data"]["details"]) == (headers["webhook-id"], None)
    assert event["data"]["url"].startswith("https://ops.example/inspector/operation?memory=%3C%21channel")
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(NEW).verify(body + b" ", headers)


def test_users_text_is_no_markup_in_slack(shop, receiver):
    shop.notifications.deliver(Webhook(receiver.url, format="slack", inspector="http://ops"), details=True)

    message = json.loads(receiver.posts[0][0])
    heading, details = (block["text"] for block in message["blocks"])
    assert message["text"].count("<") == heading["text"].count("<") == heading["text"].count("|") == 1
    assert details["type"] == "plain_text" and len(details["text"]) <= 3_000
    assert "<" not in details["text"] and "&lt;!channel&gt;" in details["text"]


@pytest.mark.parametrize("status", [302, 429, 500])
def test_only_a_success_acknowledges_and_retry_after_is_kept(shop, receiver, clock, status):
    hook, receiver.status = Webhook(receiver.url), status
    assert causes(shop.notifications.deliver(hook)) == {f"http-{status}"}
    receiver.status = 204
    for seconds, delivered in ((119, 0), (1, 1), (9_999, 0)):
        clock.advance(seconds=seconds)
        assert shop.notifications.deliver(hook).delivered == delivered
    assert len({headers["webhook-id"] for _, headers in receiver.posts}) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_holds_back_every_delivery_to_that_receiver(shop, receiver, clock, status):
    Billing(approval=True).act(shop.memory("another"))
    hook, receiver.status = Webhook(receiver.url), status
    for seconds in (0, 1, 118):
        clock.advance(seconds=seconds)
        shop.notifications.deliver(hook)
    assert len(receiver.posts) == 1

    receiver.status = 200
    clock.advance(seconds=1)
    assert shop.notifications.deliver(hook).delivered == 2


def test_no_two_webhooks_share_a_queue(shop, receiver):
    hooks = [Webhook(f"{receiver.url}#ops", format=format) for format in ("standard", "slack")]
    assert [
        shop.notifications.deliver(hook).delivered for hook in WorkerOptions(webhooks=hooks).webhooks
    ] == [1, 1]
    with pytest.raises(onceward.InvalidInput, match="same #NAME"):
        WorkerOptions(webhooks=[*hooks, Webhook(f"{receiver.url}/other#ops")])


def test_a_failure_does_not_quote_the_url_and_a_named_webhook_may_move(shop, receiver, clock):
    failed = shop.notifications.deliver(Webhook(f"http://127.0.0.1:{free_port()}/T0KEN#desk"))
    assert causes(failed) == {"no-answer"} and "T0KEN" not in repr(failed)
    clock.advance(seconds=1)
    assert [shop.notifications.deliver(Webhook(f"{receiver.url}{n}#desk")).delivered for n in "12"] == [1, 0]


@pytest.mark.parametrize(
    "options",
    [{"url": "hooks"}, {"url": "http://a:b"}, {"secret": "hunter2"}, {"secret": ""}, {"format": "teams"}],
)
def test_a_malformed_webhook_is_refused(options):
    with pytest.raises(onceward.InvalidInput):
        Webhook(**{"url": "http://127.0.0.1/", **options})
