"""What a server counts, for Prometheus. No label holds a memory's name or any other text of a user's."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from onceward.core.errors import StorageError
from onceward.extraction.background import Extractor
from onceward.internal import confined, extractor_of, transactions_of
from onceward.ledger.scope import Scope
from onceward.notifications.waiting import KINDS
from onceward.server.logs import WorkLog
from onceward.store import Store

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class _ExtractionCounts(Collector):
    """The store extracts on its own threads, from before there is a server, and keeps these counts itself."""

    def __init__(self, extractor: Extractor) -> None:
        self._counts = extractor.counts

    def collect(self) -> Iterator[CounterMetricFamily]:
        for key, name, description in (
            ("read", "onceward_messages_extracted", "Messages read for facts and occurrences."),
            ("set_aside", "onceward_messages_set_aside", "Messages that the model could not read."),
            ("failures", "onceward_extraction_failures", "Times that extraction stopped short."),
        ):
            yield CounterMetricFamily(name, description, self._counts[key])


class Metrics(WorkLog):
    def __init__(self, store: Store) -> None:
        self._store = store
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
        self._done = {
            "vectors": self._counter("onceward_events_embedded", "Events given vectors in the background."),
            "retention": self._counter("onceward_events_expired", "Events dropped by retention."),
            "operations": self._counter("onceward_operations_reconciled", "Operations looked up or sent."),
            "notifications": self._counter("onceward_notifications_delivered", "Notifications acknowledged."),
        }
        self._failures = self._counter("onceward_upkeep_failures", "Background jobs that failed.")
        self._registry.register(_ExtractionCounts(extractor_of(store)))
        indexes = transactions_of(store).cache
        self._gauge("onceward_cache_bytes", "The size of the cached indexes.").set_function(
            lambda: indexes.nbytes
        )
        self._gauge("onceward_cache_limit_bytes", "The bound on that size.").set(indexes.limit_bytes)

    def _counter(self, name: str, description: str) -> Counter:
        return Counter(name, description, registry=self._registry)

    def _gauge(self, name: str, description: str) -> Gauge:
        return Gauge(name, description, registry=self._registry)

    def done(self, job: str, count: int) -> None:
        super().done(job, count)
        if job in self._done:
            self._done[job].inc(count)

    def failed(self, job: str, why: str | Exception) -> None:
        super().failed(job, why)
        self._failures.inc()

    def text(self, scope: Scope) -> bytes:
        """Reads the store for what waits in these memories. While it is down, those gauges are absent."""
        try:
            waiting = self._waiting(confined(self._store, scope))
        except StorageError as error:
            self.failed("metrics", error.code)
            waiting = b""
        return generate_latest(self._registry) + waiting

    def _waiting(self, store: Store) -> bytes:
        registry, now = CollectorRegistry(), transactions_of(store).clock()
        count = Gauge("onceward_waiting", "What waits for a person.", ["kind"], registry=registry)
        age = Gauge("onceward_waiting_oldest_seconds", "The longest wait.", ["kind"], registry=registry)
        for kind in KINDS:
            found = store.waiting(kind=kind, limit=1)
            count.labels(kind).set(found.total)
            age.labels(kind).set(max((now - found[0].since).total_seconds(), 0) if found else 0)
        return generate_latest(registry)
