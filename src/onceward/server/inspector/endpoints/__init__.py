"""The endpoints that pages call: the API's, and the inspector's own, which HTTP does not serve."""

from onceward.server import endpoints as api
from onceward.server.inspector.endpoints import cases, explanations, person, timeline

ENDPOINTS = api.ENDPOINTS | {
    member.name: member
    for module in (cases, explanations, person, timeline)
    for member in module.endpoint.members
}
