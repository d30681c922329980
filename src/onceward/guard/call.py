"""One tool call, from the gate's ruling to the reply."""

import asyncio
import logging
import time

from onceward.actions import reports, send_rules
from onceward.actions.engine import Report
from onceward.actions.machine import Kind, Phase, Status
from onceward.actions.record import Record
from onceward.core.errors import Conflict, Error, InvalidInput
from onceward.guard import jsonrpc, notices, results
from onceward.guard.attempt import Attempt
from onceward.guard.decision import Disposition, GateDecision, only_failed
from onceward.guard.exchange import Exchange
from onceward.guard.gate import Choice
from onceward.guard.jsonrpc import Message, error_in, part
from onceward.guard.policy import GuardedTool
from onceward.guard.session import Session
from onceward.guard.transports import Lost

_log = logging.getLogger("onceward")
_POLL_SECONDS = 0.05
_LOOKUP_SECONDS = 30
_STATUS: dict[Disposition, Status] = {
    Disposition.AWAITING: "awaiting-approval",
    Disposition.STOPPED: "not-sent",
}


class GuardedCall:
    def __init__(self, session: Session, exchange: Exchange, tool: GuardedTool) -> None:
        self._session = session
        self._gate = session.gate
        self._exchange = exchange
        self._tool = tool
        self._arguments = part(exchange.first_params, "arguments")
        self._notices = session.options.notices
        self._lost: Record | None = None  # its own operation, once an attempt may have arrived unanswered
        # The keys of the operations that it has looked up, has asked about, and knows another guard to send.
        self._looked_up: set[str] = set()
        self._asked: set[str] = set()
        self._alive: set[str] = set()
        self._was_declined = False  # a person chose not to have it sent again

    async def run(self) -> None:
        try:
            self._session.options.policy.check_names(self._tool, self._session.upstream.tools)
            while not self._exchange.cancelled.done():
                ruling = self._gate.admit(
                    self._session.upstream.name, self._tool, self._arguments, self._alive
                )
                if ruling.verdict is Disposition.SEND:
                    if await self._send(ruling.record):
                        return
                elif not await self._try_to_settle(ruling):
                    self._explain(ruling)
                    return
        except Error as error:
            _log.warning("a call of %r could not be recorded: %s", self._tool.name, error)
            if self._lost:
                self._tell_unknown(self._lost)
            else:
                self._tell(self._notices.not_sent(str(error)), None, "not-sent")

    async def _send(self, record: Record) -> bool:
        """Makes the attempt that has been claimed. False if the call is to go to the gate again."""
        attempt = Attempt(self._session, self._exchange, self._tool, record)
        self._exchange.operation, number = record.key, record.standing.attempts
        try:
            reply = await attempt.send()
        finally:
            self._gate.release(record)
        if not isinstance(reply, Lost):
            self._pass_on(reply, record, attempt.report_of(reply))
            return True
        is_first_loss = self._lost is None
        if reply.may_have_arrived:
            self._lost = record
        after = self._gate.report(record, number, attempt.report_of(reply), told=False)
        if is_first_loss and self._lost and not attempt.late and _may_resend(after):
            return False
        if after.standing.phase in send_rules.WITHOUT_EFFECT:
            self._tell(self._notices.not_sent(reply.why), after, "not-sent")
        elif self._exchange.is_open and await self._look_up(after):
            self._explain(self._gate.collect(after))
        else:
            self._tell_unknown(after)
        if late := await attempt.late_report():
            self._gate.report(record, number, late, told=False)
        return True

    def _pass_on(self, reply: Message, record: Record, report: Report) -> None:
        """Records the server's reply, and gives it to the client."""
        try:
            after = self._gate.report(record, record.standing.attempts, report, told=self._exchange.is_open)
        except Error as error:
            _log.warning("the result of operation %s was not recorded: %s", record.key, error)
            self._exchange.reply(results.with_text(reply, self._notices.not_stored(str(error))))
            return
        if after.standing.phase is Phase.IN_DOUBT and not only_failed(after):
            # An error in reply to a resend says nothing of the attempt before it.
            reply = results.with_text(reply, self._notices.unknown(after, may_resend=False))
        self._exchange.reply(reply, about=after)

    async def _try_to_settle(self, ruling: GateDecision) -> bool:
        """Waits, looks up or asks a person. True if the gate may now rule otherwise."""
        if ruling.verdict is Disposition.RUNNING:
            return await self._wait_for(ruling)
        if ruling.verdict is Disposition.IN_DOUBT and await self._look_up(ruling.record):
            return True
        choices = notices.choices(ruling)
        if not choices or ruling.record.key in self._asked:
            return False
        self._asked.add(ruling.record.key)
        decision = (await self._exchange.elicit(notices.question(ruling, self._arguments))).get("decision")
        if decision not in choices:
            return False
        self._was_declined = decision == Choice.KEEP
        try:
            self._gate.decide(ruling, Choice(decision), self._session.options.person)
        except Conflict as conflict:
            _log.warning("the answer was not recorded: %s", conflict)
        return True

    async def _wait_for(self, ruling: GateDecision) -> bool:
        """Waits until an operation is no longer being sent, or its guard is seen to be alive."""
        seen, ends = ruling.record, time.monotonic() + self._session.timeout_seconds(self._tool.settings)
        if ruling.is_same:
            self._session.exchanges.abandon(seen.key)
        while time.monotonic() < ends and not self._exchange.cancelled.done():
            await asyncio.sleep(_POLL_SECONDS)
            now = self._gate.current(seen.key)
            if now is None or now.standing.phase is not Phase.SENDING:
                return True
            if now.standing.leased_until > seen.standing.leased_until and seen.key not in self._alive:
                self._alive.add(seen.key)
                return True
        return False

    async def _look_up(self, record: Record) -> bool:
        """Whether the policy's lookup finds that the operation has had its effect."""
        lookup = self._tool.settings.lookup
        if lookup is None or record.key in self._looked_up:
            return False
        self._looked_up.add(record.key)
        try:
            params = jsonrpc.like(self._exchange.request, lookup.params_for(record))
            async with asyncio.timeout(_LOOKUP_SECONDS):
                reply = await self._session.upstream.ask("tools/call", params)
            if failure := reply.why if isinstance(reply, Lost) else error_in(reply):
                report = reports.of_failed_lookup(failure)
            elif (found := lookup.finding(part(reply, "result"), record)) is not None:
                report = reports.of_receipt(Kind.FOUND, found)
            else:
                report = Report(Kind.ABSENT)
        except (InvalidInput, TimeoutError) as error:
            report = reports.of_failed_lookup(reports.describe(error))
        return self._gate.report(record, None, report, told=False).standing.phase is Phase.COMPLETED

    def _explain(self, ruling: GateDecision) -> None:
        """Replies to a call that the server has not answered."""
        record = ruling.record
        if ruling.verdict in (Disposition.REPEAT, Disposition.UNHEARD):
            self._tell_done(ruling)
        elif self._lost:
            self._tell_unknown(record)
        else:
            self._tell(self._notices.on(ruling), record, _STATUS.get(ruling.verdict, "unknown"))

    def _tell_done(self, ruling: GateDecision) -> None:
        record, request = ruling.record, self._exchange.request
        if not self._exchange.is_open:
            self._gate.mark_unanswered(record)
            return
        recorded = results.recorded(request, record) if ruling.is_same else None
        if self._lost:
            text = self._notices.confirmed(record, has_result=bool(recorded))
        else:
            text = self._notices.done(ruling, has_result=bool(recorded), was_declined=self._was_declined)
        if recorded:
            reply = results.with_text(recorded, text)
        else:
            # A client rejects a success that lacks the structured content which the tool has promised.
            is_error = not ruling.is_same or "outputSchema" in self._tool.listing
            reply = results.notice(request, text, record, "completed", is_error=is_error)
        self._exchange.reply(reply, about=record)

    def _tell_unknown(self, record: Record) -> None:
        self._tell(self._notices.unknown(record, may_resend=_may_resend(record)), record, "unknown")

    def _tell(self, text: str, record: Record | None, status: Status) -> None:
        self._exchange.reply(results.notice(self._exchange.request, text, record, status))


def _may_resend(record: Record) -> bool:
    return record.standing.phase is Phase.IN_DOUBT and send_rules.open_to_sending(record, record.terms)
