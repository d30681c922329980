"""A refund action whose sends follow a script."""

from datetime import timedelta

import onceward

KEYED = onceward.Keyed(timedelta(hours=24))
ORDER = {"order": "A-7", "cents": 4200}
REPLY_LOST = object()


class Billing:
    """Each send takes the script's next step: an exception, `REPLY_LOST`, or a function of the operation."""

    def __init__(self, *script, lookup=False, **options):
        self.script = list(script)
        self.sent = []
        self.saved = {}
        options = {"contract": KEYED, "attempts": 1, "backoff": timedelta(0), **options}
        self.refund = onceward.action(
            name="refund",
            identity=("order",),
            ignore=("memo",),
            lookup=(lambda op: self.saved.get(op.key)) if lookup is True else lookup or None,
            **options,
        )(self.send)

    @property
    def keys(self):
        return [key for key, _ in self.sent]

    def send(self, op, order, cents, memo=""):
        self.sent.append((op.key, {"order": order, "cents": cents, "memo": memo}))
        step = self.script.pop(0) if self.script else None
        if isinstance(step, BaseException):
            raise step
        if callable(step):
            return step(op)
        self.saved.setdefault(op.key, {"refund": len(self.saved) + 1})
        if step is REPLY_LOST:
            raise TimeoutError
        return self.saved[op.key]

    def act(self, memory, request="m1", *, requires=(), by="agent", sources=(), **changed):
        arguments = ORDER | changed
        return memory.request(request).act(self.refund, arguments, requires=requires, by=by, sources=sources)


def state(outcome):
    return outcome.status, outcome.cause


def causes(result):
    return {note.cause for note in result.notes}
