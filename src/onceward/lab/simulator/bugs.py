"""Mistakes that a retry loop might plausibly hold. Planted in the engine, each must be caught."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

from onceward.actions import attention, authorization, engine, machine, reports, send_rules, table
from onceward.actions.declaration import FOREVER
from onceward.actions.machine import Kind, Phase, Signal
from onceward.actions.policy import Authorization
from onceward.views.state.fact_reader import FactReader

Planted = AbstractContextManager[Any]


def _timeout_is_failure() -> Planted:
    return patch.object(reports, "of_failure", lambda error: engine.Report(Kind.NO_EFFECT, "failed"))


def _later_reply_clears_doubt() -> Planted:
    return patch.object(machine, "_doubtful_after", _only_the_last)


def _only_the_last(standing: machine.Standing, seen: machine.Observation) -> frozenset[int]:
    if seen.kind is Kind.CLAIMED:
        return frozenset({standing.attempts + 1})
    return frozenset() if seen.kind in (Kind.NO_EFFECT, Kind.REFUSED) else standing.doubtful


def _absent_means_not_sent() -> Planted:
    return patch.dict(machine._SIGNALS, {Kind.ABSENT: Signal.DISMISS})


def _expired_lease_is_free() -> Planted:
    signal = machine.signal
    return patch.object(
        machine,
        "signal",
        lambda was, seen: Signal.CLEAR if seen.kind is Kind.LEASE_EXPIRED else signal(was, seen),
    )


def _retention_is_ignored() -> Planted:
    barrier = send_rules.barrier
    return patch.object(
        send_rules,
        "barrier",
        lambda record, terms, *rest: barrier(record, terms._replace(resend_within=FOREVER), *rest),
    )


def _basis_is_not_checked() -> Planted:
    return patch.object(FactReader, "moved", lambda reader, basis: [])


def _new_request_does_not_attach() -> Planted:
    latest = table.latest
    return patch.object(table, "latest", lambda *given: (old for old in latest(*given) if old.confirmation))


def _cap_leaves_out_the_unknown() -> Planted:
    counts = authorization._counts
    return patch.object(authorization, "_counts", lambda old, since: old.confirmation and counts(old, since))


def _resend_passes_the_cap() -> Planted:
    ruling = authorization.ruling
    return patch.object(
        authorization,
        "ruling",
        lambda tx, op, *rest: Authorization("allow") if op.standing.attempts else ruling(tx, op, *rest),
    )


def _expired_lease_goes_unseen() -> Planted:
    return patch.object(attention, "lapses_at", lambda record, now: None)


def _nobody_is_told() -> Planted:
    return patch.object(attention, "notices", lambda record, revision: [])


def _never_resends() -> Planted:
    return patch.object(
        send_rules, "open_to_sending", lambda record, terms: record.standing.phase is Phase.READY
    )


BUGS: dict[str, Callable[[], Planted]] = {
    "timeout-is-failure": _timeout_is_failure,
    "later-reply-clears-doubt": _later_reply_clears_doubt,
    "absent-means-not-sent": _absent_means_not_sent,
    "expired-lease-is-free": _expired_lease_is_free,
    "retention-is-ignored": _retention_is_ignored,
    "basis-is-not-checked": _basis_is_not_checked,
    "new-request-does-not-attach": _new_request_does_not_attach,
    "never-resends": _never_resends,
    "cap-leaves-out-the-unknown": _cap_leaves_out_the_unknown,
    "resend-passes-the-cap": _resend_passes_the_cap,
    "expired-lease-goes-unseen": _expired_lease_goes_unseen,
    "nobody-is-told": _nobody_is_told,
}


def planted(bug: str) -> Planted:
    """Patches the engine for this whole process, until the block ends."""
    return BUGS[bug]()
