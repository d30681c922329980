"""The table of endpoints."""

from onceward.server.endpoint import Endpoint
from onceward.server.endpoints import (
    actions,
    events,
    memories,
    person,
    playbook,
    questions,
    state,
    store,
    traces,
)

TOPICS = tuple(
    module.endpoint
    for module in (state, questions, person, events, actions, playbook, traces, memories, store)
)
ENDPOINTS: dict[str, Endpoint] = {member.name: member for topic in TOPICS for member in topic.members}
