"""Workers that run in processes of their own, and may be killed at a chosen point."""

import multiprocessing
import os
import signal
from dataclasses import replace
from datetime import timedelta

import onceward
from onceward.actions import table
from onceward.actions.http import http_action
from onceward.actions.operations import engine_of

# Forked from a server that has the imports behind it, and none of the test's threads or connections.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "psycopg"])


def refund_at(service_url, *, keyed=True, lookup=True, **options):
    @http_action(
        f"{service_url}/refunds",
        profile="ietf",
        retention=timedelta(hours=24) if keyed else None,
        lookup_url=f"{service_url}/records/{{key}}" if lookup else None,
        identity=("order",),
        ignore=("memo",),
        backoff=timedelta(0),
        **options,
    )
    def refund(op, order, cents, memo=""):
        return {"order": order, "cents": cents, "memo": memo}

    return refund


def die(*arguments, **options):
    os.kill(os.getpid(), signal.SIGKILL)


def dying_after(function, calls=1):
    made = []

    def wrapped(*arguments, **options):
        result = function(*arguments, **options)
        made.append(result)
        return die() if len(made) == calls else result

    return wrapped


def act_and_die(url, now, service_url, point, options):
    refund = refund_at(service_url, **options)
    memory = onceward.open(url, embedder=None, clock=lambda: now).memory("test")
    match point:
        case "while the claim is written":
            table.insert = dying_after(table.insert)
        case "before the send":
            refund = replace(refund, send=die)
        case "after the send":
            refund = replace(refund, send=dying_after(refund.send))
        case "while the receipt is written":
            table.update = dying_after(table.update)
        case "during the backoff":
            engine_of(memory.actions).sleep = die
        case "after the resend":
            table.update = dying_after(table.update, calls=3)
        case "after the lookup":
            refund = replace(refund, lookup=dying_after(refund.lookup), attempts=1)
            memory.request("m1").act(refund, {"order": "A-7", "cents": 4200, "memo": "broken"})
    memory.request("m1").act(refund, {"order": "A-7", "cents": 4200, "memo": "broken"})
    die()


def act_on_every_order(url, service_url, orders, start):
    refund = refund_at(service_url, keyed=False, lookup=False)
    with onceward.open(url, embedder=None) as store:
        for order in orders:
            start.wait()
            store.memory("test").request("m1").act(refund, {"order": order, "cents": 1})


def deliver(url, key, receipt):
    with onceward.open(url, embedder=None) as store:
        store.memory("test").actions.deliver(key, receipt)


def start(target, *arguments):
    process = PROCESSES.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode
