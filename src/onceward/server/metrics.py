"""What a server counts, for Prometheus. No label holds a memory's name or any other text of a user's."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from onceward.store import Store, shared_of

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, store: Store) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        requests = Histogram(
            "onceward_request_seconds",
            "Requests, and how long they took.",
            ("endpoint", "status"),
            buckets=_SECONDS,
            registry=self._registry,
        )
        self.requests = cache(requests.labels)
        self.embedded = self._counter("onceward_events_embedded", "Events given vectors in the background.")
        self.expired = self._counter("onceward_events_expired", "Events dropped by retention.")
        self.upkeep_failures = self._counter("onceward_upkeep_failures", "Background jobs that failed.")
        indexes = shared_of(store).transactions.cache
        self._gauge("onceward_cache_bytes", "The size of the cached indexes.").set_function(
            lambda: indexes.nbytes
        )
        self._gauge("onceward_cache_limit_bytes", "The bound on that size.").set(indexes.limit_bytes)

    def _counter(self, name: str, description: str) -> Counter:
        return Counter(name, description, registry=self._registry)

    def _gauge(self, name: str, description: str) -> Gauge:
        return Gauge(name, description, registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)
