"""Stand-ins for your own tests: a service that fails on demand, and a model that follows a script.

The service is real HTTP on loopback, so your own client code runs. `service_state` is what it does with a
request that arrives, and `service` decides whether, when and how often one does.
"""

from onceward.models.scripted import ScriptedModel
from onceward.testing.service import FaultyService

__all__ = ["FaultyService", "ScriptedModel"]
