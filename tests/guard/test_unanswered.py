"""Which calls an operation holds back while the model may not know its outcome, as time passes."""

import pytest

from onceward.actions import reports
from onceward.actions.machine import Kind
from onceward.guard.decision import Disposition
from onceward.guard.gate import Gate
from onceward.guard.policy import Policy

PAY = Policy().guarded("pay", {})


@pytest.fixture
def gate(memory):
    return Gate(memory, Policy())


def admit(gate, memo):
    return gate.admit("bank", PAY, {"memo": memo}, ())


def finish(gate, ruling, *, told):
    gate.release(ruling.record)
    gate.report(ruling.record, 1, reports.of_receipt(Kind.RECEIPT, {"content": []}), told=told)


def verdicts(gate, *memos):
    return [admit(gate, memo).verdict for memo in memos]


def test_a_late_success_is_told_hours_later_and_its_window_starts_then(gate, clock):
    finish(gate, admit(gate, "refund"), told=False)
    clock.advance(hours=5)
    assert verdicts(gate, "refund", "refund") == [Disposition.UNHEARD, Disposition.REPEAT]
    clock.advance(minutes=11)
    assert verdicts(gate, "refund") == [Disposition.SEND]


def test_a_parallel_call_or_another_guard_does_not_use_up_the_notice(gate, memory):
    finish(gate, admit(gate, "refund"), told=False)
    other = Gate(memory, Policy())
    assert verdicts(other, "rent") == [Disposition.UNHEARD]
    finish(other, admit(other, "rent"), told=True)
    assert verdicts(gate, "wages", "refund, please") == [Disposition.UNHEARD] * 2
    assert verdicts(gate, "wages", "taxes") == [Disposition.SEND] * 2


def test_a_slow_call_holds_back_a_rewording_also_once_it_has_ended(gate, clock):
    slow = admit(gate, "refund")
    finish(gate, admit(gate, "rent"), told=True)
    for _ in range(10):
        clock.advance(seconds=4)
        gate.renew()
    assert verdicts(gate, "refund, please") == [Disposition.SLOW]
    finish(gate, slow, told=True)
    assert verdicts(gate, "refund, please", "refund, please") == [Disposition.UNHEARD, Disposition.SEND]
