"""The agent's loop, and the tools that it shares with the MCP server and the adapters."""

from onceward.agent.agent import Agent
from onceward.tracing.turn import Turn

__all__ = ["Agent", "Turn"]
