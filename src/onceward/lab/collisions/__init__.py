"""Looks for two histories whose right answers differ, and that a system answers alike."""

from onceward.lab.collisions.results import Collision, Collisions
from onceward.lab.collisions.search import assert_no_collisions, find_collisions

__all__ = ["Collision", "Collisions", "assert_no_collisions", "find_collisions"]
