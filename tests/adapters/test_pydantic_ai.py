import asyncio
import json

import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.models.test import TestModel

import onceward
from onceward.adapters.pydantic_ai import Onceward
from onceward.models.tokens import estimate_tokens
from tests.support.frameworks import pydantic_model

REFUND = ("refund", {"order": "A-7"})


def run(agent, *prompt, **options):
    return asyncio.run(agent.run(*prompt, **options))


def last_result(result):
    return json.loads(result.all_messages()[-2].parts[0].content)


def test_each_run_gets_context_within_its_budget_and_is_stored(memory):
    memory.extend({"text": f"The spare valve number {n} is on shelf {n}."} for n in range(100))
    prompts = []
    model = pydantic_model([("count", {"filter": {"contains": "shelf"}}), "On the shelves."], prompts)

    result = run(Agent(model, capabilities=[Onceward(memory, tokens=300)]), "Where is a spare valve?")

    assert prompts[0] == prompts[1]
    assert "spare valve number" in prompts[0]
    assert "Where is" not in prompts[0]
    assert estimate_tokens(prompts[0][prompts[0].index("<memory>") :]) <= 300
    assert last_result(result)["value"] == 100
    stored = [(event.role, event.text) for event in memory.events(thread=result.conversation_id)]
    assert stored == [("user", "Where is a spare valve?"), ("assistant", "On the shelves.")]


def test_the_same_words_are_a_new_request_only_once_they_were_answered(memory, service, billing):
    steps = [REFUND, None, REFUND, "Done.", REFUND, "Done."]
    agent = Agent(pydantic_model(steps), capabilities=[Onceward(memory, actions=[billing.action()])])
    with pytest.raises(TypeError):
        run(agent, "Refund A-7.")
    run(agent, "Refund A-7.")
    assert len(service.records) == 1

    run(agent, "Refund A-7.")
    assert len(service.records) == 2


def test_a_request_id_holds_after_the_answer_too(memory, service, billing):
    agent = Agent(
        pydantic_model([REFUND, "Done."] * 2), capabilities=[Onceward(memory, actions=[billing.action()])]
    )
    for _ in range(2):
        run(agent, "Refund A-7.", metadata={"request_id": "m-1"})

    assert len(service.records) == 1
    assert memory.count().value == 2
    with pytest.raises(onceward.Conflict, match="belongs to another message"):
        run(agent, "Refund B-2.", metadata={"request_id": "m-1"})


@pytest.mark.parametrize(("moved", "status"), [(False, "completed"), (True, "not-sent")])
def test_an_approval_defers_the_run_and_covers_only_the_facts_it_rested_on(
    memory, service, billing, moved, status
):
    memory.state.commit("A-7", "status", "returned", by="warehouse")
    capability = Onceward(memory, actions=[billing.action(approval=True)])
    agent = Agent(
        pydantic_model([REFUND, "Done."]), capabilities=[capability], output_type=[str, DeferredToolRequests]
    )
    paused = run(agent, "Refund A-7 if its status allows.")
    call = paused.output.approvals[0].tool_call_id
    key = paused.output.metadata[call]["key"]
    assert (memory.actions.get(key).status, service.records) == ("awaiting-approval", ())
    if moved:
        memory.state.commit("A-7", "status", "lost", by="warehouse")

    answers = DeferredToolResults(approvals={call: True}, metadata={call: {"by": "dana"}})
    result = run(agent, message_history=paused.all_messages(), deferred_tool_results=answers)

    assert last_result(result)["status"] == status
    assert len(service.records) == (not moved)
    assert [event.role for event in memory.events()] == ["user", "assistant"]


def test_a_denial_ends_the_operation(sqlite_memory, service, billing):
    capability = Onceward(sqlite_memory, actions=[billing.action(approval=True)])
    model = pydantic_model([REFUND, REFUND, "I may not."])
    agent = Agent(model, capabilities=[capability], output_type=[str, DeferredToolRequests])
    paused = run(agent, "Refund A-7.")
    answers = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: False})

    result = run(agent, message_history=paused.all_messages(), deferred_tool_results=answers)

    assert (result.output, service.records) == ("I may not.", ())
    assert [(op.status, op.cause) for op in sqlite_memory.actions.list()] == [("not-sent", "denied")]


def test_concurrent_streamed_runs_each_keep_to_their_own_memory(store):
    capability = Onceward(lambda ctx: store.memory(ctx.deps), tools=())
    agent = Agent(TestModel(custom_output_text="Noted."), capabilities=[capability], deps_type=str)

    async def one(name):
        async with agent.run_stream(f"I am {name}.", deps=name) as streamed:
            await streamed.get_output()

    async def both():
        await asyncio.gather(one("ann"), one("bob"))

    asyncio.run(both())

    for name in ("ann", "bob"):
        assert [event.text for event in store.memory(name).events()] == [f"I am {name}.", "Noted."]


def test_a_models_mistake_comes_back_to_it(sqlite_memory):
    agent = Agent(pydantic_model([("recall", {"k": 0}), "Sorry."]), capabilities=[Onceward(sqlite_memory)])

    assert last_result(run(agent, "Hello"))["error"] == "invalid-input"
