"""A checkpointer, a store, a prompt and tools for LangGraph, each usable alone.

A checkpoint's `values` are split into blobs that are named by their hash, so what two states share is stored
once. A message's text stands only in its event, so forgetting the event takes it out of every checkpoint.
"""

from importlib import import_module

from onceward.core.errors import needs_extra

with needs_extra("langgraph", "The LangGraph adapter"):
    import_module("langgraph.types")

from onceward.adapters.langgraph.checkpointer import Checkpointer
from onceward.adapters.langgraph.prompt import memory_prompt
from onceward.adapters.langgraph.store import MemoryStore
from onceward.adapters.langgraph.tools import as_action, memory_tools

__all__ = ["Checkpointer", "MemoryStore", "as_action", "memory_prompt", "memory_tools"]
