import logging
import signal
import threading
from typing import Annotated, Any

import typer

from onceward.cli.action_modules import ActionModules
from onceward.cli.model_options import (
    ContextTokens,
    ExtractingModel,
    ModelTimeout,
    ModelUrl,
    ThinkingTokens,
    open_model,
)
from onceward.cli.options import Db, NoEmbed, open_store
from onceward.cli.worker_options import (
    InspectorUrl,
    Notify,
    NotifyDetails,
    NotifyOn,
    Slack,
    SweepSeconds,
    duties_of,
)
from onceward.server import logs
from onceward.server.settings import Settings
from onceward.worker import Worker

_DEFAULTS = Settings()


def command(
    db: Db = None,
    modules: ActionModules = None,
    notify: Notify = None,
    slack: Slack = None,
    notify_on: NotifyOn = None,
    notify_details: NotifyDetails = False,
    inspector_url: InspectorUrl = f"http://{_DEFAULTS.host}:{_DEFAULTS.port}",
    model: ExtractingModel = None,
    model_url: ModelUrl = None,
    context_tokens: ContextTokens = None,
    thinking_tokens: ThinkingTokens = None,
    model_timeout: ModelTimeout = 120.0,
    once: Annotated[bool, typer.Option("--once", help="Do what is due now, and exit.")] = False,
    sweep_seconds: SweepSeconds = int(_DEFAULTS.sweep_seconds),
    no_embed: NoEmbed = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log only warnings and errors.")] = False,
) -> None:
    """Reconcile operations, deliver notifications, extract, embed and apply retention. Any number may run."""
    duties = duties_of(modules, notify, slack, notify_on, notify_details, inspector_url)
    options: dict[str, Any] = {"embedder": None} if no_embed else {}
    chat = open_model(model, model_url, context_tokens, model_timeout, thinking_tokens) if model else None
    with open_store(db, create=not once, model=None if once else chat, **options) as store:
        worker = Worker(store, duties, logs.WorkLog(), sweep_seconds)
        logs.log_to_stderr(requests=not quiet)
        if not duties.actions:
            logs.log(
                "no-actions", logging.WARNING, advice="without --actions, no operation is sent or looked up"
            )
        if once:
            raise typer.Exit(0 if worker.sweep(chat) else 1)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        worker.start()
        logs.log("working", jobs=[job.name for job in worker.jobs])
        stopping.wait()
        worker.stop(_DEFAULTS.shutdown_seconds)
