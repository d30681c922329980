"""Experiments that show what a design can and cannot do. A memory joins them by implementing `System`."""

from onceward.lab.collisions import assert_no_collisions, find_collisions
from onceward.lab.protocol import Factory, Reply, System
from onceward.lab.questions import Question

__all__ = ["Factory", "Question", "Reply", "System", "assert_no_collisions", "find_collisions"]
