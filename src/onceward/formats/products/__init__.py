"""Reads other products' exports as events.

Their makers change these formats without notice, so every access is checked (`fields`), and another shape is
an error with a file and a line. Ids are the product's own where it has them, so a later export adds only what
is new.
"""
