"""Applies the policy in force, with its caps, inside the transaction that claims an attempt."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import get_args

from onceward.actions import hold, policy, table
from onceward.actions.machine import DOUBTED, Kind, Phase
from onceward.actions.policy import Authorization, Cap, Rule
from onceward.actions.record import Record
from onceward.core.results import Note
from onceward.core.times import CLOCK_SKEW_MICROS, from_micros, iso
from onceward.core.values import load_json
from onceward.ledger.transaction import Transaction

_IN_FORCE = (
    "SELECT coalesce((SELECT value FROM ow_settings WHERE memory = ? AND name = ?), "
    f"(SELECT value FROM ow_store WHERE name = ?)), ({hold.SELECT_SINCE})"
)
_UNLIMITED = Rule(("*",), ("*",), (), "allow", ())


def rule_for(tx: Transaction, record: Record, by: str) -> Rule:
    """Finds the deciding rule in the memory's policy, else the store's. With neither, all is allowed."""
    return _in_force(tx, record, by)[0]


def hold_note(tx: Transaction) -> Note | None:
    """Says so if an operator has held all sends."""
    return hold.note(since) if (since := tx.value(hold.SELECT_SINCE)) else None


def _in_force(tx: Transaction, record: Record, by: str) -> tuple[Rule, Note | None]:
    """The rule, and the store's hold on sends if it has one."""
    ((stored, held_since),) = tx.rows(_IN_FORCE, tx.memory, policy.SETTING, policy.SETTING)
    rule = (
        _UNLIMITED if stored is None else policy.deciding(_parsed(stored), record.action, by, record.payload)
    )
    return rule, hold.note(held_since) if held_since else None


@lru_cache(maxsize=64)
def _parsed(stored: str) -> list[Rule]:
    return policy.parse_rules(load_json(stored), of_store=True)


def ruling(
    tx: Transaction, record: Record, now: int, own_rules: Sequence[Rule] | None = None
) -> Authorization:
    """The verdict of the stored policy, unless the sender's `own_rules` ask for an approval as well."""
    by = record.by or ""
    rule, held = _in_force(tx, record, by)
    stored = _under_caps(tx, rule, record, now)._replace(held=held)
    if own_rules is None:
        return stored
    own = _under_caps(tx, policy.deciding(own_rules, record.action, by, record.payload), record, now)
    if own.verdict == "deny":
        own = Authorization(
            "approve", detail="an argument that the policy tests is missing or of another type"
        )
    return max(stored, own, key=lambda each: get_args(policy.Verdict).index(each.verdict))._replace(held=held)


def _under_caps(tx: Transaction, rule: Rule, record: Record, now: int) -> Authorization:
    """Asks for approval if the operation would pass one of the rule's caps.

    The memory's write lock is held until the claim commits, so no two callers share what is left.
    """
    for cap in rule.caps:
        since = now - cap.period
        if cap.across_store:
            # Callers in other memories take turns here, and each then sees the claims of those before it.
            tx.rows(f"SELECT 1 FROM ow_store WHERE name = ?{tx.database.lock_row}", policy.SETTING)
        # A resend keeps the place that it has under the cap, unless an approval may have given it that.
        approved_until = record.standing.approved_until
        if approved_until > now or (not approved_until and _counts(record, since)):
            continue
        earlier = (other.payload for other in _counted(tx, rule, cap, since) if other.key != record.key)
        if why := cap.objection(record.payload, earlier):
            return Authorization("approve", "over-cap", why)
    return Authorization(rule.then)


def notes_on_forgetting(tx: Transaction, forgotten: Record, now: int) -> Iterator[Note]:
    """Names each cap that counts this operation and can no longer tell its amount."""
    own = tx.value("SELECT value FROM ow_settings WHERE memory = ? AND name = ?", tx.memory, policy.SETTING)
    default = tx.value("SELECT value FROM ow_store WHERE name = ?", policy.SETTING)
    caps = (
        cap
        for stored in filter(None, (own, default))
        for rule in _parsed(stored)
        if policy.may_cover(rule, forgotten.action, None, {})
        for cap in rule.caps
        if cap.sum and (cap.across_store or stored == (own or default))
    )
    for cap in caps:
        if _counts(forgotten, now - cap.period):
            last = max(seen.at for seen in forgotten.history if seen.kind is Kind.CLAIMED)
            where = "every memory under the store's policy" if cap.across_store else "this memory"
            yield Note(
                "cap-uncountable",
                f"the amount of operation {forgotten.key} counted toward {cap}, so until "
                f"{iso(from_micros(last + cap.period))} what that cap covers needs approval in {where}",
            )


def _counts(record: Record, since: int) -> bool:
    """Whether it has had, or may have had, its effect through an attempt that was made after `since`."""
    phase = record.standing.phase
    return (phase is Phase.COMPLETED or phase in DOUBTED) and any(
        seen.kind is Kind.CLAIMED and seen.at > since for seen in record.history
    )


def _counted(tx: Transaction, rule: Rule, cap: Cap, since: int) -> Iterator[Record]:
    # A completion follows its claim, though perhaps by another machine's clock.
    for record in table.unknown_or_completed(tx, since - CLOCK_SKEW_MICROS, everywhere=cap.across_store):
        if _counts(record, since) and policy.may_cover(rule, record.action, record.by, record.payload):
            yield record
