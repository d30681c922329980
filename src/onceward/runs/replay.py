"""A model that serves what a trace recorded, failures too, and nothing else."""

from collections import defaultdict, deque
from collections.abc import Iterable

from onceward.models.caller import Call, request_key
from onceward.models.chat import ChatRequest, ModelError, Reply, TextSink
from onceward.models.json_replies import PARSING_CAUSES


class ReplayModel:
    """The n-th time that it is sent a request, it gives the n-th reply that was recorded for that request."""

    def __init__(self, calls: Iterable[Call], *, name: str, context_tokens: int) -> None:
        self.name = name
        self.context_tokens = context_tokens
        self._waiting: defaultdict[str, deque[Call]] = defaultdict(deque)
        self._adjusted: str | None = None
        for call in calls:
            if call.cause != "over-budget":  # it was never sent
                self._waiting[call.request].append(call)

    @property
    def unused(self) -> int:
        return sum(map(len, self._waiting.values()))

    def complete(self, request: ChatRequest, on_text: TextSink | None = None) -> Reply:
        waiting = self._waiting.get(request_key(request))
        self._adjusted = waiting[0].adjusted if waiting else None
        if not waiting:
            how = "was not recorded" if waiting is None else "was recorded fewer times than it is now made"
            advice = "`onceward compare` shows how its inputs differ from the recorded ones"
            raise ModelError("replay-mismatch", f"this request {how}; {advice}")
        call = waiting.popleft()
        reply = Reply(call.text, call.tool_calls, call.usage, call.cost_usd, call.opaque, call.unsent)
        if call.cause and call.cause not in PARSING_CAUSES:
            raise ModelError(call.cause, call.error or "", partial=reply)
        if on_text and reply.text:
            on_text(reply.text)
        return reply

    def adjust(self, request: ChatRequest, error: ModelError) -> str | None:
        """Has a failure tried again where the recorded one was."""
        adjusted, self._adjusted = self._adjusted, None
        return adjusted
