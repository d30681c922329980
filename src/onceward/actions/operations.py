"""A memory's ledger of operations."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from onceward.actions import intents, observations, policy, queries, reports, send_rules, table
from onceward.actions.decisions import PersonsDecision
from onceward.actions.declaration import Declaration
from onceward.actions.definition import Action
from onceward.actions.driver import Driver, Steps, verified
from onceward.actions.engine import Engine, Report
from onceward.actions.executor import call, run
from onceward.actions.machine import DOUBTED, UNRESOLVED, Kind, Phase
from onceward.actions.observations import Observed
from onceward.actions.record import NO_DECISION, Decision, Intent, Record
from onceward.actions.results import Claim, Operation, Operations, Outcome, operation_of, outcome_of
from onceward.actions.update import OperationState, OperationUpdate
from onceward.core.errors import InvalidInput, StorageError
from onceward.core.events import Event
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import check_name, check_whole, quoted
from onceward.ledger import records
from onceward.ledger.ledger import Ledger
from onceward.views.state import State

_NOT_DUE = Note("not-due", "another worker has taken it up")
_HELD = Note("held", "it is left to its caller, or to `reconcile` in its own memory")
_NEEDS_A_PERSON = Note("needs-a-person", "it can be neither looked up nor sent again")
_OTHER_IDENTITY = Note(
    "other-identity", "its arguments or its identity are not this action's, so it is left to its caller"
)


class Request:
    """One thing that a person asked for. `Memory.request` makes it.

    Within a request, calls with the same action and identity are the same operation.
    """

    def __init__(self, actions: "Actions", id: str) -> None:
        self.id = check_name(id, "a request's id")
        self._actions = actions
        self._engine = actions._engine

    def act(
        self,
        action: Action,
        arguments: Mapping[str, Any] | None = None,
        *,
        requires: Iterable[Any] = (),
        by: str = intents.AGENT,
        sources: Iterable[Event | str] = (),
        compensates: str | None = None,
        attempts: int | None = None,
    ) -> Outcome:
        """Records an operation, then sends it if that is allowed and safe. It is always safe to repeat.

        Args:
            action: Made by `onceward.action`.
            arguments: JSON values by name. They are compared as JSON, so 7 and "7" are two identities.
            requires: The facts that it rests on. Once one has another version, it is never sent again.
            by: Who acts, for the policy.
            sources: Events, or their ids, whose forgetting must reach it.
            compensates: The key of a completed operation that this one undoes. That is done only once.
            attempts: Overrides the action's.

        Raises:
            InvalidInput: The arguments do not fit the action.
            Conflict: It joins an operation that has other arguments, or rests on a forgotten event.

        Examples:
            >>> shipped = memory.state.get("order-1", "status")
            >>> memory.request("m-1").act(refund, {"order": "o-1", "cents": 4200}, requires=[shipped]).status
            'completed'
        """
        options = {"requires": requires, "by": by, "sources": sources, "compensates": compensates}
        op_state = run(self._acting(action, arguments, attempts, **options), self._engine)
        return outcome_of(op_state.record, op_state.current, op_state.notes)

    def _acting(
        self, action: Action, arguments: Mapping[str, Any] | None, attempts: int | None = None, **options: Any
    ) -> Steps[OperationState]:
        self._actions._learn(action)
        self._engine.check_durable()
        complete = action.complete(intents.frozen(arguments))
        intent = intents.make(self._engine.state, self.id, action.declaration, complete, **options)
        attempts = action.attempts if attempts is None else check_whole(attempts, "attempts", 1)
        return Driver(self._engine, action, attempts).act(intent)

    def prepare(
        self,
        action: Declaration | Mapping[str, Any],
        arguments: Mapping[str, Any] | None = None,
        *,
        requires: Iterable[Any] = (),
        by: str = intents.AGENT,
        sources: Iterable[Event | str] = (),
        compensates: str | None = None,
        if_match: str | None = None,
    ) -> Operation:
        """Records an operation that the caller will send. Then `claim` it, send, and `report`.

        `arguments`, `requires`, `by`, `sources`, `compensates` and the errors are as for `act`.

        Args:
            action: The options of `onceward.action` as a mapping, with periods in seconds.
            if_match: The revision of the outside state that it was decided on.

        Examples:
            >>> op = memory.request("m-1").prepare({"name": "refund"}, {"cents": 100})
            >>> claim = memory.actions.claim(op.key)
            >>> memory.actions.report(op.key, claim.attempt, "completed").status
            'completed'
        """
        if isinstance(action, Action):
            raise InvalidInput("prepare takes a declaration; run an Action with act")
        declaration = action if isinstance(action, Declaration) else Declaration.parse(action)
        intent = intents.make(
            self._engine.state,
            self.id,
            declaration,
            intents.frozen(arguments),
            requires=requires,
            by=by,
            sources=sources,
            compensates=compensates,
        )
        decision = NO_DECISION if if_match is None else Decision({}, check_name(if_match, "if_match"))
        op_state = self._engine.admit(intent, decision, approval=False, claim=False)
        assert op_state is not None
        return operation_of(op_state.record, op_state.current, op_state.notes)

    def __repr__(self) -> str:
        return f"<Request {self.id!r}>"


class Actions:
    """`memory.actions`: a memory's operations, and the decisions that a person makes on them.

    `key` is an operation's, and one that is unknown raises `NotFound`. A decision takes `by`, the person, and
    a `reason`. It raises `Conflict` if it does not apply to the operation as it stands, or if it is given the
    `revision` that the person saw and the operation has changed since.
    """

    def __init__(self, ledger: Ledger, state: State) -> None:
        self._ledger = ledger
        self._engine = Engine(ledger, state)
        self._known: dict[str, Action] = {}

    def request(self, id: str) -> Request:
        """Returns the request with this `id`, as `Memory.request` does.

        Examples:
            >>> memory.actions.request("m-1").id
            'm-1'
        """
        return Request(self, id)

    def get(self, key: str) -> Operation:
        """Returns an operation as it stands now, with its whole history.

        Examples:
            >>> key = memory.request("m-1").act(page).key
            >>> memory.actions.get(key).cause
            'timeout'
        """
        with self._ledger.read() as tx:
            return queries.seen_now(tx, table.get(tx, key))

    def list(
        self,
        *,
        status: str | None = None,
        action: str | None = None,
        request: str | None = None,
        limit: int | None = None,
        cursor: int | str | None = None,
    ) -> Operations:
        """Lists operations, newest first.

        Args:
            status: Only this status. "unresolved" means unknown, awaiting approval, or still to be sent.
            action: Only those of this action.
            request: Only those of this request.
            limit: The most to return.
            cursor: The `cursor` of the page before.

        Examples:
            >>> _ = memory.request("m-1").act(page)
            >>> [op.action for op in memory.actions.list(status="unresolved")]
            ['page']
        """
        return queries.page(
            self._ledger, status=status, action=action, request=request, limit=limit, cursor=cursor
        )

    def in_view(self, now: datetime | None = None) -> Operations:
        """What an agent must not lose sight of: what is unresolved, then the last day's completions.

        It holds the newest 50 and 10 of those. `total` and the notes count the rest.
        """
        return queries.in_view(self._ledger, now)

    @property
    def policy(self) -> Sequence[Mapping[str, Any]] | None:
        """The memory's own rules, or None if the store's apply."""
        with self._ledger.read() as tx:
            rules: Sequence[Mapping[str, Any]] | None = tx.setting(policy.SETTING)
        return rules

    def set_policy(self, rules: Sequence[Mapping[str, Any]] | None) -> None:
        """Sets who may run which action. The first rule that matches decides, and none denies.

        Args:
            rules: Mappings with `then`, which is "allow", "approve" or "deny", and any of `action`, `by`,
                `arguments` and `cap`. None removes the policy, so that the store's applies.

        Raises:
            InvalidInput: A rule is malformed.

        Examples:
            >>> small = {"action": "refund", "arguments": {"cents": {"lte": 500}}, "then": "allow"}
            >>> memory.actions.set_policy([small])
            >>> memory.request("m-1").act(refund, {"order": "o-1", "cents": 4200}).cause
            'denied'
        """
        if rules is not None:
            policy.parse_rules(rules)
        with self._ledger.write() as tx:
            tx.set_setting(policy.SETTING, rules)

    def approve(
        self,
        key: str,
        *,
        by: str,
        reason: str = "",
        revision: int | None = None,
        valid_for: timedelta = timedelta(hours=1),
    ) -> Operation:
        """Allows this payload, on this basis, for `valid_for`. A worker or the next call sends it.

        Examples:
            >>> key = memory.request("m-1").act(close_account).key
            >>> _ = memory.actions.approve(key, by="dana")
            >>> memory.request("m-1").act(close_account).status
            'completed'
        """
        return _after(PersonsDecision(self._engine, key, by, reason, revision).approve(valid_for))

    def deny(self, key: str, *, by: str, reason: str = "", revision: int | None = None) -> Operation:
        """Ends further attempts. One that was made already is not cancelled.

        Examples:
            >>> key = memory.request("m-1").act(close_account).key
            >>> memory.actions.deny(key, by="dana").status
            'not-sent'
        """
        return _after(PersonsDecision(self._engine, key, by, reason, revision).deny())

    def resolve(
        self,
        key: str,
        status: str,
        *,
        by: str,
        reason: str = "",
        receipt: Any = None,
        revision: int | None = None,
    ) -> Operation:
        """Records what a person found out about an unknown operation. A later receipt still wins.

        While the store's sends are held, an unsent operation can be resolved as completed too.

        Args:
            status: "completed", "refused" or "not-sent".
            receipt: The service's record, if it completed.

        Examples:
            >>> key = memory.request("m-1").act(page).key
            >>> memory.actions.resolve(key, "completed", by="dana").status
            'completed'
        """
        return _after(PersonsDecision(self._engine, key, by, reason, revision).resolve(status, receipt))

    def supersede(self, key: str, *, by: str, reason: str = "", revision: int | None = None) -> Operation:
        """Lets a new request act on this identity, although this operation may have happened.

        Examples:
            >>> key = memory.request("m-1").act(page).key
            >>> memory.actions.supersede(key, by="dana").superseded
            True
        """
        return _after(PersonsDecision(self._engine, key, by, reason, revision).supersede())

    def allow_repeat(self, key: str, *, by: str, reason: str = "", revision: int | None = None) -> Operation:
        """Lets one new request do again what has completed, although `once_per` forbids it.

        Examples:
            >>> first = memory.request("m-1").act(refund, {"order": "o-1", "cents": 100})
            >>> _ = memory.actions.allow_repeat(first.key, by="dana")
            >>> memory.request("m-2").act(refund, {"order": "o-1", "cents": 100}).key == first.key
            False
        """
        return _after(PersonsDecision(self._engine, key, by, reason, revision).allow_repeat())

    def reconcile(
        self, actions: Action | Iterable[Action] = (), *, keys: Sequence[str] | None = None
    ) -> Operations:
        """Looks up unresolved operations, sends those that may be sent, and returns them.

        From the sixth attempt on, an operation rests for 1, 3, 9, 27, 81 and then 243 minutes between
        attempts, or for a quarter of its resend window if that is shorter, so that an outage does not use up
        `max_attempts`. It also waits out the `retry_after` of a `NotSent` or an `Undecided`, for up to an
        hour. It is looked up on every pass.

        Args:
            actions: The actions to use, beside any that were run through this same `Memory` object.
            keys: Only these operations.

        Examples:
            >>> _ = memory.actions.approve(memory.request("m-1").act(close_account).key, by="dana")
            >>> [op.status for op in memory.actions.reconcile([close_account])]
            ['completed']
        """
        self._known |= by_name(actions)
        self._engine.check_durable()
        if isinstance(keys, str):
            raise InvalidInput("keys must be a list of keys")
        with self._ledger.read() as tx:
            waiting = table.unresolved(tx) if keys is None else [table.get(tx, key) for key in keys]
        results = tuple(_at(run(self._reconciling(each.key), self._engine)) for each in waiting)
        return reconciled(results, self._known)

    def _reconciling(
        self, key: str, *, store_wide: bool = False, if_due: bool = False
    ) -> Steps[OperationState]:
        """Yields the steps that reconcile one operation.

        With `store_wide`, nobody chose this operation, so it is not sent if held or not the action's.

        `if_due` implies it. The first worker to come then puts the operation off, and the others pass it by.
        """
        engine = self._engine.backing_off() if if_due else self._engine
        store_wide |= if_due
        with engine.changing(key) as change:
            tx, record = change.tx, change.record
            if store_wide and table.is_held(tx, record):
                return change.op_state(notes=(_HELD,))
            if if_due and not change.unsaved and not table.is_due(tx, record):
                return change.op_state(notes=(_NOT_DUE,))
            if if_due:
                change.reschedule()
            action = self._known.get(record.action)
            if action is None or change.phase not in UNRESOLVED:
                return change.op_state()
            intent = intents.behind(record, action.declaration, records.sources_of(tx, table.FAMILY, key))
            obstacle = _obstacle(action, record, intent) if store_wide else None
            if obstacle and not (action.lookup and change.phase in DOUBTED):
                change.save()
                table.unschedule(tx, record)
                return change.op_state(notes=(obstacle,))
        driver = Driver(engine, action, 1 if if_due else action.attempts, unattended=True)
        try:
            if obstacle:
                return (yield from driver.look_up(change.op_state()))
            return (yield from driver.reconcile(change.op_state(), intent))
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001 - one that cannot be decided must not hold up the rest
            with engine.changing(key) as change:
                return change.op_state(notes=(Note("not-reconciled", reports.describe(error)),))

    def look_up(self, key: str, action: Action | None = None) -> Operation:
        """Asks the service about an operation once, and records the answer. It sends nothing.

        Args:
            action: The operation's action, unless it was run through this same `Memory` object.

        Raises:
            InvalidInput: The action is not known, or has no lookup.

        Examples:
            >>> key = memory.request("m-1").act(page).key
            >>> with_lookup = onceward.action(name="page", lookup=lambda op: {"id": 7})(lambda op: None)
            >>> memory.actions.look_up(key, with_lookup).status
            'completed'
        """
        return _at(run(self._looking_up(key, action), self._engine))

    def _looking_up(self, key: str, action: Action | None) -> Steps[OperationState]:
        with self._ledger.read() as tx:
            op_state = OperationUpdate(tx, table.get(tx, key)).op_state()
        action = self._action_of(op_state.record.action, action)
        if action is None or action.lookup is None:
            raise InvalidInput(
                f"looking up {key} needs the action {quoted(op_state.record.action)}, with a lookup"
            )
        return Driver(self._engine, action, 1).look_up(op_state)

    def deliver(
        self,
        key: str,
        receipt: Any,
        *,
        arguments: Mapping[str, Any] | None = None,
        action: Action | None = None,
    ) -> Operation:
        """Takes a receipt that came late or by another way, such as a webhook, in any process.

        Args:
            receipt: The service's record. One that does not fit is rejected, with a note.
            arguments: The payload that the receipt says it is for.
            action: The action whose `verify` should judge it.

        Examples:
            >>> key = memory.request("m-1").act(page).key
            >>> memory.actions.deliver(key, {"id": 7}).status
            'completed'
        """
        op = self.get(key)
        action = self._action_of(op.action, action)
        report = (
            verified(action, op, Kind.RECEIPT, receipt)
            if action
            else reports.of_receipt(Kind.RECEIPT, receipt)
        )
        return _at(self._engine.report(key, None, _for_payload(report, arguments)))

    def observe(self, action: Action, arguments: Mapping[str, Any] | None = None) -> Observed:
        """Reads the outside state of an `action` for these `arguments`, and keeps the reading.

        Under the policy "cached", later calls decide on it.

        Raises:
            InvalidInput: The action declares nothing to observe.

        Examples:
            >>> from onceward.actions import Observe
            >>> stock = Observe(lambda _: ([0, 2], 1), lambda *_: {}, policy="cached")
            >>> memory.actions.observe(onceward.action(name="take", observe=stock)(lambda op: None)).state
            [0, 2]
        """
        self._learn(action)
        if action.observe is None:
            raise InvalidInput(f"the action {action.name!r} declares nothing to observe")
        given = action.complete(intents.frozen(arguments))
        identity = intents.identity_of(action.declaration, given)
        return observations.keep(
            self._ledger, action.observe, identity, call(partial(action.observe.read, given)), ()
        )

    def claim(self, key: str, *, by: str | None = None) -> Claim:
        """Asks for the right to send once. The policy must allow both `by` and whoever prepared it.

        Examples:
            >>> key = memory.request("m-1").prepare({"name": "refund"}).key
            >>> memory.actions.claim(key).granted, memory.actions.claim(key).granted
            (True, False)
        """
        return _as_claim(self._engine.claim(key, by=by))

    def renew(self, key: str, attempt: int) -> Claim:
        """Extends the lease of a claimed `attempt` whose send is still running.

        Examples:
            >>> key = memory.request("m-1").prepare({"name": "refund"}).key
            >>> memory.actions.renew(key, memory.actions.claim(key).attempt).granted
            True
        """
        return _as_claim(self._engine.renew(key, check_whole(attempt, "attempt", 1)))

    def report(
        self,
        key: str,
        attempt: int,
        result: str,
        *,
        receipt: Any = None,
        arguments: Mapping[str, Any] | None = None,
        cause: str | None = None,
        detail: str | None = None,
        again: bool = False,
    ) -> Operation:
        """Records what came of a claimed attempt.

        Args:
            attempt: The claim's.
            result: "completed", "refused", "key-refused", "not-sent" or "unknown".
            receipt: The service's record, if it completed.
            arguments: The payload that the receipt says it is for.
            cause: A short label of your own for a failure.
            detail: The failure in words.
            again: Keep an operation that was not sent open for another claim.

        Examples:
            >>> key = memory.request("m-1").prepare({"name": "refund"}).key
            >>> claim = memory.actions.claim(key)
            >>> memory.actions.report(key, claim.attempt, "refused", cause="no-funds").cause
            'no-funds'
        """
        report = _for_payload(reports.of_result(result, receipt, cause, detail), arguments)
        return _at(self._engine.report(key, check_whole(attempt, "attempt", 1), report, again=again))

    def report_lookup(
        self, key: str, record: Any, *, arguments: Mapping[str, Any] | None = None
    ) -> Operation:
        """Records the answer to a lookup that the caller made.

        Args:
            record: The service's record, or None if it has none.
            arguments: The payload that the record says it is for.

        Examples:
            >>> key = memory.request("m-1").act(page).key
            >>> memory.actions.report_lookup(key, None).status
            'unknown'
        """
        report = reports.of_absence(record) or reports.of_receipt(Kind.FOUND, record)
        return _at(self._engine.report(key, None, _for_payload(report, arguments)))

    def _learn(self, action: Action) -> None:
        self._known |= by_name([action])

    def _action_of(self, name: str, given: Action | None) -> Action | None:
        if given is not None:
            self._learn(given)
            if given.name != name:
                raise InvalidInput(f"the operation is of the action {quoted(name)}, not {quoted(given.name)}")
        return given or self._known.get(name)


def by_name(actions: Action | Iterable[Action]) -> dict[str, Action]:
    listed = [actions] if isinstance(actions, Action) else list(actions)
    for action in listed:
        if not isinstance(action, Action):
            raise InvalidInput(f"{action!r} is not an action; declare it with @onceward.action(...)")
    return {action.name: action for action in listed}


def _obstacle(action: Action, record: Record, intent: Intent | None) -> Note | None:
    """Why a worker will never send this operation with this action, if it will not."""
    if record.standing.phase not in (Phase.READY, Phase.IN_DOUBT):
        return None
    if not intent or not send_rules.open_to_sending(
        record, send_rules.stricter(record.terms, action.declaration.terms)
    ):
        return _NEEDS_A_PERSON
    return None if intents.is_call_of(action, record, intent) else _OTHER_IDENTITY


def reconcile_one(actions: Actions, known: Iterable[Action], key: str, *, if_due: bool) -> Operation:
    """One step of a worker, or of a pass over the store; not public."""
    actions._known |= by_name(known)
    actions._engine.check_durable()
    return _at(run(actions._reconciling(key, store_wide=True, if_due=if_due), actions._engine))


def reconciled(results: tuple[Operation, ...], known: Iterable[str]) -> Operations:
    missing = sorted({op.action for op in results if op.unresolved}.difference(known))
    notes = (
        Note("unknown-action", f"the action {quoted(name)} was not given, so it was not looked up or sent")
        for name in missing
    )
    return Operations(results, len(results), None, tuple(notes))


def engine_of(actions: Actions) -> Engine:
    """Returns the engine, for Onceward's own upper layers. It is not public."""
    return actions._engine


def _for_payload(report: Report, arguments: Mapping[str, Any] | None) -> Report:
    return report if arguments is None else report._replace(payload=intents.frozen(arguments))


def _at(op_state: OperationState) -> Operation:
    return operation_of(op_state.record, op_state.current, op_state.notes)


def _after(change: OperationUpdate) -> Operation:
    return operation_of(change.record, change.current)


def _as_claim(op_state: OperationState) -> Claim:
    operation, standing = _at(op_state), op_state.record.standing
    if op_state.granted:
        return Claim(True, standing.attempts, from_micros(standing.leased_until), operation)
    return Claim(False, None, None, operation, operation.notes)
