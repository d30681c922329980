"""What the tests of the agent and of runs share."""

from datetime import timedelta
from pathlib import Path

import onceward
from onceward.models import ScriptedModel

EXAMPLE = Path(__file__).parents[2] / "examples" / "morning-shift.yaml"
ORDER = {"order": "A-7", "cents": 4200}
call = ScriptedModel.call


def refund_action(sent, **options):
    """An action that adds each key that it is sent with to `sent`."""

    @onceward.action(name="refund", identity=("order",), ignore=("memo",), backoff=timedelta(0), **options)
    def refund(op, order: str, cents: int, memo: str = ""):
        """Gives money back."""
        sent.append(op.key)
        return {"refund": f"R-{len(sent)}"}

    return refund


def echo(request):
    return f"About: {request.messages[-1]['content']}"


def causes(notes):
    return [note.cause for note in notes]


def bytes_of(sqlite_url):
    return b"".join(path.read_bytes() for path in Path(sqlite_url).parent.glob("store.db*"))
