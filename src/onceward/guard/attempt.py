"""One attempt at a tool call: the exchange with the server, and what its end is evidence of."""

import asyncio
from typing import Any

from mcp_types import (
    HEADER_MISMATCH,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)

from onceward.actions import reports
from onceward.actions.engine import Report
from onceward.actions.machine import Kind
from onceward.actions.record import Record
from onceward.guard import jsonrpc
from onceward.guard.decision import TOOL_ERROR
from onceward.guard.exchange import Exchange
from onceward.guard.jsonrpc import error_in, part
from onceward.guard.policy import GuardedTool
from onceward.guard.session import Session
from onceward.guard.transports import Lost
from onceward.guard.upstream import Reply

# MCP gives these errors for a request that is turned away before its tool runs.
_REJECTIONS = (
    HEADER_MISMATCH,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)
_OF_ONE_ROUND = ("inputResponses", "requestState")


class Attempt:
    def __init__(self, session: Session, exchange: Exchange, tool: GuardedTool, record: Record) -> None:
        self._session = session
        self._exchange = exchange
        self._settings = tool.settings
        # A tool that is listed can end in this error too, by passing on one that it got halfway.
        self._rejections = _REJECTIONS if tool.listing else (*_REJECTIONS, METHOD_NOT_FOUND)
        self._record = record
        self.late: asyncio.Future[Reply] | None = None  # the reply that was given up on, and may yet come

    async def send(self) -> Reply:
        """The server's last word, after any rounds in which it asks the client for input."""
        upstream, exchange = self._session.upstream, self._exchange
        this_round = {name: value for name, value in exchange.first_params.items() if name in _OF_ONE_ROUND}
        has_arrived = False
        while not exchange.cancelled.done():
            id, pending = upstream.ids.new(), asyncio.Future[Reply]()
            upstream.request(
                jsonrpc.request(id, "tools/call", self._params() | this_round), pending.set_result
            )
            if not await exchange.wait_for_server(pending, self._session.timeout_seconds(self._settings)):
                if upstream.withdraw(id):
                    return Lost("the server was not ready for it", has_arrived)
                self.late = pending
                if not exchange.cancelled.done():
                    return Lost("no reply came in time", True, cause="timeout")
                upstream.send(jsonrpc.cancellation(id, exchange.cancelled.result()))
                return Lost("the client cancelled it", True, cause="cancelled")
            reply = pending.result()
            if isinstance(reply, Lost):
                return reply._replace(may_have_arrived=reply.may_have_arrived or has_arrived)
            if not _needs_input(reply):
                return reply
            has_arrived = True
            if (answered := await exchange.ask_for_input(reply["result"])) is None:
                break
            given = zip(_OF_ONE_ROUND, (answered, reply["result"]), strict=True)
            this_round = {name: source[name] for name, source in given if name in source}
        return Lost("the client gave it up", has_arrived, cause="cancelled")

    def report_of(self, reply: Reply) -> Report:
        if isinstance(reply, Lost):
            result = "unknown" if reply.may_have_arrived else "not-sent"
            return reports.of_result(result, None, reply.cause, reply.why)
        if (failure := error_in(reply)) is None:
            return reports.of_receipt(Kind.RECEIPT, reply["result"])
        if self._settings.errors_are_refusals or part(reply, "error").get("code") in self._rejections:
            return reports.of_result("refused", None, None, failure)
        return reports.of_result("unknown", None, TOOL_ERROR, failure)

    async def late_report(self) -> Report | None:
        """Waits for the reply that was given up on, for as long as the server lives."""
        reply = await self.late if self.late else None
        if reply is None or isinstance(reply, Lost) or _needs_input(reply):
            return None
        # A server may answer a cancellation with an error, however far the tool had got.
        if error_in(reply) and self._exchange.cancelled.done():
            return None
        return self.report_of(reply)

    def _params(self) -> dict[str, Any]:
        """The client's own parameters, but for a rewording: what was recorded, and approved, is sent."""
        given, recorded = self._exchange.request["params"], self._record.arguments
        params = {name: value for name, value in given.items() if name not in _OF_ONE_ROUND}
        if key_argument := self._settings.key_argument:
            params["arguments"] = {**recorded, key_argument: self._record.key}
        elif recorded != part(params, "arguments"):
            params["arguments"] = recorded
        return params


def _needs_input(reply: jsonrpc.Message) -> bool:
    return part(reply, "result").get("resultType") == "input_required"
