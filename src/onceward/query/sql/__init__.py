"""Runs one untrusted SELECT over a snapshot of one memory.

DuckDB is no sandbox, so there are three walls. `statement` checks the parsed tree against an allow-list.
DuckDB's own settings shut out files and extensions, and are locked. And DuckDB lives in a `worker` process
with a cap on its memory, which is killed when its time is up, so that no statement takes the caller down.

A worker keeps the columns that statements have named, in a connection of their own for each memory and
filter, and `tables` sends it only what has changed since. Nothing of this is written to disk.
"""
