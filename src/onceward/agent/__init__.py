"""The agent's loop, and the tools that it shares with the MCP server and the adapters.

The model reads, proposes and asks for actions; no tool lets it commit, approve or resolve. `loop` runs one
turn and saves it before every effect, so a killed turn can go on. `tools` offers the `memory_tools` and the
user's `action_tools`. They note what the model was shown, since an action must rest on those facts, and what
the model writes must be forgotten with those events (`provenance`).
"""

from onceward.agent.agent import Agent
from onceward.tracing.turn import Turn

__all__ = ["Agent", "Turn"]
