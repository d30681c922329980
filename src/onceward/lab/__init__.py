"""Experiments that show what a design can and cannot do."""
