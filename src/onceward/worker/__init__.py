"""The background work of a store, which `onceward work` and `onceward serve` share.

A worker is a list of jobs, each on a thread of its own. A job finds its work through an index, never by
visiting every memory, and leases it in the database. So any number of workers may run, and any may be killed.
A backlog gives way to other memories after each step.
"""

from onceward.worker.worker import Worker, WorkerOptions

__all__ = ["Worker", "WorkerOptions"]
