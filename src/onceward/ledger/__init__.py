"""The append-only record of a memory: append, read, forget, verify."""
