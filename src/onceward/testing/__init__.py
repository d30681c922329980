"""Stand-ins for your own tests: a service that fails on demand, and a model that follows a script."""

from onceward.models.scripted import ScriptedModel
from onceward.testing.service import FaultyService

__all__ = ["FaultyService", "ScriptedModel"]
