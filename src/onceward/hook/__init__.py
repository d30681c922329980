"""A memory for Claude Code and Codex, through their hooks.

The assistant starts a process at each prompt and waits for it. So the hook imports little, loads no model and
never blocks: `run` gives up at a time limit, and turns any failure into a message for the person. It stores
the transcript's new turns, and `context` chooses what to tell the model.
"""
