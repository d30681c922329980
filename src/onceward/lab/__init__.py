"""Experiments that show what a memory design can and cannot answer.

If two histories have different right answers and a design stores them alike, no reader can make up for it.
`collisions` searches for such pairs, `canyon` scores designs on one stream, and `review` holds a design to
its promises. A memory joins in by implementing `System`, and the right answers come from `truth`, which
shares no code with the product. `simulator`, `schedules` and `races` put the real actions engine under
faults.
"""

from onceward.lab.collisions import assert_no_collisions, find_collisions
from onceward.lab.protocol import Factory, Reply, System
from onceward.lab.questions import Question

__all__ = ["Factory", "Question", "Reply", "System", "assert_no_collisions", "find_collisions"]
