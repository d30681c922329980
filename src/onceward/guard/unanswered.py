"""A tool's operations whose outcome the model may not know, and the calls that they hold back.

Their keys are stored with the memory, so that a guard which starts anew knows them, and so that a call reads
only those. Telling the model of one does not show that it has heard: a call made in parallel, or in another
conversation, may have got the notice. So each new call gets it, until the model repeats a call that did.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from onceward.actions import send_rules, table
from onceward.actions.declaration import micros
from onceward.actions.machine import UNSENT, Kind, Phase
from onceward.actions.record import Intent, Record
from onceward.actions.update import OperationUpdate
from onceward.core.times import to_micros
from onceward.core.values import quoted
from onceward.guard.decision import Disposition, GateDecision, is_same_call, only_failed, verdict_on
from onceward.guard.policy import WINDOW
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction

# Clients give up after a minute or so, and not all of them say that they have.
_SLOW_AFTER = micros(timedelta(seconds=30))
_UNTOLD_KEPT = micros(timedelta(days=7))


class Conversation:
    """What one guard has told its model. A piece of news is an operation's key and its phase."""

    def __init__(self) -> None:
        self.told: dict[tuple[str, Phase], set[str]] = {}  # with the identities of the calls that got it
        self.heard: set[tuple[str, Phase]] = set()

    def must_tell(self, record: Record, intent: Intent) -> bool:
        """Whether this call is to get the news in place of being sent. It notes the answer."""
        news = record.key, record.standing.phase
        calls = self.told.setdefault(news, set())
        if intent.identity in calls:
            self.heard.add(news)
        calls.add(intent.identity)
        return news not in self.heard


class Unanswered:
    """One tool's operations whose outcome the model may not know, within a transaction.

    `told_at` has when a model was first told of each, if ever.
    """

    def __init__(self, tx: Transaction, told_at: dict[str, int | None], conversation: Conversation) -> None:
        self.tx = tx
        self._told_at = told_at
        self._conversation = conversation
        self._now = to_micros(tx.now)

    def add(self, key: str) -> None:
        self._told_at[key] = None
        self._conversation.told.pop((key, Phase.COMPLETED), None)
        self._conversation.heard.discard((key, Phase.COMPLETED))

    def answer(self, key: str) -> None:
        """The call's own request gets the outcome."""
        if (key, Phase.SENDING) in self._conversation.told:
            self._told_at[key] = self._now  # it was slow, and the client may no longer listen
        else:
            self._told_at.pop(key, None)

    def holding(self, intent: Intent, alive: Collection[str]) -> GateDecision | None:
        """The ruling for a call that may be a rewording of one of them. `alive` are those being sent."""
        for record in sorted(self._open(), key=lambda each: each.identity != intent.identity):
            phase, has_identity = record.standing.phase, record.identity == intent.identity
            if has_identity and phase in (Phase.SENDING, Phase.IN_DOUBT, *UNSENT):
                # An attempt under the same key is safe, and a person who approves sees the call.
                if phase not in UNSENT and is_same_call(record, intent):
                    return None
            elif (has_identity or not intent.declaration.identity) and (
                ruling := self._ruling(record, intent, alive)
            ):
                return ruling
        return None

    def _ruling(self, record: Record, intent: Intent, alive: Collection[str]) -> GateDecision | None:
        match record.standing.phase:
            case Phase.COMPLETED:
                return self._on_completed(record, intent)
            case Phase.CLOSED if is_same_call(record, intent):
                del self._told_at[record.key]
                return GateDecision(Disposition.STOPPED, record)
            case Phase.SENDING if record.key in alive:
                is_slow = self._now - (record.standing.first_claimed_at or self._now) > _SLOW_AFTER
                if is_slow and self._conversation.must_tell(record, intent):
                    return GateDecision(Disposition.SLOW, record, is_same=False)
            case Phase.SENDING | Phase.IN_DOUBT:
                return GateDecision(verdict_on(record), record, is_same=False)
        return None

    def _on_completed(self, record: Record, intent: Intent) -> GateDecision | None:
        told_at = self._told_at[record.key] = self._told_at[record.key] or self._now
        if not is_same_call(record, intent):
            must_tell = self._conversation.must_tell(record, intent)
            return GateDecision(Disposition.UNHEARD, record, is_same=False) if must_tell else None
        if (news := (record.key, Phase.COMPLETED)) not in self._conversation.heard:
            self._conversation.heard.add(news)
            return GateDecision(Disposition.UNHEARD, record)
        return (
            GateDecision(Disposition.REPEAT, record)
            if self._now - told_at < intent.declaration.answers_for
            else None
        )

    def _open(self) -> list[Record]:
        """Returns the operations that still matter, as they now stand, and drops the others."""
        records = []
        for key in list(self._told_at):
            if record := table.find(self.tx, key):
                change = OperationUpdate(self.tx, record)
                change.save()
                record = change.record
            if record and self._still_matters(record):
                records.append(record)
            else:
                del self._told_at[key]
        return records

    def _still_matters(self, record: Record) -> bool:
        phase, told_at = record.standing.phase, self._told_at[record.key]
        if record.standing.superseded or record.has(Kind.REPEAT_ALLOWED):
            return False
        if done := record.confirmation:
            return self._now < (told_at + micros(WINDOW) if told_at else done.at + _UNTOLD_KEPT)
        if phase is Phase.CLOSED and record.has(Kind.DENIED):
            return self._now < record.history[-1].at + micros(WINDOW)
        return not only_failed(record) if phase is Phase.IN_DOUBT else phase not in send_rules.WITHOUT_EFFECT


@contextmanager
def unanswered(ledger: Ledger, by: str | None, tool: str, conversation: Conversation) -> Iterator[Unanswered]:
    name = f"guard-unanswered {quoted(by)} {tool}"
    with ledger.write() as tx:
        stored = tx.setting(name) or {}
        told_at = dict(stored)
        yield Unanswered(tx, told_at, conversation)
        if told_at != stored:
            tx.set_setting(name, told_at or None)
