"""Holds a memory design, written down in a file, to its own promises."""

from onceward.lab.review.verdicts import Review, review

__all__ = ["Review", "review"]
