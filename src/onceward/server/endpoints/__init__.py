"""The table of endpoints, with a module for each topic.

An endpoint names its route, the right that it needs and its effect on the store. It checks only its
arguments' types, and leaves their values to the library, so that both refuse the same things.
"""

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
