"""What `work` and `serve` share: the options of the worker."""

import os
from typing import Annotated

import typer

from onceward.cli.action_modules import load_actions
from onceward.cli.output import tell
from onceward.core.errors import InvalidInput
from onceward.notifications import Webhook
from onceward.worker import WorkerOptions

_SECRET = "ONCEWARD_WEBHOOK_SECRET"
Notify = Annotated[
    list[str] | None,
    typer.Option(
        "--notify", metavar="URL", help=f"Post notifications here, signed with {_SECRET}; repeatable."
    ),
]
Slack = Annotated[
    list[str] | None,
    typer.Option(
        "--slack",
        envvar="ONCEWARD_SLACK_URL",
        metavar="URL",
        help="Post them to this Slack incoming webhook.",
    ),
]
NotifyOn = Annotated[
    list[str] | None,
    typer.Option(
        "--notify-on", metavar="TYPE", help="Post only this type, such as approval.needed; repeatable."
    ),
]
NotifyDetails = Annotated[
    bool,
    typer.Option("--notify-details", help="Include users' text: arguments, proposed values and lessons."),
]
InspectorUrl = Annotated[
    str | None,
    typer.Option("--inspector-url", metavar="URL", help="Where people reach the server, for links."),
]
SweepSeconds = Annotated[
    int,
    typer.Option(
        "--sweep-seconds",
        metavar="N",
        min=1,
        help="How often to apply retention and retry a failed embedder.",
    ),
]


def duties_of(
    modules: list[str] | None,
    notify: list[str] | None,
    slack: list[str] | None,
    types: list[str] | None,
    details: bool,
    inspector: str | None,
) -> WorkerOptions:
    if (types or details) and not (notify or slack):
        raise InvalidInput("--notify-on and --notify-details need --notify or --slack")
    # From the environment, since every user of a machine can read a command line.
    secrets = os.environ.get(_SECRET, "").split()
    webhooks = [Webhook(url, secret=secrets, inspector=inspector) for url in notify or ()]
    webhooks += [Webhook(url, format="slack", inspector=inspector) for url in slack or ()]
    if notify and not secrets:
        tell(f"note (unsigned): set {_SECRET} so that the receiver can tell that a notification is yours")
    return WorkerOptions(actions=load_actions(modules), webhooks=webhooks, types=types, details=details)
