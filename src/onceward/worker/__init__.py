"""The background work of a store, which `onceward work` and `onceward serve` share."""

from onceward.worker.worker import Worker, WorkerOptions

__all__ = ["Worker", "WorkerOptions"]
