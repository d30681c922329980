"""Onceward inside other frameworks, and `Tools` for a loop of your own.

Each adapter does three things in its framework's terms. It offers the agent's tools (`tool_service`). It
finds the id of the person's message, which is the request of every action. And it stores messages as events
(`recorder`), each once, even when the framework `rewrites` its history.
"""

from onceward.adapters.any_loop import Tools

__all__ = ["Tools"]
