"""A real process is killed in the middle of a turn, and another takes it on."""

import subprocess
import sys

import pytest

import onceward
from tests.support.agents import causes

PROGRAM = """
import os, signal, sys
import onceward
from onceward.models import ScriptedModel
from onceward.tracing import traces

url, effects, deadly = sys.argv[1:]
saves = 0


def reach(point):
    if point == deadly:
        os.kill(os.getpid(), signal.SIGKILL)


def save(tx, turn, sources=(), real=traces.save):
    global saves
    saves += 1
    reach(f"save-{saves}")
    real(tx, turn, sources)


@onceward.action(identity=("order",))
def refund(op, order):
    with open(effects, "a") as file:
        print(op.key, file=file)
    reach("send")
    return "R-1"


def model(request):
    steps = [
        ScriptedModel.call("refund", {"order": "A-7"}),
        ScriptedModel.call("propose", {"subject": "A-7", "field": "status", "value": "refunded"}),
        "Done.",
    ]
    return steps[sum(message["role"] == "tool" for message in request.messages)]


traces.save = save
with onceward.open(url, embedder=None) as store:
    onceward.Agent(store.memory("m"), ScriptedModel(model), actions=[refund]).turn("Refund A-7.", id="m-1")
"""


# The saves are: begun, context, planned, observed, planned, observed, finished.
@pytest.mark.parametrize("point", ["save-2", "send", "save-4", "save-6", "save-7"])
def test_a_killed_turn_resumes_with_no_second_effect(sqlite_url, tmp_path, point):
    effects = tmp_path / "effects"

    def run(deadly):
        return subprocess.run([sys.executable, "-c", PROGRAM, sqlite_url, effects, deadly]).returncode

    assert run(point) == -9
    with onceward.open(sqlite_url, embedder=None) as store:
        memory = store.memory("m")
        assert memory.traces.get("m-1").status == "unfinished"
        assert run("never") == 0
        turn = memory.traces.get("m-1")
        assert effects.read_text().split() == [turn.operations[0].key]
        assert turn.operations[0].status == ("unknown" if point == "send" else "completed")
        assert len(memory.state.proposals()) == 1
        assert [event.text for event in memory.events()] == ["Refund A-7.", "Done."]
        assert (turn.status, causes(turn.notes), turn.cost_usd) == ("finished", ["interrupted"], None)
