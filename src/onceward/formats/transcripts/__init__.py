"""Reads coding assistants' transcripts, for an import and for the hook alike.

Both give a turn the same id, so neither stores what the other has. The assistant may still be writing the
file, so `tail` keeps its place and reads only what is new. `secrets` are masked before anything is stored.
"""
