"""Onceward inside other frameworks: `langgraph`, `pydantic_ai`, `openai_agents`, and `Tools` for any loop."""

from onceward.adapters.any_loop import Tools

__all__ = ["Tools"]
